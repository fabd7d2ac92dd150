// Clang's offload bundles, which is what `hipcc --genco` writes.

#include <algorithm>
#include <iterator>

#include "code/common/decompress.hpp"
#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

using poppack::detail::alignUp;

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";
constexpr std::uint64_t kEntryHeaderSize = 24;
constexpr std::uint64_t kBundleAlignment = 4096;

struct BundleEntry {
  std::string id;
  std::uint64_t offset;
  Region image;  // The host's is usually empty.
};

struct BundleTable {
  BundleTable(const Region& plain, Budget& budget) {
    const std::string start = plain.text(0, end, "the bundle's table");
    require(start.starts_with(kBundleMagic), "a compressed bundle holds something else");
    std::uint64_t at = end;
    for (std::uint64_t left = Fields{start}.number(kBundleMagic.size(), 8); left != 0; --left) {
      const std::string bytes = plain.text(at, kEntryHeaderSize, "the bundle's table");
      const Fields entry{bytes};
      const std::uint64_t offset = entry.number(0, 8);
      const Region image = plain.slice(offset, entry.number(8, 8), "an image");
      const std::string id = plain.text(at + bytes.size(), entry.number(16, 8), "an image's name");
      entries.push_back({budget.keep(id, kDescriptionCost), offset, image});
      at += bytes.size() + id.size();
      end = std::max({end, at, offset + image.size()});
    }
  }

  std::vector<BundleEntry> entries;
  std::uint64_t end = kBundleMagic.size() + 8;
};

struct Bundle {
  Region stored;
  std::uint64_t size;  // Decoded.
  std::optional<Region> frame{};
  bool isReadable = true;

  BundleTable table(Budget& budget) const {
    return {frame ? decompressing(*frame, size, budget) : stored, budget};
  }
};

Bundle bundleAtStartOf(const Region& code, Budget& budget) {
  if (code.start(kCompressedMagic.size()) != kCompressedMagic) {
    const std::uint64_t size = BundleTable(code, budget).end;
    return {code.slice(0, size), size};
  }
  constexpr std::uint64_t kZstdMethod = 1;
  const std::string start = code.text(0, 32, "the bundle's header");
  const Fields header{start};
  const std::uint64_t version = header.number(4, 2);
  if (version < 2 || version > 3) return {code, code.size(), {}, false};
  const std::size_t width = version == 2 ? 4 : 8;
  const std::uint64_t headerSize = 16 + 2 * width;
  const Region stored = code.slice(0, header.number(8, width), "the bundle");
  return {stored, header.number(8 + width, width),
          stored.slice(headerSize, stored.size() - headerSize, "the bundle"),
          header.number(6, 2) == kZstdMethod};
}

// A linker puts the bundles of all its objects in a row, with padding.
std::vector<Bundle> bundlesIn(const Region& code, Budget& budget) {
  std::vector<Bundle> bundles;
  for (std::uint64_t at = 0;
       (at = findMark(code, at, {kBundleMagic, kCompressedMagic})) < code.size();
       at += bundles.back().stored.size()) {
    budget.keep({}, kDescriptionCost);
    bundles.push_back(bundleAtStartOf(code.slice(at, code.size() - at), budget));
  }
  return bundles;
}

Description describeBundleEntry(const BundleEntry& entry, Images how, Job& job) {
  const std::string listed = amdArchIn(entry.id);
  Description code{"unknown"};
  if (how == Images::Decoded) {
    const Region image = job.budget.loaded(entry.image);
    std::optional<Description> found = describeElfImage(image, job);
    if (!found && (found = describeSpirv(image, job))) found->target = targetFor("hip", "");
    if (found) code = std::move(*found);
  } else if (!listed.empty()) {
    code.format = "hsaco";
  }
  // The runtime chooses by the table, which may say more than the code.
  const std::string own = archOf(code);
  if (!listed.empty() &&
      (own.empty() || own.starts_with(kUnlistedAmdGpu) || listed.starts_with(own + ':'))) {
    code.target = targetFor("hip", listed);
  }
  return code;
}

std::vector<Description> imagesOfBundle(const Bundle& bundle, Images how, Job& job) {
  if (!bundle.isReadable) {
    return {{.format = "unknown", .size = bundle.size, .storedSize = bundle.stored.size()}};
  }
  std::vector<Description> images;
  for (const BundleEntry& entry : bundle.table(job.budget).entries) {
    if (entry.image.size() == 0) continue;
    Description& image = images.emplace_back(describeBundleEntry(entry, how, job));
    image.size = image.storedSize = entry.image.size();
    if (!bundle.frame) continue;
    const double share = static_cast<double>(image.size) / static_cast<double>(bundle.size);
    image.storedSize =
        static_cast<std::uint64_t>(share * static_cast<double>(bundle.frame->size()));
  }
  return images;
}

// Each image stays as aligned as it was. Gives the size of the bundle.
std::uint64_t emitBundle(const std::vector<BundleEntry>& entries, const Emit& emit) {
  std::string table = std::string(kBundleMagic) + littleEndian(entries.size());
  std::uint64_t end = table.size();
  for (const BundleEntry& entry : entries) end += kEntryHeaderSize + entry.id.size();
  std::vector<std::uint64_t> gaps;
  for (const auto& [id, offset, image] : entries) {
    const std::uint64_t bits = offset | kBundleAlignment;
    const std::uint64_t start = alignUp(end, bits & (~bits + 1));
    table += littleEndian(start) + littleEndian(image.size()) + littleEndian(id.size()) + id;
    gaps.push_back(start - end);
    end = start + image.size();
  }
  emit(regionOf(table));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    emit(regionOf(std::string(gaps[i], '\0')));
    emit(entries[i].image);
  }
  return end;
}

}  // namespace

std::vector<Description> imagesOfBundles(const Region& code, Images how, Job& job) {
  const std::vector<Bundle> bundles = bundlesIn(code, job.budget);
  // Too much is refused before any is decoded.
  for (const Bundle& bundle : bundles) job.budget.spend(how == Images::Decoded ? bundle.size : 0);
  std::vector<std::vector<Description>> groups(bundles.size());
  job.decodeEach(
      bundles.size(), [&](std::size_t i) { return bundles[i].size; },
      [&](std::size_t i, unsigned /*worker*/) {
        groups[i] = imagesOfBundle(bundles[i], how, job);
        for (Description& image : groups[i]) image.group = i;
      });
  std::vector<Description> images;
  for (std::vector<Description>& group : groups) {
    std::ranges::move(group, std::back_inserter(images));
  }
  return images;
}

std::optional<Description> describeBundle(const Region& code, Job& job) {
  const std::string start = code.start(kBundleMagic.size());
  if (start != kBundleMagic && !start.starts_with(kCompressedMagic)) return std::nullopt;
  Description bundle{.format = "offload-bundle",
                     .images = imagesOfBundles(code, Images::Decoded, job)};
  const Target hip = targetFor("hip", "");
  if (std::ranges::any_of(bundle.images, [&](auto& image) { return hip.fits(image.target); })) {
    bundle.target = hip;
  }
  return bundle;
}

void copyBundles(const Region& code, const std::vector<bool>& isKept, const Emit& emit, Job& job) {
  const std::vector<Bundle> bundles = bundlesIn(code, job.budget);
  if (!std::ranges::all_of(bundles, &Bundle::isReadable)) {
    poppack::detail::fail(ErrorCode::Unsupported, "it has a bundle that is not compressed by zstd");
  }
  std::size_t next = 0;
  std::uint64_t lastSize = 0;
  for (const Bundle& bundle : bundles) {
    std::vector<BundleEntry> kept;
    for (const BundleEntry& entry : bundle.table(job.budget).entries) {
      if (entry.image.size() == 0 || isKept.at(next++)) kept.push_back(entry);
    }
    if (std::ranges::all_of(kept, [](auto& entry) { return entry.image.size() == 0; })) continue;
    emit(regionOf(std::string(alignUp(lastSize, kBundleAlignment) - lastSize, '\0')));
    lastSize = emitBundle(kept, emit);
  }
}

}  // namespace poppack::code::detail
