#include "base/fail.hpp"
#include "container/read/loader.hpp"
#include "format/records.hpp"
#include "io/input.hpp"
#include "poppack/staging.hpp"
#include "poppack/stream_reader.hpp"

namespace poppack {
namespace {

using namespace detail;

void verifyForward(const Input& input, const ReaderOptions& options) {
  StreamReader reader(input, options);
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

}  // namespace

void verify(const Input& input, const ReaderOptions& options) {
  if (!options.trustedKeys) return verifyForward(input, options);
  // Opened once, so that both passes see one version of the file.
  const auto source = withContext(nameOf(input), [&] { return openSource(input); });
  const Reader reader(source, options);
  ReaderOptions forward = options;
  forward.trustedKeys = nullptr;
  verifyForward(source, forward);
  // Reading a chunk is what checks it against the signature.
  Buffer staging(8 * kChunkSize * loadThreads(options, source->isRemote()));
  readThrough(reader.sections(), staging, [](std::span<const StagedRange> /*ranges*/) {});
}

}  // namespace poppack
