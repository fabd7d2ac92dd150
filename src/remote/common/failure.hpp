#pragma once

#include <fmt/format.h>

#include <chrono>
#include <string>

#include "poppack/error.hpp"
#include "support/text.hpp"

namespace poppack::remote::detail {

using Clock = std::chrono::steady_clock;

using poppack::detail::quote;

inline Error ioError(const std::string& cause, int errorNumber = 0) {
  return {
      ErrorCode::Io, cause,
      errorNumber == 0 ? std::error_code() : std::error_code(errorNumber, std::generic_category())};
}

inline Error timedOut(std::string_view server, std::chrono::milliseconds limit) {
  return ioError(
      fmt::format("{} timed out after {} s", server, std::chrono::duration<double>(limit).count()),
      ETIMEDOUT);
}

inline Error changedSinceRead() {
  return {ErrorCode::Conflict,
          "it has changed on the server since it was read, and replacing it would lose that "
          "change; try again"};
}

[[noreturn]] inline void refuse(const std::string& cause) {
  throw Error(ErrorCode::InvalidArgument, cause);
}

}  // namespace poppack::remote::detail
