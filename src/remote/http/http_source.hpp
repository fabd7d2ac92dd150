#pragma once

#include "poppack/source.hpp"
#include "remote/http/http_client.hpp"

namespace poppack::remote::detail {

std::shared_ptr<Source> makeHttpSource(std::string name, Address address, WaitOptions waiting);

}  // namespace poppack::remote::detail
