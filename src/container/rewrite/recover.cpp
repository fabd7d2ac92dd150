#include "base/fail.hpp"
#include "container/read/chunk_check.hpp"
#include "container/read/trusted_files.hpp"
#include "container/rewrite/salvage.hpp"
#include "container/rewrite/section_copier.hpp"
#include "exec/progress.hpp"
#include "io/input.hpp"
#include "io/local_copy.hpp"
#include "poppack/probe.hpp"

namespace poppack {
namespace {

using namespace detail;

// Ahead of the copy, because a Writer cannot take back a section that it has begun.
void checkDigest(const Section& section, Scratch& scratch, CallProgress& progress) {
  constexpr std::uint64_t kPieceSize = 32 * kChunkSize;
  Digester digester;
  while (digester.size() < section.size()) {
    const MutableBytes piece = scratch.get(std::min(kPieceSize, section.size() - digester.size()));
    section.readInto(piece, digester.size());
    progress.advance(piece.size());
    hashEachChunk(piece, [&](std::size_t /*offset*/, const Hash& hash, std::size_t size) {
      digester.add(hash, size);
    });
  }
  if (digester.finish().digest.value() != section.digest()) {
    failAt(section, ErrorCode::Corrupt, "its payload fails its checksum");
  }
}

// Whether the section needs a base and its own bytes are sound, so that a better copy of the base
// could still give its payload.
bool isIntactDelta(const Segment& segment, std::uint32_t number, Scratch& scratch) {
  if (!segment.isDelta()) return false;
  const std::span<const Chunk> chunks = segment.index.chunksOf(number);
  if (std::ranges::none_of(chunks, needsBase, &Chunk::codec)) return false;
  try {
    for (const Chunk& chunk : chunks) {
      throwIfStopped();
      readStoredChunk(*segment.source, {.fileOffset = segment.start + chunk.offset}, chunk,
                      scratch.get(chunk.storedSize));
    }
    return true;
  } catch (const Error& error) {
    if (!isDamage(error)) throw;
    return false;
  }
}

std::uint64_t sizeOfAllPayloads(const Segments& segments) {
  std::uint64_t size = 0;
  for (const auto& segment : segments) {
    for (const Entry& entry : segment->index.tables().entries) size += entry.size;
  }
  return size;
}

// Recovery reads each payload up to three times, and each section apart.
std::shared_ptr<const Source> cheapToReread(const std::shared_ptr<const Source>& source) {
  if (!source->isRemote()) return source;
  // Do not download a large file only to find that it is of another kind.
  if (const auto error = probe(source).error; error && error->code() == ErrorCode::NotPoppack)
    return source;
  try {
    return localCopyOf(*source);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Io) throw;
    return source;  // There is no room for it, or only parts of it can be read.
  }
}

}  // namespace

Recovery recover(const Input& in, const Output& out, const WriterOptions& options,
                 const ReaderOptions& reading) {
  requireVerification(reading);
  refuseTrustedKeys(reading, "a signature vouches only for a whole file");
  const std::string name = nameOf(in);
  const auto source = withContext(name, [&] { return openSource(in); });
  const std::shared_ptr<Sink> sink = openRewriteSink(out, {source}, options);
  Salvage salvage = withContext(name, [&] {
    return salvageSegments(cheapToReread(source), std::make_shared<const ReaderOptions>(reading));
  });

  std::shared_ptr<const Bases> bases;
  attachBases(salvage.segments, reading, bases);
  // Each payload is read once to check it, and once to copy it.
  CallProgress progress(2 * sizeOfAllPayloads(salvage.segments));

  Recovery recovery;
  std::vector<SegmentPlan> plans;
  std::vector<SegmentPlan> signatures;
  bool lostContent = false;
  Scratch scratch;
  for (const auto& segment : salvage.segments) {
    SegmentPlan& plan =
        (segment->holdsSignatures() ? signatures : plans)
            .emplace_back(SegmentPlan{segment->index.attributes(), segment->footer.appended != 0});
    for (std::uint32_t number = 0; number < segment->index.tables().entries.size(); ++number) {
      try {
        Section section = sectionAt(segment, number);
        checkDigest(section, scratch, progress);
        plan.sections.push_back(std::move(section));
        recovery.sectionsKept += segment->holdsSignatures() ? 0 : 1;
      } catch (const Error& error) {
        if (!isDamage(error) || isIntactDelta(*segment, number, scratch)) throw;
        recovery.dropped.emplace_back(error.what());
        lostContent |= !segment->holdsSignatures();
      }
    }
  }
  recovery.dropped.insert(recovery.dropped.end(), salvage.lost.begin(), salvage.lost.end());
  if (recovery.sectionsKept == 0 && !recovery.dropped.empty()) {
    fail(ErrorCode::Corrupt, "nothing can be recovered: ", recovery.dropped.front());
  }
  // An empty segment would count as content, and break the other signatures.
  std::erase_if(signatures, [](const SegmentPlan& plan) { return plan.sections.empty(); });
  if (lostContent && !signatures.empty()) {
    recovery.dropped.push_back(printable(name) + ": its signatures, which no longer hold");
  } else {
    std::ranges::move(signatures, std::back_inserter(plans));
  }
  RewriteOptions copying{.deduplicate = false, .writer = options};
  copying.writer.onProgress = [&](std::uint64_t bytes) {
    if (options.onProgress) options.onProgress(bytes);
    progress.advance(bytes);
  };
  writeCopies(std::move(plans), sink, std::move(copying));
  return recovery;
}

}  // namespace poppack
