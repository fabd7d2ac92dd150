#include "base/access.hpp"
#include "base/fail.hpp"
#include "container/read/bases.hpp"
#include "container/read/catalog.hpp"
#include "container/stream/prechecked_source.hpp"
#include "exec/progress.hpp"
#include "io/input.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack {
namespace {

using namespace detail;

void readToEnd(StreamReader reader) {
  // Damage anywhere is worse news than a section that cannot be decoded, so that waits.
  std::optional<Error> undecodable;
  while (const auto section = reader.next()) {
    if (section->original) continue;
    try {
      std::istream& payload = reader.stream();
      while (payload.peek() != EOF) payload.ignore(payload.rdbuf()->in_avail());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      if (!undecodable) undecodable = error;
    }
  }
  if (undecodable) throw Error(*undecodable);
}

// None if the file is at fault. Going forward then finds the first fault, and says where it is.
Segments segmentsIfSound(const std::shared_ptr<const Source>& file, const ReaderOptions& options) {
  try {
    return readSegments(file, file->size(), std::make_shared<const ReaderOptions>(options), 0);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Io || error.code() == ErrorCode::Cancelled) throw;
    return {};
  }
}

std::uint64_t storedPayloadSizeOf(const Segments& segments) {
  std::uint64_t total = 0;
  for (const auto& segment : segments) {
    for (const Entry& entry : segment->index.tables().entries) {
      total += ownsPayload(entry.layout) ? entry.size : 0;
    }
  }
  return total;
}

}  // namespace

void verify(const Input& input, const ReaderOptions& options) {
  const bool wantsTotal = callContext().onProgress != nullptr;
  CallProgress progress(0, options.onProgress);
  ReaderOptions forward = options;
  forward.trustedKeys = nullptr;
  forward.onProgress = progress.callback();
  if (!options.trustedKeys && ((pathOf(input) == nullptr && !wantsTotal) || isSequential(input))) {
    return readToEnd(StreamReader(input, forward));
  }
  const auto source = withContext(nameOf(input), [&] { return openSource(input); });
  Segments segments =
      options.trustedKeys
          ? Access::catalog(Reader(source, options)).segments
          : withContext(source->name(), [&] { return segmentsIfSound(source, options); });
  if (segments.empty() && !options.trustedKeys) return readToEnd(StreamReader(source, forward));
  std::shared_ptr<const Bases> bases;
  if (!options.trustedKeys) attachBases(segments, options, bases);

  progress.report(0, storedPayloadSizeOf(segments));
  const auto prechecked = std::make_shared<PrecheckedSource>(source, std::move(segments), options);
  readToEnd(Access::make<StreamReader>(Input(prechecked), forward, prechecked.get()));
  prechecked->requireAllPassed();
}

}  // namespace poppack
