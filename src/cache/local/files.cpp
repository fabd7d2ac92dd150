#include "cache/local/files.hpp"

#include "os/paths.hpp"
#include "poppack/probe.hpp"
#include "poppack/sink.hpp"

namespace poppack::cache::detail {

void failOn(const fs::path& path, std::string_view action, int errorNumber) {
  try {
    poppack::detail::failSystem(action, errorNumber);
  } catch (const Error& error) {
    throw poppack::detail::prefixed(poppack::detail::quote(path.native()), error);
  }
}

std::optional<RegularFile> openRegularFile(const fs::path& path, unsigned flags) {
  return atPath(path, [&]() -> std::optional<RegularFile> {
    os::File file = os::File::tryOpen(path, flags | os::kNoWait);
    if (!file.isOpen() && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
    if (!file.isOpen()) poppack::detail::failSystem("open");
    const os::FileStatus status = file.status();
    if (status.type != os::FileType::Regular) {
      throw Error(ErrorCode::NotPoppack, "it is not a regular file");
    }
    return RegularFile{std::move(file), status};
  });
}

void publish(const fs::path& path, Bytes bytes) {
  // A Sink would follow a link, wait on a FIFO and refuse a write-protected file.
  if (const auto old = os::linkStatusOf(path);
      old && (old->type != os::FileType::Regular || !os::mayRead(path) || !os::mayWrite(path))) {
    const bool removed = old->type == os::FileType::Directory ? os::tryRemoveDirectory(path)
                                                              : os::tryRemoveFile(path);
    if (!removed && errno != ENOENT) failOn(path, "replace");
  }
  try {
    const std::shared_ptr<Sink> sink = Sink::toFile(path, /*sync=*/false);
    sink->write(bytes);
    sink->commit();
  } catch (const Error& error) {
    // Without the advice to save straight to the path, which a cache must not do.
    if (error.systemError()) failOn(path, "write", error.systemError().value());
    throw;
  }
}

// Read rather than mapped, so that nothing done to the file later can reach the caller.
std::optional<View> readWhole(const fs::path& path) {
  const std::optional<RegularFile> opened = openRegularFile(path, os::kRead);
  if (!opened) return std::nullopt;
  const std::size_t size = opened->whenOpened.size;
  if (constexpr std::size_t kTooMuchToReadOnTrust = 64 << 20; size > kTooMuchToReadOnTrust) {
    if (const ProbeResult result = probe(path); !result) throw Error(*result.error);
  }
  const auto bytes = std::make_shared<Buffer>(size);
  return View({bytes->data(), atPath(path, [&] { return opened->file.readUpTo(0, *bytes); })},
              bytes);
}

}  // namespace poppack::cache::detail
