#pragma once

#include "container/read/builds.hpp"

namespace poppack::detail {

/// What an append needs to know of the file that it adds to. It reads as little as it can, so that
/// the cost of an append does not grow with the number of appends before it.
class AppendedFile {
 public:
  /// Throws unless the file's last segments are whole, and `limits` allow one more.
  AppendedFile(std::shared_ptr<const Source> source, const Limits& limits);

  std::uint64_t lastFooterChecksum() const noexcept { return lastFooterChecksum_; }
  /// See InheritedHashes. The first call reads the index of each segment that has a program.
  std::optional<Hash> hashFor(const SectionInfo& executable);

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const ReaderOptions> options_;
  std::uint64_t lastFooterChecksum_ = 0;
  std::optional<InheritedHashes> hashes_;
};

}  // namespace poppack::detail
