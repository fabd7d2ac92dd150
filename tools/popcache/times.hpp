#pragma once

#include <fmt/chrono.h>

#include <chrono>
#include <string>

namespace poppack::tools {

inline std::string isoTime(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace poppack::tools
