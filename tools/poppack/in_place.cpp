#include "in_place.hpp"

#include <algorithm>

#include "common/files.hpp"
#include "os/files/file_lock.hpp"
#include "support/path_text.hpp"

namespace poppack::tools {
namespace {

// Any failure to wait shows again, with its cause, in the rewrite.
std::optional<os::FileStatus> statusAfterAppends(const std::string& path) {
  const os::File file = os::File::tryOpen(toPath(path), os::kRead);
  os::FileLock lock;
  if (file.isOpen()) lock.acquire(file, os::LockKind::Shared, WriterOptions().lockTimeout);
  return os::statusOf(toPath(path));
}

}  // namespace

Exit betweenAppends(const RewriteArguments& arguments, const std::function<Exit()>& rewrite) {
  const std::string& path = arguments.destination;
  const auto isOutput = [&](const std::string& input) { return isSameFile(input, path); };
  if (path == "-" || std::ranges::none_of(arguments.inputs, isOutput)) {
    return rewrite();
  }
  if (!arguments.output.atomic) {
    throw UsageError(
        "with --no-atomic the output cannot be an input; write to another file, and "
        "copy that over this one");
  }
  // A pipe cannot be read a second time.
  for (int triesLeft = std::ranges::any_of(arguments.inputs, isPipe) ? 1 : 20;;) {
    const std::optional<os::FileStatus> before = statusAfterAppends(path);
    try {
      return rewrite();
    } catch (const Error& error) {
      const std::optional<os::FileStatus> now = os::statusOf(toPath(path));
      const bool hasChanged = before && now && !now->isSameVersion(*before);
      const bool mayBeTheChange =
          error.code() == ErrorCode::Conflict || error.code() == ErrorCode::Truncated;
      if (!hasChanged || !mayBeTheChange || --triesLeft == 0) throw;
    }
  }
}

}  // namespace poppack::tools
