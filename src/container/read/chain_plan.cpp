#include "container/read/chain_plan.hpp"

#include <algorithm>
#include <map>

#include "container/read/loader.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

constexpr std::size_t kMostStoredInPlan = 128 * kMiB;

// The chunks of some chains of one segment, as the trees that they form.
class Forest {
 public:
  Forest(const Segment& segment, KeptChunks& kept) : segment_(segment), kept_(kept) {}

  std::size_t storedSize() const noexcept { return storedSize_; }

  void add(const Piece& piece) {
    const ChainEnd end = chainEndOf(segment_, *piece.chunk);
    Node* child = nullptr;
    for (const Link& link : chainOf(*end.tables, end.number)) {
      if (child != nullptr && !kept_.decodedAt(end.placeOf(link.number)).empty()) return;
      const auto [node, isNew] = nodes_.try_emplace(&end.tables->chunks[link.number]);
      if (child != nullptr) child->parent = &node->second;
      if (!isNew) return;
      child = &node->second;
      storedSize_ += node->first->storedSize;
    }
  }

  void fetch(const ReaderOptions& options) {
    const auto memory = std::make_shared<Buffer>(storedSize_);
    MutableBytes room = *memory;
    std::vector<ReadRequest> reads;
    reads.reserve(nodes_.size());
    for (const auto& [chunk, node] : nodes_) {
      reads.push_back({segment_.start + chunk->offset, takeFront(room, chunk->storedSize)});
    }
    readInParallel(*segment_.source, reads, options);
    for (const auto& [offset, out] : reads) {
      kept_.keepStored({segment_.source.get(), offset}, View(out, memory));
    }
  }

  // Pieces that are in no tree come first, and stay in file order.
  void sortByDepthFirst(std::span<Piece> pieces) {
    for (auto last = nodes_.rbegin(); last != nodes_.rend(); ++last) {
      if (const Node& node = last->second; node.parent != nullptr) node.parent->size += node.size;
    }
    std::size_t nextRoot = 1;
    for (auto& [chunk, node] : nodes_) {
      std::size_t& next = node.parent != nullptr ? node.parent->nextChild : nextRoot;
      node.rank = std::exchange(next, next + node.size);
      node.nextChild = node.rank + 1;
    }
    std::ranges::sort(pieces, {}, [&](const Piece& piece) {
      const auto found = nodes_.find(piece.chunk);
      return std::pair(found == nodes_.end() ? 0 : found->second.rank, piece.chunk);
    });
  }

 private:
  struct Node {
    Node* parent = nullptr;
    std::size_t size = 1;  // With its descendants.
    std::size_t rank = 0;
    std::size_t nextChild = 0;
  };

  const Segment& segment_;
  KeptChunks& kept_;
  std::map<const Chunk*, Node> nodes_;  // So each comes after its parent.
  std::size_t storedSize_ = 0;
};

bool isOfCrossSegment(const Piece& piece) { return piece.segment->isCrossCompressed(); }

}  // namespace

std::size_t prepareChains(std::span<Piece> pieces, KeptChunks& kept, const ReaderOptions& options) {
  if (!isOfCrossSegment(pieces.front())) {
    return static_cast<std::size_t>(std::ranges::find_if(pieces, isOfCrossSegment) -
                                    pieces.begin());
  }
  const Segment& segment = *pieces.front().segment;
  Forest forest(segment, kept);
  std::size_t count = 0;
  for (const Piece& piece : pieces) {
    if (piece.segment != &segment || forest.storedSize() >= kMostStoredInPlan) break;
    ++count;
    if (piece.chunk->codec != Codec::Parent) continue;
    withContext(
        [&] { return fmt::format("{}: chunk {}", contextOf(*piece.section), piece.number); },
        [&] { forest.add(piece); });
  }
  if (forest.storedSize() == 0) return count;
  withContext([&] { return contextOf(*pieces.front().section); }, [&] { forest.fetch(options); });
  forest.sortByDepthFirst(pieces.first(count));
  return count;
}

}  // namespace poppack::detail
