#include "io/file_source.hpp"

#include <array>
#include <vector>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "os/memory.hpp"
#include "poppack/log.hpp"

namespace poppack {
namespace detail {
namespace {

void requireRegular(os::FileType type) {
  if (type == os::FileType::Regular) return;
  if (type == os::FileType::Directory) failSystem("read", EISDIR);
  failSystem(concat("seek in ", describe(type), " (StreamReader reads one in order)"), ESPIPE);
}

}  // namespace

std::shared_ptr<FileSource> FileSource::open(const std::filesystem::path& path, unsigned flags) {
  // Look first: even opening a FIFO disturbs whoever waits to write to it.
  if (const auto status = os::statusOf(path)) requireRegular(status->type);
  auto source = std::make_shared<FileSource>(
      std::make_shared<const os::File>(os::File::open(path, flags | os::kNoWait)), path.string());
  requireRegular(source->opened_.type);
  return source;
}

FileSource::FileSource(std::shared_ptr<const os::File> file, std::string name)
    : file_(std::move(file)), name_(std::move(name)), opened_(file_->status()) {}

// Neighbours are read with one call; the records and padding between them land in `gap`.
void FileSource::read(std::span<const ReadRequest> requests) const {
  std::array<std::byte, 8 * kKiB> gap;
  std::vector<MutableBytes> parts;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  for (const auto& [offset, out] : requests) {
    if (out.empty()) continue;
    if (parts.empty() || offset < end || offset - end > gap.size()) {
      file_->readPartsAt(start, parts);
      parts.clear();
      start = offset;
    } else if (offset > end) {
      parts.emplace_back(gap.data(), offset - end);
    }
    parts.push_back(out);
    end = offset + out.size();
  }
  file_->readPartsAt(start, parts);
}

std::optional<View> FileSource::map(std::uint64_t offset, std::uint64_t size) const {
  checkStillHas(offset + size);
  const auto& mapping =
      mapping_.get([&] { return os::mapFile(*file_, 0, opened_.size, os::Mapping::ReadOnly); });
  return View({mapping.get() + offset, size}, mapping);
}

std::optional<Buffer> FileSource::mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const {
  checkStillHas(offset + size);
  // Starting at a multiple of a huge page keeps any alignment that the payload has.
  const std::uint64_t lead = offset % kHugePage;
  auto mapping = os::mapFile(*file_, offset - lead, lead + size, os::Mapping::CopyOnWrite);
  return Buffer({mapping.get() + lead, size}, mapping);
}

// Touching a mapping past the end of its file is a signal.
void FileSource::checkStillHas(std::uint64_t end) const {
  if (const std::uint64_t now = file_->status().size; now < end) {
    fail(ErrorCode::Truncated, "truncated while open: the file now ends at byte ", now);
  }
}

}  // namespace detail

bool preload(const std::filesystem::path& path) noexcept {
  using namespace detail;
  try {
    withContext([&] { return path.string() + ": preload failed"; },
                [&] {
                  const auto file = FileSource::open(path)->file();
                  file->expectSequentialReads();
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
