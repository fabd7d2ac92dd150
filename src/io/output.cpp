#include "io/output.hpp"

#include "base/access.hpp"
#include "base/fail.hpp"
#include "io/atomic_file_sink.hpp"
#include "io/unbuffered_sinks.hpp"
#include "os/paths.hpp"

namespace poppack {
namespace detail {
namespace {

std::shared_ptr<Sink> openPath(const std::filesystem::path& path, bool sync, bool atomic) {
  const os::LinkEnd end = os::followLinks(path);
  const std::optional<os::FileStatus> existing = os::statusOf(path);
  if (!existing && (errno != ENOENT || !end.path.has_filename())) failSystem("open");
  if (end.descriptor || (existing && existing->type != os::FileType::Regular)) {
    return makeDeviceSink(path, sync);
  }
  if (!atomic) return makeOverwritingSink(path, sync);
  return std::make_shared<AtomicFileSink>(path.string(), end.path, existing, sync);
}

}  // namespace

std::shared_ptr<Sink> openSink(const Output& output, bool sync, bool atomic) {
  const auto& to = Access::to(output);
  if (const auto* path = std::get_if<std::filesystem::path>(&to))
    return Sink::toFile(*path, sync, atomic);
  if (const auto* stream = std::get_if<std::ostream*>(&to))
    return makeStreamSink(**stream, Access::name(output));
  const auto& sink = std::get<std::shared_ptr<Sink>>(to);
  if (!sink) fail(ErrorCode::InvalidArgument, "the Sink is null");
  return sink;
}

}  // namespace detail

std::shared_ptr<Sink> Sink::toFile(const std::filesystem::path& path, bool sync, bool atomic) {
  return detail::withContext(path.native(), [&] { return detail::openPath(path, sync, atomic); });
}

}  // namespace poppack
