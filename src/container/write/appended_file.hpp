#pragma once

#include "container/read/builds.hpp"

namespace poppack::detail {

/// What an append needs to know of the file that it adds to. It reads only the last segments, and
/// earlier footers only if the file is large enough to hold more segments than the limit.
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
