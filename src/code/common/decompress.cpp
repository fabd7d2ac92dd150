#include "code/common/decompress.hpp"

#include <lz4.h>
#include <zstd.h>

#include "support/fail.hpp"

namespace poppack::code::detail {

std::shared_ptr<Source> decompress(const Region& stored, Compressor compressor,
                                   std::uint64_t size) {
  const std::string in = stored.start(stored.size());
  stored.budget().spend(size);  // Both sizes now fit an int.
  Buffer out(size);
  const std::size_t made = compressor == Compressor::Zstd
                               ? ZSTD_decompress(out.data(), size, in.data(), in.size())
                               : static_cast<std::size_t>(LZ4_decompress_safe(
                                     in.data(), reinterpret_cast<char*>(out.data()),
                                     static_cast<int>(in.size()), static_cast<int>(size)));
  poppack::detail::require(made == size, "compressed code does not give the size that it states");
  return Source::fromMemory(std::move(out));
}

}  // namespace poppack::code::detail
