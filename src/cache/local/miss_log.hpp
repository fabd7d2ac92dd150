#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cache/common/outline.hpp"
#include "cache/local/directory.hpp"
#include "cache/local/ledger.hpp"

// The latest misses of a directory, for `popcache why`. Only their user can read them.
namespace poppack::cache::detail {

inline constexpr std::uint64_t kMissesKept = 32;

struct MissRecord {
  Hash id;
  std::chrono::system_clock::time_point time;
  std::string reason;
  /// Only if the key had no entry at all.
  std::optional<Outline> outline{};
};

/// Adds one to `counter` in the ledger, and keeps the record in place of the oldest.
void logMiss(const Directory& directory, std::uint64_t Ledger::*counter, const MissRecord& record);

/// The newest first.
std::vector<MissRecord> readMissLog(const Directory& directory);

}  // namespace poppack::cache::detail
