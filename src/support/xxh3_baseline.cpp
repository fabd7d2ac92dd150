#include "support/xxh3_copy.hpp"

constinit const poppack::detail::Xxh3 poppack::detail::kBaselineXxh3 = kOwnXxh3;
