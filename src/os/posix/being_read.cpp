#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "os/files/paths.hpp"
#include "os/not_linux/reading_notes.hpp"
#include "os/unix/extensions.hpp"

namespace poppack::os {
namespace {

// One poll() tells which of many descriptors are open.
bool isOpenForReadingAlone(const FileId& file) {
  constexpr long kMostDescriptors = 1 << 20;
  constexpr int kBatch = 256;
  const long limit = ::sysconf(_SC_OPEN_MAX);
  const int end =
      static_cast<int>(limit < 0 ? kMostDescriptors : std::min(limit, kMostDescriptors));
  std::vector<pollfd> batch;
  for (int next = 0; next < end; batch.clear()) {
    while (next < end && batch.size() < kBatch) batch.push_back({next++, POLLIN, 0});
    ::poll(batch.data(), static_cast<nfds_t>(batch.size()), 0);
    for (const pollfd& each : batch) {
      if ((each.revents & POLLNVAL) != 0) continue;
      const std::optional<FileStatus> status = descriptorStatus(each.fd);
      if (status && status->id == file && (::fcntl(each.fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return true;
    }
  }
  return false;
}

}  // namespace

std::shared_ptr<const void> noteMapping(const File& file) { return noteReading(file); }

bool isBeingReadHere(const FileId& file) {
  return isNotedAsRead(file) || isOpenForReadingAlone(file);
}

}  // namespace poppack::os
