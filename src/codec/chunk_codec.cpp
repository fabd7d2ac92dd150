#include "codec/chunk_codec.hpp"

#include <zstd.h>

#include "base/fail.hpp"

namespace poppack::detail {

void checkLevel(int level) {
  if (level < 1 || level > ZSTD_maxCLevel()) {
    fail(ErrorCode::InvalidArgument, "the compression level is ", level, ", not 1 to ",
         ZSTD_maxCLevel());
  }
}

void checkDecodable(Filter filter, Codec codec) {
  const auto refuse = [](const char* what, auto value) {
    fail(ErrorCode::Unsupported, "uses ", what, ' ', static_cast<int>(value),
         ", which needs a newer Poppack");
  };
  if (filter != Filter::None) refuse("filter", filter);
  if (codec != Codec::Raw && codec != Codec::Zstd) refuse("codec", codec);
}

EncodedChunk ChunkEncoder::encode(Bytes chunk, int level, Scratch& scratch) {
  if (!context_) context_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context_) throw std::bad_alloc();
  const MutableBytes out = scratch.get(ZSTD_compressBound(chunk.size()));
  const std::size_t size =
      ZSTD_compressCCtx(context_.get(), out.data(), out.size(), chunk.data(), chunk.size(), level);
  // With a valid level and room for the worst case, only an allocation can fail.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  // A saving under 1/64 is not worth decoding for.
  if (size >= chunk.size() - chunk.size() / 64) return {Codec::Raw, chunk};
  return {Codec::Zstd, out.first(size)};
}

void ChunkDecoder::decode(const EncodedChunk& chunk, MutableBytes out) {
  if (chunk.codec == Codec::Raw) return copyBytes(chunk.stored, out.data());
  if (!context_) context_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context_) throw std::bad_alloc();
  const std::size_t size = ZSTD_decompressDCtx(context_.get(), out.data(), out.size(),
                                               chunk.stored.data(), chunk.stored.size());
  if (ZSTD_isError(size) != 0) {
    fail(ErrorCode::Corrupt, "does not decode: ", ZSTD_getErrorName(size));
  }
  require(
      ZSTD_findFrameCompressedSize(chunk.stored.data(), chunk.stored.size()) == chunk.stored.size(),
      "is more than one zstd frame");
  require(size == out.size(), "decodes to ", size, " bytes, not ", out.size());
}

}  // namespace poppack::detail
