#include "container/read/kept_chunks.hpp"

#include <algorithm>

#include "format/chain.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// A forward reader keeps a batch of chunks before it decodes the first of them.
constexpr std::size_t kRoomForStored = kLongestChainSpan + 64 * kMiB;
// So that tiny chunks do not fill the memory with their bookkeeping.
constexpr std::size_t kCostOfDecoded = 256;
constexpr std::size_t kMostExactFetches = 16;
constexpr std::uint64_t kFetchedBlock = kMiB;

}  // namespace

View KeptChunks::decodedAt(Place place) {
  const std::lock_guard lock(mutex_);
  const auto found = decodedByPlace_.find(place);
  if (found == decodedByPlace_.end()) return {};
  decoded_.splice(decoded_.begin(), decoded_, found->second);
  return found->second->second;
}

void KeptChunks::keepDecoded(Place place, View bytes) {
  Decoded one{{place, std::move(bytes)}};
  const std::lock_guard lock(mutex_);
  if (!decodedByPlace_.emplace(place, one.begin()).second) return;
  decodedSize_ += one.front().second.size() + kCostOfDecoded;
  decoded_.splice(decoded_.begin(), one);
  for (; decodedSize_ > room_; decoded_.pop_back()) {
    decodedSize_ -= decoded_.back().second.size() + kCostOfDecoded;
    decodedByPlace_.erase(decoded_.back().first);
  }
}

// Each counts for what it takes in the file, with its record.
void KeptChunks::keepStored(Place place, View bytes) {
  std::list<Place> one{place};
  const std::size_t size = bytes.size();
  const std::lock_guard lock(mutex_);
  if (!stored_.emplace(place, std::move(bytes)).second) return;
  Queue& queue = place.first == nullptr ? withoutFile_ : withFile_;
  queue.size += size + kRecordSize;
  queue.places.splice(queue.places.end(), one);
  for (; queue.size > kRoomForStored; queue.places.pop_front()) {
    queue.size -= stored_.extract(queue.places.front()).mapped().size() + kRecordSize;
  }
}

void KeptChunks::dropStored() {
  const std::lock_guard lock(mutex_);
  stored_.clear();
  withFile_ = {};
  withoutFile_ = {};
}

std::vector<ReadRequest> KeptChunks::fillStored(const Source* source,
                                                std::span<const ReadRequest> requests) {
  std::vector<ReadRequest> missing;
  const std::lock_guard lock(mutex_);
  for (const ReadRequest& request : requests) {
    if (!fillOne(source, request)) missing.push_back(request);
  }
  std::ranges::sort(missing, {}, &ReadRequest::offset);
  return missing;
}

bool KeptChunks::fillOne(const Source* source, ReadRequest request) const {
  while (!request.out.empty()) {
    const auto after = stored_.upper_bound({source, request.offset});
    if (after == stored_.begin()) return false;
    const auto& [place, bytes] = *std::prev(after);
    const std::uint64_t skipped = request.offset - place.second;
    if (place.first != source || skipped >= bytes.size()) return false;
    const MutableBytes part =
        takeFront(request.out, std::min<std::uint64_t>(request.out.size(), bytes.size() - skipped));
    copyBytes({bytes.data() + skipped, part.size()}, part.data());
    request.offset += part.size();
  }
  return true;
}

void KeptChunks::readParents(const Source* source, std::span<const ReadRequest> requests) {
  std::vector<ReadRequest> missing = fillStored(source, requests);
  if (missing.empty()) return;
  if (source == nullptr) fail(ErrorCode::LimitExceeded, "its parents are no longer in memory");
  if (source->isRemote() && ++fetches_ > kMostExactFetches) {
    fetchAround(*source, missing);
    missing = fillStored(source, missing);
  }
  if (!missing.empty()) source->read(missing);
}

void KeptChunks::fetchAround(const Source& source, std::span<const ReadRequest> requests) {
  std::map<std::uint64_t, Buffer> blocks;
  for (const auto& [offset, out] : requests) {
    for (std::uint64_t at = alignDown(offset, kFetchedBlock); at < offset + out.size();
         at += kFetchedBlock) {
      blocks.try_emplace(at, std::min(kFetchedBlock, source.size() - at));
    }
  }
  std::vector<ReadRequest> reads;
  reads.reserve(blocks.size());
  for (auto& [offset, block] : blocks) reads.push_back({offset, block});
  source.read(reads);
  for (auto& [offset, block] : blocks) keepStored({&source, offset}, takeOver(std::move(block)));
}

std::shared_ptr<KeptChunks::WholeBase> KeptChunks::wholeBase(const Bases& bases,
                                                             const Hash& digest) {
  const std::lock_guard lock(mutex_);
  std::erase_if(wholeBases_, [](const auto& one) { return one.second.expired(); });
  std::weak_ptr<WholeBase>& known = wholeBases_[{&bases, digest}];
  std::shared_ptr<WholeBase> whole = known.lock();
  if (!whole) known = whole = std::make_shared<WholeBase>();
  return latestWholeBase_ = whole;
}

}  // namespace poppack::detail
