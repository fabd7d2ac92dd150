#include "code/common/decompress.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <new>

#include "support/bytes.hpp"

namespace poppack::code::detail {
namespace {

void requireStatedSize(bool holds) {
  require(holds, "compressed code does not give the size that it states");
}

class ZstdCursor {
 public:
  ZstdCursor(Region stored, Budget& budget) : stored_(std::move(stored)), budget_(&budget) {
    constexpr int kLog2Of512MiB = 29;
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kLog2Of512MiB);
  }

  void read(std::uint64_t offset, MutableBytes out) {
    if (offset < position_) {
      ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
      position_ = fetched_ = 0;
      in_ = {};
    }
    budget_->spend(offset - position_ + out.size());
    Buffer skipped(std::min(offset - position_, kStep));
    while (position_ < offset) {
      fill(MutableBytes(skipped).first(std::min(offset - position_, kStep)));
    }
    fill(out);
  }

 private:
  static constexpr std::uint64_t kStep = 256 * poppack::detail::kKiB;

  void fill(MutableBytes bytes) {
    for (ZSTD_outBuffer out{bytes.data(), bytes.size(), 0}; out.pos < out.size;) {
      if (in_.pos == in_.size) {
        input_ = stored_.text(fetched_, std::min(kStep, stored_.size() - fetched_), "a bundle");
        fetched_ += input_.size();
        in_ = {input_.data(), input_.size(), 0};
      }
      const std::size_t before = in_.pos + out.pos;
      const std::size_t result = ZSTD_decompressStream(context_.get(), &out, &in_);
      requireStatedSize(ZSTD_isError(result) == 0 && in_.pos + out.pos != before);
    }
    position_ += bytes.size();
  }

  Region stored_;
  Budget* budget_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string input_;
  ZSTD_inBuffer in_{};
  std::uint64_t fetched_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace

Bytes decompress(const Region& stored, Compressor compressor, std::uint64_t size, Buffer& room,
                 const Budget& budget) {
  // Both sizes then fit an int.
  budget.requireRoomFor(size);
  budget.requireRoomFor(stored.size());
  if (const std::uint64_t needed = size + 1 + stored.size(); room.size() < needed) {
    room = Buffer();
    // Only the pages that are used take memory, and growing less often spares clearing them.
    room = Buffer(std::bit_ceil(needed));
  }
  const MutableBytes in = MutableBytes(room).subspan(size + 1, stored.size());
  stored.read(0, in);
  const std::size_t made =
      compressor == Compressor::Zstd
          ? ZSTD_decompress(room.data(), size, in.data(), in.size())
          : static_cast<std::size_t>(LZ4_decompress_safe(
                reinterpret_cast<const char*>(in.data()), reinterpret_cast<char*>(room.data()),
                static_cast<int>(in.size()), static_cast<int>(size)));
  requireStatedSize(made == size);
  room.data()[size] = std::byte{0};
  return Bytes(room).first(size);
}

Region decompressing(const Region& stored, std::uint64_t size, Budget& budget) {
  const auto fetch = [cursor = std::make_shared<ZstdCursor>(stored, budget)](
                         std::uint64_t offset, MutableBytes out) { cursor->read(offset, out); };
  return {size, fetch, {}, ErrorCode::Corrupt};
}

}  // namespace poppack::code::detail
