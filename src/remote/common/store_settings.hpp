#pragma once

#include <chrono>
#include <string>

namespace poppack::remote::detail {

struct StoreSettings {
  std::string name;
  bool readOnly;
  std::chrono::milliseconds timeout;
};

}  // namespace poppack::remote::detail
