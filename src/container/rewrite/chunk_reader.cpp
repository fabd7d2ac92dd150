#include "container/rewrite/chunk_reader.hpp"

#include <algorithm>

#include "container/read/bases.hpp"
#include "container/read/loader.hpp"
#include "io/byte_stream.hpp"
#include "io/input.hpp"
#include "support/access.hpp"
#include "support/parallel.hpp"

namespace poppack::detail {

namespace {

// Decoding such a section waits for the server too, so many are decoded at once.
bool isDecodedAhead(const Section& section) {
  const Segment& segment = *Access::segment(section);
  return segment.bases && segment.bases->isRemote() && !segment.options->skipPayloadVerification;
}

void decodeAll(std::span<const LoadRequest> requests) {
  loadInto(requests, *Access::segment(requests.front().section)->options);
}

}  // namespace

ChunkReader::ChunkReader(std::span<const Section> sections)
    : sections_(sections), decoded_(decodeAll, kRemoteReadAhead, kRemoteReadAhead) {
  for (const Section& section : sections) {
    if (isDecodedAhead(section)) {
      firsts_.push_back(decoded_.add(section));
      continue;
    }
    firsts_.push_back(remote_.size());
    if (!isRemote(section)) continue;
    const Segment& segment = *Access::segment(section);
    for (const Chunk& chunk : segment.index.chunksOf(Access::number(section))) {
      remote_.push_back({&segment, &chunk});
    }
  }
}

EncodedChunk ChunkReader::read(std::size_t index, std::uint64_t offset, MutableBytes out,
                               Scratch* room) {
  if (out.empty()) return {};
  const bool isAhead = isDecodedAhead(sections_[index]);
  if (isAhead && room == nullptr && copyDecoded(firsts_[index], offset, out)) return {};
  std::vector<Piece> pieces;
  addPieces(sections_[index], offset, out, pieces);
  const Piece& piece = pieces.front();
  const auto readStored = [&](MutableBytes stored) {
    const Source& source = *piece.segment->source;
    if (!isAhead && source.isRemote() && copyFromWindow(firsts_[index] + piece.number, stored))
      return;
    readAt(source, piece.fileOffset(), stored);
  };
  std::list<Worker> one = takeWorker();
  Worker& worker = one.front();
  const EncodedChunk encoded =
      worker.loader.loadWhole(piece, readStored, room != nullptr ? *room : worker.stored);
  const std::lock_guard lock(workersMutex_);
  idleWorkers_.splice(idleWorkers_.begin(), one);
  return room != nullptr ? encoded : EncodedChunk();
}

// A list of one. Workers are used again for their memory, and for the parts of bases in it.
std::list<ChunkReader::Worker> ChunkReader::takeWorker() {
  std::list<Worker> one;
  const std::lock_guard lock(workersMutex_);
  if (idleWorkers_.empty()) idleWorkers_.emplace_back(kept_);
  one.splice(one.begin(), idleWorkers_, idleWorkers_.begin());
  return one;
}

bool ChunkReader::inTurn(const std::function<bool()>& work) {
  const std::unique_lock lock = lockHeedingStop(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    return work();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

// These two give false if their window has passed the chunk.

bool ChunkReader::copyDecoded(std::size_t place, std::uint64_t offset, MutableBytes out) {
  return inTurn([&] {
    if (decoded_.hasPassed(place, offset)) return false;
    const LoadRequest& held = decoded_.hold(place, offset, offset + out.size());
    copyBytes(held.out.subspan(offset - held.offset, out.size()), out.data());
    return true;
  });
}

bool ChunkReader::copyFromWindow(std::size_t place, MutableBytes out) {
  return inTurn([&] {
    while (place >= windowStart_ + window_.size()) moveWindow();
    if (place < windowStart_) return false;
    copyBytes(window_[place - windowStart_].out, out.data());
    return true;
  });
}

// A window holds chunks of one source, so that an error can name it.
void ChunkReader::moveWindow() {
  windowStart_ += window_.size();
  window_.clear();
  const Segment& first = *remote_[windowStart_].segment;
  MutableBytes room = memory_.get(kRemoteReadAhead);
  for (const auto& [segment, chunk] : std::span(remote_).subspan(windowStart_)) {
    if (segment->source != first.source || chunk->storedSize > room.size()) break;
    window_.push_back({segment->start + chunk->offset, takeFront(room, chunk->storedSize)});
  }

  std::vector<ReadRequest> inOrder = window_;
  std::ranges::sort(inOrder, {}, &ReadRequest::offset);
  readInParallel(*first.source, inOrder, *first.options);
}

}  // namespace poppack::detail
