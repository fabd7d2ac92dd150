#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/descriptor.hpp"
#include "support/arch.hpp"
#include "support/text.hpp"

namespace poppack::tools {

using detail::archOf;
using detail::quote;

/// `text` itself if that is safe to print, and otherwise quote(text).
inline std::string quotedIfUnsafe(std::string_view text) {
  return detail::printable(text) == text ? std::string(text) : quote(text);
}

/// Such as "512 B" or "1.5 MiB".
std::string humanSize(std::uint64_t bytes);

/// Such as "1 section" or "2 sections".
std::string counted(std::uint64_t count, std::string_view noun);

// These read the values of flags, and throw UsageError.

/// What toString(Kind) gives.
Kind parseKind(std::string_view text);
std::vector<Kind> parseKinds(const std::vector<std::string>& texts);
/// What Target::toString() gives: "api=cuda,arch=sm_90,+fp8", or "any".
Target parseTarget(std::string_view text);
/// What targetsOf() takes.
Targets parseDevice(std::string_view text);
Hash parseHash(std::string_view text);

}  // namespace poppack::tools
