#pragma once

#include <memory>

#include "io/buffer.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

// One zstd frame at a time. Each object is for one thread at a time.
namespace poppack::detail {

inline constexpr int kDefaultLevel = 3;

/// Throws Error(InvalidArgument) unless zstd has this level.
void checkLevel(int level);

/// What these return lies in `scratch`.
class ZstdEncoder {
 public:
  Bytes compress(Bytes bytes, int level, Scratch& scratch);
  /// Hardly looks for repeats. For bytes that are skewed but in no order, as exponents are, that
  /// is both smaller and faster.
  Bytes entropyCode(Bytes bytes, Scratch& scratch);
  /// The frame may repeat parts of `prefix`, and so needs it to be decoded.
  Bytes compressAfter(Bytes prefix, Bytes bytes, int level, Scratch& scratch);

 private:
  ZSTD_CCtx_s* context();

  std::shared_ptr<ZSTD_CCtx_s> context_;
};

class ZstdDecoder {
 public:
  /// Throws Error(Corrupt) unless `frame` is one frame that decodes to exactly `out`.
  void decompress(Bytes frame, MutableBytes out, Bytes prefix = {});

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
};

}  // namespace poppack::detail
