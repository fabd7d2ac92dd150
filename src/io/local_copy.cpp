#include "io/local_copy.hpp"

#include "io/byte_stream.hpp"
#include "io/input.hpp"
#include "os/files/spool.hpp"

namespace poppack::detail {

std::shared_ptr<const Source> localCopyOf(const Input& input,
                                          const std::function<void(Bytes)>& checkStart,
                                          Progress* progress) {
  auto copy = std::make_shared<os::Spool>(nameOf(input));
  ByteStream in(input);
  Buffer piece(kMiB);
  for (std::size_t got = piece.size(); got == piece.size();) {
    throwIfStopped();
    got = in.read(piece);
    if (checkStart && copy->size() == 0) checkStart({piece.data(), got});
    copy->append({piece.data(), got});
    if (progress != nullptr) progress->advance(got);
  }
  return copy;
}

}  // namespace poppack::detail
