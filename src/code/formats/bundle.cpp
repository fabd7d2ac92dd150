// Clang's offload bundles, which is what `hipcc --genco` writes.

#include "code/common/decompress.hpp"
#include "code/formats/formats.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

std::optional<Description> describePlainBundle(const Region& code, Budget& budget) {
  if (code.start(kBundleMagic.size()) != kBundleMagic) return std::nullopt;
  std::uint64_t at = kBundleMagic.size();
  const auto takeNumber = [&] {
    return Fields{code.text(std::exchange(at, at + 8), 8, "the bundle's table")}.number(0, 8);
  };
  Description bundle{"offload-bundle"};
  for (std::uint64_t left = takeNumber(); left != 0; --left) {
    const std::uint64_t offset = takeNumber();
    const Region image = code.slice(offset, takeNumber(), "an image");
    const std::uint64_t idSize = takeNumber();
    at += code.slice(at, idSize, "the name of an image").size();
    if (image.size() == 0) continue;  // The host's place is usually empty.
    bundle.images.push_back(describeElf(image, budget).value_or(Description{"unknown"}));
    if (bundle.images.back().format == "hsaco") bundle.target = targetFor("hip", "");
  }
  return bundle;
}

}  // namespace

std::optional<Description> describeBundle(const Region& code, Budget& budget) {
  if (code.start(4) != "CCOB") return describePlainBundle(code, budget);
  constexpr std::uint64_t kZstdMethod = 1;
  const std::string start = code.text(0, 32, "the bundle's header");
  const Fields header{start};
  const std::uint64_t version = header.number(4, 2);
  if (version < 2 || version > 3 || header.number(6, 2) != kZstdMethod) {
    return Description{"offload-bundle", {}, {}, {}, {{"unknown"}}};
  }
  const std::size_t width = version == 2 ? 4 : 8;
  const std::uint64_t headerSize = 16 + 2 * width;
  const Region plain =
      decompress(code.slice(headerSize, header.number(8, width) - headerSize, "the bundle"),
                 Compressor::Zstd, header.number(8 + width, width), budget);
  return describePlainBundle(plain, budget);
}

}  // namespace poppack::code::detail
