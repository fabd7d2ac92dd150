#include "cache/local/files.hpp"

#include "os/files/paths.hpp"
#include "os/files/permissions.hpp"
#include "poppack/probe.hpp"

namespace poppack::cache::detail {

void failOn(const fs::path& path, std::string_view action, int errorNumber) {
  try {
    poppack::detail::failSystem(action, errorNumber);
  } catch (const Error& error) {
    throw poppack::detail::prefixed(poppack::detail::quote(path.native()), error);
  }
}

std::optional<RegularFile> openRegularFile(const fs::path& path, unsigned flags, unsigned mode) {
  return atPath(path, [&]() -> std::optional<RegularFile> {
    os::File file = os::File::tryOpen(path, flags | os::kNoWait, mode);
    if (!file.isOpen() && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
    if (!file.isOpen()) poppack::detail::failSystem("open");
    const os::FileStatus status = file.status();
    if (status.type != os::FileType::Regular) {
      throw Error(ErrorCode::NotPoppack, "it is not a regular file");
    }
    return RegularFile{std::move(file), status};
  });
}

RegularFile openToChange(const fs::path& path, unsigned flags, unsigned mode) {
  std::optional<RegularFile> opened =
      openRegularFile(path, flags | os::kCreate | os::kNoFollow, mode);
  if (!opened) failOn(path, "create the file", ENOENT);
  const unsigned present = opened->whenOpened.mode & 0777;
  const unsigned wanted = opened->whenOpened.size == 0 ? mode : present & mode;
  if (wanted != present) os::trySetMode(opened->file, wanted);
  return std::move(*opened);
}

// Not through a Sink, which would follow a link, keep the old file's mode, and sync.
void publish(const fs::path& path, Bytes bytes, unsigned mode) {
  if (const auto old = os::linkStatusOf(path); old && old->type == os::FileType::Directory) {
    if (!os::tryRemoveDirectory(path) && errno != ENOENT) failOn(path, "replace");
  }
  try {
    os::publishWithMode(path, bytes, mode);
  } catch (const Error& error) {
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
    if (const ProbeResult result = probe(path, {.allowUnsigned = true}); !result)
      throw Error(*result.error);
  }
  const auto bytes = std::make_shared<Buffer>(size);
  return View({bytes->data(), atPath(path, [&] { return opened->file.readUpTo(0, *bytes); })},
              bytes);
}

}  // namespace poppack::cache::detail
