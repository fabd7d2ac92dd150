#include "code/common/decompress.hpp"

#include <lz4.h>
#include <zstd.h>

namespace poppack::code::detail {

Region decompress(const Region& stored, Compressor compressor, std::uint64_t size, Budget& budget) {
  const std::string in = stored.start(stored.size());
  budget.spend(size);  // Both sizes now fit an int.
  Buffer out(size);
  const std::size_t made = compressor == Compressor::Zstd
                               ? ZSTD_decompress(out.data(), size, in.data(), in.size())
                               : static_cast<std::size_t>(LZ4_decompress_safe(
                                     in.data(), reinterpret_cast<char*>(out.data()),
                                     static_cast<int>(in.size()), static_cast<int>(size)));
  require(made == size, "compressed code does not give the size that it states");
  return budget.metered(Region(Source::fromMemory(std::move(out))));
}

}  // namespace poppack::code::detail
