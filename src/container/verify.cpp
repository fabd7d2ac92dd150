#include "base/fail.hpp"
#include "container/loader.hpp"
#include "format/records.hpp"
#include "io/input.hpp"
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

// In bounded memory, and keeping nothing.
void readEverything(const Reader& reader, const ReaderOptions& options) {
  Buffer memory(8 * kChunkSize * loadThreads(options, /*remote=*/true));
  MutableBytes room = memory;
  std::vector<LoadRequest> requests;
  for (const Section& section : reader.sections()) {
    for (std::uint64_t done = 0; done < section.size();) {
      const std::uint64_t left = section.size() - done;
      // Whole chunks, so that none is read twice.
      const std::size_t size = left <= room.size() ? left : room.size() - room.size() % kChunkSize;
      if (size == 0) {
        reader.readInto(std::exchange(requests, {}));
        room = memory;
        continue;
      }
      requests.push_back({section, takeFront(room, size), done});
      done += size;
    }
  }
  reader.readInto(requests);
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
  readEverything(reader, options);
}

}  // namespace poppack
