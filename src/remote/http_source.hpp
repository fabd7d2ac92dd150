#pragma once

#include "poppack/source.hpp"
#include "remote/http_client.hpp"

namespace poppack::remote::detail {

std::shared_ptr<Source> makeHttpSource(std::string name, Address address, Patience patience);

}  // namespace poppack::remote::detail
