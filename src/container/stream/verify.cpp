#include "base/access.hpp"
#include "base/fail.hpp"
#include "container/read/bases.hpp"
#include "container/read/catalog.hpp"
#include "container/read/trusted_files.hpp"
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

std::string verify(const Input& input, const ReaderOptions& options) {
  const bool wantsTotal = callContext().onProgress != nullptr;
  CallProgress progress(0, options.onProgress);
  const ReaderOptions checking = withTrustOfProcess(options);
  ReaderOptions forward = options;
  forward.trustedKeys = nullptr;
  forward.allowUnsigned = true;
  forward.onProgress = progress.callback();
  const auto checkAhead = [&](const std::shared_ptr<const Source>& source, Segments segments) {
    progress.report(0, storedPayloadSizeOf(segments));
    const auto prechecked =
        std::make_shared<PrecheckedSource>(source, std::move(segments), checking);
    readToEnd(Access::make<StreamReader>(Input(prechecked), forward, prechecked.get()));
    prechecked->requireAllPassed();
  };

  if (checking.trustedKeys) {
    const auto source = openToCheckSignature(input);
    const Reader trusted(source, checking);
    checkAhead(source, Access::catalog(trusted).segments);
    return trusted.signedBy().front();
  }
  if ((pathOf(input) == nullptr && !wantsTotal) || isSequential(input)) {
    readToEnd(StreamReader(input, forward));
    return {};
  }
  const auto source = withContext(nameOf(input), [&] { return openSource(input); });
  Segments segments = withContext(source->name(), [&] { return segmentsIfSound(source, options); });
  if (segments.empty()) {
    readToEnd(StreamReader(source, forward));
  } else {
    std::shared_ptr<const Bases> bases;
    attachBases(segments, options, bases);
    checkAhead(source, std::move(segments));
  }
  return {};
}

}  // namespace poppack
