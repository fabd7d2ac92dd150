#include "io/output.hpp"

#include <array>

#include "io/atomic_file_sink.hpp"
#include "io/input.hpp"
#include "io/unbuffered_sinks.hpp"
#include "os/files/paths.hpp"
#include "support/access.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack {
namespace detail {
namespace {

std::shared_ptr<Sink> openPath(const std::filesystem::path& path, std::optional<bool> sync,
                               bool atomic) {
  const os::LinkEnd end = os::followLinks(path);
  const std::optional<os::FileStatus> existing = os::statusOf(path);
  if (!existing && (errno != ENOENT || !end.path.has_filename())) failSystem("open");
  if (end.descriptor || (existing && existing->type != os::FileType::Regular)) {
    return makeDeviceSink(path, sync.value_or(false));
  }
  if (!atomic) return makeOverwritingSink(path, sync.value_or(existing.has_value()));
  return std::make_shared<AtomicFileSink>(toText(path), end.path, existing, sync);
}

// A Poppack file ends in a footer, which has the hash of its index.
bool endAlike(const Source& a, const Source& b) {
  if (a.size() != b.size() || a.size() == 0) return false;
  std::array<std::array<std::byte, 4 * kKiB>, 2> ends{};
  const std::size_t size = std::min<std::uint64_t>(a.size(), ends[0].size());
  readAt(a, a.size() - size, {ends[0].data(), size});
  readAt(b, b.size() - size, {ends[1].data(), size});
  return ends[0] == ends[1];
}

bool mayBeAt(const std::filesystem::path& path, const Source& source) {
  const std::optional<os::FileStatus> there = os::statusOf(path);
  if (!there && errno != ENOENT) failSystem("examine the file");
  if (!there) return false;
  if (const FileSource* file = Access::asFile(source)) {
    const os::FileStatus& opened = file->statusWhenOpened();
    if (opened.id.device == there->id.device) return opened.id == there->id;
    // Two mounts may show one file.
    if (opened.modified != there->modified) return false;
  }
  return there->size == source.size() && endAlike(source, *FileSource::open(path));
}

bool mayBeReplacedBy(const Sink& sink, const Source& source) {
  if (source.isRemote() && sink.name() == source.name()) return true;
  const std::shared_ptr<const Source> there = sink.replaced();
  if (!there) return false;
  try {
    there->size();
  } catch (const Error& error) {
    // There is nothing, or nothing that this user could have read.
    const int cause = error.systemError().value();
    if (cause == ENOENT || cause == EACCES || cause == EPERM) return false;
    throw;
  }
  return endAlike(source, *there);
}

}  // namespace

bool wouldReplace(Sink& sink, const Source& source) {
  const BuiltInSink* builtIn = Access::asBuiltIn(sink);
  const std::filesystem::path* target = builtIn == nullptr ? nullptr : builtIn->target();
  return target == nullptr ? mayBeReplacedBy(sink, Access::whole(source))
                           : mayBeAt(*target, Access::whole(source));
}

void pinIfReplaced(Sink& sink, const Source& input) {
  // A name that hides a URL's query, as of a presigned one, does not say which object it is.
  if (!input.isRemote() || input.name() != sink.name() || input.name().ends_with("...")) return;
  const std::shared_ptr<const Source> there = sink.pinReplaced();
  if (!there || there->size() + input.size() == 0 || endAlike(input, *there)) return;
  fail(ErrorCode::Conflict,
       "it was replaced after it was opened, and rewriting it in place would lose that change; try "
       "again");
}

}  // namespace detail

std::shared_ptr<Sink> Output::open(std::optional<bool> sync, bool atomic) const {
  if (const auto* path = std::get_if<std::filesystem::path>(&to_))
    return Sink::toFile(*path, sync, atomic);
  if (const auto* stream = std::get_if<std::ostream*>(&to_))
    return detail::makeStreamSink(**stream, name_);
  const auto& sink = std::get<std::shared_ptr<Sink>>(to_);
  if (!sink) detail::fail(ErrorCode::InvalidArgument, "the Sink is null");
  return sink;
}

std::shared_ptr<Sink> Sink::toFile(const std::filesystem::path& path, std::optional<bool> sync,
                                   bool atomic) {
  return detail::withContext(toText(path), [&] { return detail::openPath(path, sync, atomic); });
}

}  // namespace poppack
