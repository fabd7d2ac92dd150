#include "container/stream/payload_decoder.hpp"

#include <algorithm>

#include "container/read/chunk_check.hpp"
#include "format/descriptor_codec.hpp"
#include "os/process/process.hpp"
#include "support/hashing.hpp"
#include "support/parallel.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kChunksPerThread = 4;
constexpr std::size_t kMostChunksInBatch = 64;

const Source* fileToReread(const RecordWalker& walker, const PrecheckedSource* prechecked) {
  if (prechecked != nullptr) return &prechecked->file();
  return walker.source() != nullptr && !walker.source()->isRemote() ? walker.source() : nullptr;
}

}  // namespace

PayloadDecoder::PayloadDecoder(RecordWalker& walker, const ReaderOptions& options,
                               const PrecheckedSource* prechecked)
    : walker_(walker),
      limits_(options.limits),
      threads_(os::resolveThreads(options.threads)),
      prechecked_(prechecked),
      file_(fileToReread(walker, prechecked)),
      stored_(std::min(threads_ * kChunksPerThread, kMostChunksInBatch)) {
  addWorkers(decoders_, threads_, kept_);
}

void PayloadDecoder::begin(const WalkedSection& section, IndexBuilder& index, const Bases* bases) {
  bases_ = bases;
  index_ = &index;
  section_ = section;
  undecodable_.reset();
  ended_ = false;
  // No chain reaches into an earlier segment.
  if (index.entries().size() == 1) kept_.dropStored();
  // A size that is given out beforehand must already be right.
  if (section.record.layout == Layout::Contiguous) {
    checkPayloadSize(section.info, section.record.size, ErrorCode::Corrupt);
  }
  upcoming_ = walker_.nextChunk();
  if (!upcoming_) end();
}

MutableBytes PayloadDecoder::nextBatch() {
  readBatch();
  // Parents are found in the index. The hashes of contiguous chunks are not known yet.
  const bool isFramed = section_->record.layout == Layout::Framed;
  for (const Item& item : batch_) {
    if (isFramed) index_->addChunk(item.walked.chunk, item.walked.decodedSize);
    keepForChildren(item);
  }
  tables_ = index_->tablesSoFar();
  const auto unknown = std::ranges::count_if(batch_, [](const Item& item) { return !item.known; });
  parallelFor(batch_.size(), unknown > 2 ? threads_ : 1,
              [this](std::size_t number, unsigned worker) { decode(number, worker); });
  std::size_t size = 0;
  for (const Item& item : batch_) {
    if (!isFramed) index_->addChunk(item.walked.chunk, item.walked.decodedSize);
    digester_.add(item.decodedHash, item.decoded.size());
    size += item.decoded.size();
  }
  if (!upcoming_) end();
  return {batch_.front().decoded.data(), size};
}

// Only a payload's last chunk is short, so the decoded chunks form one run.
void PayloadDecoder::readBatch() {
  const bool single = upcoming_->decodedSize < kChunkSize;
  const MutableBytes room =
      decoded_.get(single ? upcoming_->decodedSize : stored_.size() * kChunkSize);
  batch_.clear();
  while (upcoming_ && batch_.size() < stored_.size()) {
    const Chunk& chunk = upcoming_->chunk;
    noteDecodability(chunk.codec);
    const MutableBytes decoded = room.subspan(batch_.size() * kChunkSize, upcoming_->decodedSize);
    const MutableBytes stored =
        chunk.codec == Codec::Raw ? decoded : stored_[batch_.size()].get(chunk.storedSize);
    const auto known =
        prechecked_ == nullptr
            ? std::nullopt
            : prechecked_->hashesOf(walker_.position(), *upcoming_, section_->record.filter);
    known ? walker_.skipStored(stored.size()) : walker_.readStored(stored);
    batch_.push_back({*upcoming_, stored, decoded, known});
    upcoming_ = walker_.nextChunk();
  }
}

void PayloadDecoder::decode(std::size_t number, unsigned worker) {
  Item& item = batch_[number];
  Chunk& chunk = item.walked.chunk;
  const ChunkPlace place{digester_.size() / kChunkSize + number,
                         walker_.segmentStart() + chunk.offset};
  item.decodedHash = item.known ? item.known->stored : hash128(item.stored);
  if (section_->record.layout == Layout::Contiguous) chunk.hash = StoredHash::of(item.decodedHash);
  checkChunk(place, item.decodedHash, chunk);
  if (item.known) item.decodedHash = item.known->decoded;
  if (item.known || chunk.codec == Codec::Raw || undecodable_) return;
  decodeChunk(place, decoders_[worker],
              {{chunk.codec, item.stored}, section_->record.filter, bases_, chainEndOf(number)},
              item.decoded);
  item.decodedHash = hash128(item.decoded);
}

void PayloadDecoder::noteDecodability(Codec codec) {
  try {
    checkDecodable(section_->record.filter, codec, walker_.header().features);
  } catch (const Error& error) {
    undecodable_ = error;
  }
}

void PayloadDecoder::keepForChildren(const Item& item) {
  const Chunk& chunk = item.walked.chunk;
  if (file_ != nullptr || (walker_.header().features & kCrossFeature) == 0 ||
      !mayBeInChain(section_->record.layout, section_->record.filter, chunk.codec)) {
    return;
  }
  kept_.keepStored({nullptr, walker_.segmentStart() + chunk.offset}, alignedCopyOf(item.stored));
}

// Of an item of the batch.
std::optional<ChainEnd> PayloadDecoder::chainEndOf(std::size_t number) const {
  if ((walker_.header().features & kCrossFeature) == 0) return std::nullopt;
  return ChainEnd{&tables_, &limits_, file_, walker_.segmentStart(),
                  static_cast<std::uint32_t>(tables_.chunks.size() - batch_.size() + number)};
}

void PayloadDecoder::end() {
  const EndRecord& stated = walker_.endRecord();
  const EndRecord found = digester_.finish();
  const bool checkable = ownsPayload(section_->record.layout) && !undecodable_;
  require(!checkable || (found.size == stated.size && found.digest == stated.digest),
          "its payload (after file offset {}) fails its checksum",
          walker_.segmentStart() + section_->offset);
  checkPayloadSize(section_->info, stated.size, ErrorCode::Corrupt);
  index_->endSection(stated);
  ended_ = true;
}

}  // namespace poppack::detail
