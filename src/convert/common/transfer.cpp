#include "convert/common/transfer.hpp"

#include <algorithm>
#include <cstring>

#include "convert/common/messages.hpp"
#include "os/files/spool.hpp"

namespace poppack::convert {

void Transfer::run(const Emit& emit, Progress& progress) const {
  forEachPiece(reverseAxes(bytes, shapeToReverse, isSeekCheap), wordsToSwap, [&](Bytes piece) {
    emit(piece);
    detail::throwIfStopped();
    progress.advance(piece.size());
  });
}

void forEachPiece(const Region& bytes, const Words& wordsToSwap, const Emit& emit) {
  // Whole chunks, and enough of them to share among threads.
  constexpr std::uint64_t kPieceSize = 8 << 20;
  Buffer buffer(std::min(bytes.size(), kPieceSize) + kWidestWord);
  std::size_t cutWord = 0;
  for (std::uint64_t offset = 0; offset < bytes.size(); offset += kPieceSize) {
    const std::size_t size = std::min(kPieceSize, bytes.size() - offset);
    withContext([&] { return bytes.name(); },
                [&] {
                  bytes.read(offset, {buffer.data() + cutWord, size});
                });
    const MutableBytes held(buffer.data(), cutWord + size);
    const std::size_t finished = swapWords(wordsToSwap, offset - cutWord, held);
    emit(held.first(finished));
    cutWord = held.size() - finished;
    std::memmove(held.data(), held.data() + finished, cutWord);
  }
}

Region spooled(const Region& bytes) {
  const auto copy = std::make_shared<os::Spool>();
  forEachPiece(bytes, {}, [&](Bytes piece) {
    copy->append(piece);
    detail::throwIfStopped();
  });
  return Region(copy);
}

}  // namespace poppack::convert
