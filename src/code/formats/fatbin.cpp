// NVIDIA does not document this layout. The tests hold it to nvcc's output and to cuobjdump.

#include <charconv>
#include <map>

#include "code/common/decompress.hpp"
#include "code/formats/formats.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::string_view kFatbinMagic = "\x50\xED\x55\xBA";
constexpr std::uint64_t kFatbinHeaderSize = 16;
constexpr std::uint64_t kImageHeaderSize = 64;
constexpr std::uint64_t kPtxImage = 1;
constexpr std::uint64_t kCubinImage = 2;
constexpr std::uint64_t kLtoImage = 8;
constexpr std::uint64_t kLz4Flag = 1 << 13;
constexpr std::uint64_t kZstdFlag = 1 << 15;
constexpr std::uint64_t kOneArchFlag = 1 << 20;
constexpr std::uint64_t kFamilyFlag = 1 << 21;

struct FatbinEntry {
  Description listed;
  Region fatbinHeader;
  Region withHeader;
  Region image;
  std::optional<Compressor> compressor{};
  bool isReadable = false;
};

Description listedImage(const Fields& header) {
  const std::uint64_t flags = header.number(40, 8);
  std::string arch = std::to_string(header.number(28, 4));
  if ((flags & (kOneArchFlag | kFamilyFlag)) != 0) arch += (flags & kOneArchFlag) != 0 ? 'a' : 'f';
  switch (header.number(0, 2)) {
    case kPtxImage: return {"ptx", targetFor("cuda", "compute_" + arch)};
    case kCubinImage: return {"cubin", targetFor("cuda", "sm_" + arch)};
    case kLtoImage: return {"lto-ir", targetFor("cuda", "lto_" + arch)};
    default: return {"unknown"};
  }
}

FatbinEntry fatbinEntryAt(const Region& fatbinHeader, const Region& images, std::uint64_t at) {
  const std::string bytes = images.text(at, kImageHeaderSize, "the header of an image");
  const Fields header{bytes};
  const std::uint64_t headerSize = header.number(4, 4);
  require(headerSize >= kImageHeaderSize, "the header of an image is too short");
  const Region image = images.slice(at + headerSize, header.number(8, 8), "an image");
  FatbinEntry entry{listedImage(header), fatbinHeader, images.slice(at, headerSize + image.size()),
                    image};
  entry.listed.size = image.size();
  entry.listed.storedSize = entry.withHeader.size();
  if (entry.listed.format == "unknown") return entry;
  const bool isObfuscated = header.number(48, 8) != 0;
  entry.isReadable = entry.listed.format != "lto-ir" && !isObfuscated;
  if (const std::uint64_t flags = header.number(40, 8); (flags & (kLz4Flag | kZstdFlag)) != 0) {
    entry.compressor = (flags & kZstdFlag) != 0 ? Compressor::Zstd : Compressor::Lz4;
    entry.image = image.slice(0, header.number(16, 4), "a compressed image");
    entry.listed.size = header.number(56, 8);
  }
  return entry;
}

// A linker puts the fatbins of all its objects in a row, with padding.
std::vector<FatbinEntry> fatbinEntriesOf(const Region& code, Budget& budget) {
  std::vector<FatbinEntry> entries;
  for (std::uint64_t at = 0, group = 0; (at = findMark(code, at, {kFatbinMagic})) < code.size();
       ++group) {
    const std::string start = code.text(at, kFatbinHeaderSize, "the fatbin's header");
    const Region header = code.slice(at, Fields{start}.number(6, 2), "the fatbin's header");
    require(header.size() >= kFatbinHeaderSize, "the fatbin's header is too short");
    const Region images = code.slice(at + header.size(), Fields{start}.number(8, 8), "the fatbin");
    for (std::uint64_t next = 0; next < images.size(); next += entries.back().withHeader.size()) {
      budget.keep({}, kDescriptionCost);
      entries.push_back(fatbinEntryAt(header, images, next));
      entries.back().listed.group = group;
    }
    at += header.size() + images.size();
  }
  return entries;
}

// A driver chooses by the table, but the code may need more than that says.
bool needsMoreThanListed(const Description& code, const Description& listed) {
  const auto numberOf = [](const std::string& arch) {
    unsigned number = 0;
    std::from_chars(arch.data() + (arch.find('_') + 1), arch.data() + arch.size(), number);
    return number;
  };
  const std::string own = archOf(code);
  const std::string stated = archOf(listed);
  if (numberOf(own) != numberOf(stated)) return numberOf(own) > numberOf(stated);
  return own.ends_with('a') || (code.format == "ptx" && own == stated + 'f');
}

std::optional<Description> describeContent(const FatbinEntry& entry, Buffer& room, Job& job) {
  const bool isPtx = entry.listed.format == "ptx";
  if (!entry.compressor) {
    return isPtx ? describePtx(entry.image, job)
                 : describeElfImage(job.budget.loaded(entry.image), job);
  }
  const Bytes bytes =
      decompress(entry.image, *entry.compressor, entry.listed.size, room, job.budget);
  return isPtx ? describePtxText(reinterpret_cast<const char*>(bytes.data()), job)
               : describeElfImage(job.budget.metered(View(bytes, nullptr)), job);
}

void decodeFatbinImage(FatbinEntry& entry, Buffer& room, Job& job) {
  Description& listed = entry.listed;
  std::optional<Description> code = describeContent(entry, room, job);
  if (!code || code->format != listed.format) {
    listed.format = "unknown";
    return;
  }
  if (needsMoreThanListed(*code, listed)) listed.target = code->target;
  listed.version = code->version;
  listed.kernels = std::move(code->kernels);
}

}  // namespace

std::vector<Description> imagesOfFatbins(const Region& code, Images how, Job& job) {
  std::vector<FatbinEntry> entries = fatbinEntriesOf(code, job.budget);
  if (how == Images::Decoded) {
    // All is charged first, so that too much is refused before any is decoded.
    for (const FatbinEntry& entry : entries) job.budget.spend(entry.listed.size);
    std::vector<Buffer> rooms(job.threads);
    job.decodeEach(
        entries.size(), [&](std::size_t i) { return entries[i].listed.size; },
        [&](std::size_t i, unsigned worker) {
          if (!entries[i].isReadable) return;
          poppack::detail::withContext([&] { return fmt::format("image {}", i + 1); },
                                       [&] { decodeFatbinImage(entries[i], rooms[worker], job); });
        });
  }
  std::vector<Description> images;
  images.reserve(entries.size());
  for (FatbinEntry& entry : entries) images.push_back(std::move(entry.listed));
  return images;
}

std::optional<Description> describeFatbin(const Region& code, Job& job) {
  if (code.start(kFatbinMagic.size()) != kFatbinMagic) return std::nullopt;
  return Description{.format = "fatbin",
                     .target = targetFor("cuda", ""),
                     .images = imagesOfFatbins(code, Images::Decoded, job)};
}

void copyFatbins(const Region& code, const std::vector<bool>& isKept, const Emit& emit, Job& job) {
  std::map<std::uint64_t, std::vector<const FatbinEntry*>> groups;
  const std::vector<FatbinEntry> entries = fatbinEntriesOf(code, job.budget);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (isKept.at(i)) groups[entries[i].listed.group].push_back(&entries[i]);
  }
  for (const auto& [group, kept] : groups) {
    std::uint64_t size = 0;
    for (const FatbinEntry* entry : kept) size += entry->withHeader.size();
    const Region& header = kept.front()->fatbinHeader;
    emit(regionOf(header.start(header.size()).replace(8, 8, littleEndian(size))));
    for (const FatbinEntry* entry : kept) emit(entry->withHeader);
  }
}

}  // namespace poppack::code::detail
