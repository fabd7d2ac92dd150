#include "cache/local/tier_log.hpp"

#include <algorithm>
#include <array>

#include "os/files/file_lock.hpp"
#include "os/files/paths.hpp"
#include "support/hashing.hpp"

namespace poppack::cache::detail {
namespace {

constexpr std::string_view kTierPrefix = "tier-";

// See spec/cache.md.
struct TierRecord {
  static constexpr std::uint64_t kMagic = 0x3153'5245'4954'5089;
  using Text = std::array<char, 496>;

  std::uint64_t magic = kMagic;
  std::uint64_t hits = 0;
  std::uint64_t errors = 0;
  TierState state = TierState::Up;
  Text name{};
  Text lastError{};
};

std::optional<TierRecord> tierRecordIn(const os::File& file) {
  TierRecord record;
  const bool isWhole = file.readUpTo(0, std::span(&record, 1)) == sizeof record;
  return isWhole && record.magic == TierRecord::kMagic ? std::optional(record) : std::nullopt;
}

TierRecord::Text paddedText(std::string_view text) {
  TierRecord::Text padded{};
  text.copy(padded.data(), padded.size());
  return padded;
}

std::string shownText(const TierRecord::Text& padded) {
  return poppack::detail::printable({padded.begin(), std::ranges::find(padded, '\0')});
}

}  // namespace

void logTierEvent(const Directory& directory, const std::string& tier, const TierEvent& event) {
  const fs::path path =
      directory.root() / (std::string(kTierPrefix) + poppack::detail::hash128(tier).toHex());
  const RegularFile opened = openToChange(path, os::kRead | os::kWrite, directory.fileMode());
  os::FileLock lock;
  if (lock.acquire(opened.file, os::LockKind::Exclusive, std::chrono::milliseconds(20)) ==
      os::LockResult::TimedOut)
    return;
  TierRecord record = tierRecordIn(opened.file).value_or(TierRecord{.name = paddedText(tier)});
  if (event.isHit) ++record.hits;
  if (!event.error.empty()) {
    ++record.errors;
    record.lastError = paddedText(event.error);
  }
  if (event.state != TierState::Unknown) record.state = event.state;
  opened.file.writeAt(0, std::span(&record, 1));
}

std::vector<fs::path> tierLogPaths(const Directory& directory) {
  std::vector<fs::path> paths = os::listDirectory(directory.root()).paths;
  std::erase_if(paths, [](const fs::path& path) {
    const std::string name = path.filename();
    return !name.starts_with(kTierPrefix) || !parseId(name.substr(kTierPrefix.size()));
  });
  return paths;
}

std::vector<TierStats> readTierLogs(const Directory& directory) {
  std::vector<TierStats> tiers;
  for (const fs::path& path : tierLogPaths(directory)) {
    const std::optional<RegularFile> opened = openRegularFile(path, os::kRead);
    const std::optional<TierRecord> record = opened ? tierRecordIn(opened->file) : std::nullopt;
    if (!record) continue;
    const char* state = record->state == TierState::Down           ? "down"
                        : record->state == TierState::NotUploading ? "not uploading"
                                                                   : "up";
    tiers.push_back({shownText(record->name), record->hits, record->errors, state,
                     shownText(record->lastError)});
  }
  std::ranges::sort(tiers, {}, &TierStats::name);
  return tiers;
}

}  // namespace poppack::cache::detail
