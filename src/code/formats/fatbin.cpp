// NVIDIA does not document this layout. The tests hold it to nvcc's output and to cuobjdump.

#include "code/common/decompress.hpp"
#include "code/formats/formats.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::uint64_t kImageHeaderSize = 64;
constexpr std::uint64_t kPtxImage = 1;
constexpr std::uint64_t kCubinImage = 2;
constexpr std::uint64_t kLtoImage = 8;
constexpr std::uint64_t kLz4Flag = 1 << 13;
constexpr std::uint64_t kZstdFlag = 1 << 15;

Description describeFatbinImage(const Fields& header, Region image, Budget& budget) {
  const std::uint64_t kind = header.number(0, 2);
  if (kind != kPtxImage && kind != kCubinImage) return {kind == kLtoImage ? "lto-ir" : "unknown"};
  const std::uint64_t flags = header.number(40, 8);
  if ((flags & (kLz4Flag | kZstdFlag)) != 0) {
    image = decompress(image.slice(0, header.number(16, 4), "a compressed image"),
                       (flags & kZstdFlag) != 0 ? Compressor::Zstd : Compressor::Lz4,
                       header.number(56, 8), budget);
  }
  return (kind == kPtxImage ? describePtx(image, budget) : describeElf(image, budget))
      .value_or(Description{"unknown"});
}

}  // namespace

std::optional<Description> describeFatbin(const Region& code, Budget& budget) {
  if (code.start(4) != "\x50\xED\x55\xBA") return std::nullopt;
  const std::string start = code.text(0, 16, "the fatbin's header");
  const Region images =
      code.slice(Fields{start}.number(6, 2), Fields{start}.number(8, 8), "the fatbin");
  Description fatbin{"fatbin", targetFor("cuda", "")};
  for (std::uint64_t at = 0; at < images.size();) {
    const std::string bytes = images.text(at, kImageHeaderSize, "the header of an image");
    const Fields header{bytes};
    const std::uint64_t headerSize = header.number(4, 4);
    require(headerSize >= kImageHeaderSize, "the header of an image is too short");
    const Region image = images.slice(at + headerSize, header.number(8, 8), "an image");
    fatbin.images.push_back(describeFatbinImage(header, image, budget));
    at += headerSize + image.size();
  }
  return fatbin;
}

}  // namespace poppack::code::detail
