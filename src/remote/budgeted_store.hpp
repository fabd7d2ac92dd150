#pragma once

#include "poppack/store.hpp"
#include "remote/miss_budget.hpp"

namespace poppack::remote::detail {

/// The same store, but the miss that spends its MissBudget is an error.
std::shared_ptr<cache::Store> withMissBudget(std::shared_ptr<cache::Store> store,
                                             std::chrono::milliseconds timeout);

}  // namespace poppack::remote::detail
