#include "io/file_source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <vector>

#include "base/fail.hpp"
#include "base/memory.hpp"
#include "poppack/log.hpp"

namespace poppack {
namespace detail {
namespace {

void requireRegular(mode_t mode) {
  if (S_ISREG(mode)) return;
  if (S_ISDIR(mode)) failSystem("read", EISDIR);
  failSystem(concat("seek in ", describeFileType(mode), " (StreamReader reads one in order)"),
             ESPIPE);
}

}  // namespace

std::shared_ptr<FileSource> FileSource::open(const std::filesystem::path& path, int flags) {
  // Look first: even opening a FIFO disturbs whoever waits to write to it.
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) requireRegular(status.st_mode);
  auto file = std::make_shared<const File>(File::open(path, flags | O_NONBLOCK));
  requireRegular(file->status().st_mode);
  return std::make_shared<FileSource>(std::move(file), path.string());
}

FileSource::FileSource(std::shared_ptr<const File> file, std::string name)
    : file_(std::move(file)),
      name_(std::move(name)),
      opened_(file_->status()),
      size_(static_cast<std::uint64_t>(opened_.st_size)) {}

bool FileSource::hasChanged() const {
  const struct stat now = file_->status();
  return now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec;
}

// Neighbours are read with one call; the records and padding between them land in `gap`.
void FileSource::read(std::span<const ReadRequest> requests) const {
  std::array<std::byte, 8 * kKiB> gap;
  std::vector<iovec> parts;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  for (const auto& [offset, out] : requests) {
    if (out.empty()) continue;
    if (parts.empty() || offset < end || offset - end > gap.size() || parts.size() + 2 > IOV_MAX) {
      file_->readAt(start, parts);
      parts.clear();
      start = offset;
    } else if (offset > end) {
      parts.push_back({gap.data(), offset - end});
    }
    parts.push_back({out.data(), out.size()});
    end = offset + out.size();
  }
  file_->readAt(start, parts);
}

std::optional<View> FileSource::map(std::uint64_t offset, std::uint64_t size) const {
  checkStillHas(offset + size);
  const std::lock_guard lock(mappingMutex_);
  if (!mapping_) mapping_ = mapRange(0, size_, PROT_READ);
  return View({mapping_.get() + offset, size}, mapping_);
}

std::optional<Buffer> FileSource::mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const {
  checkStillHas(offset + size);
  // Starting at a multiple of a huge page keeps any alignment that the payload has.
  const std::uint64_t lead = offset % kHugePage;
  auto mapping = mapRange(offset - lead, lead + size, PROT_READ | PROT_WRITE);
  return Buffer({mapping.get() + lead, size}, mapping);
}

// Touching a mapping past the end of its file is a signal.
void FileSource::checkStillHas(std::uint64_t end) const {
  if (const std::uint64_t now = file_->size(); now < end) {
    fail(ErrorCode::Truncated, "truncated while open: the file now ends at byte ", now);
  }
}

std::shared_ptr<std::byte> FileSource::mapRange(std::uint64_t offset, std::uint64_t size,
                                                int protection) const {
  auto place = reserveAligned(size, PROT_NONE);
  if (::mmap(place.get(), size, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             file_->descriptor(), static_cast<off_t>(offset)) == MAP_FAILED) {
    failSystem("map the file");
  }
  return place;
}

}  // namespace detail

bool preload(const std::filesystem::path& path) noexcept {
  using namespace detail;
  try {
    withContext([&] { return path.string() + ": preload failed"; },
                [&] {
                  const auto file = FileSource::open(path, O_RDONLY)->file();
                  ::posix_fadvise(file->descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
                  Buffer discarded(4 * kMiB);
                  while (file->readSome(discarded) != 0) {
                  }
                });
    return true;
  } catch (const std::exception& error) {
    logWarning(error.what());
    return false;
  }
}

}  // namespace poppack
