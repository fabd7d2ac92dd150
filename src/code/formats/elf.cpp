// What an ELF file holds: a GPU's code, or a CPU's with perhaps device code inside.

#include <algorithm>
#include <bit>
#include <map>

#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

using os::ElfFile;

constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::uint64_t kCudaMachine = 190;
constexpr std::uint64_t kAmdGpuMachine = 224;

// Compilers state the level only if they are asked to, as by GCC's -mneeded.
std::string x86ArchOf(const ElfFile& elf) {
  constexpr std::uint64_t kLevelsNeeded = 0xc0008002;
  const std::string notes = elf.contentOf(".note.gnu.property");
  const Fields fields{notes};
  std::uint64_t levels = 0;
  // Each note has a header of 16 bytes, and then its properties.
  for (std::uint64_t at = 0; at + 16 <= notes.size();) {
    const std::uint64_t end = at + 16 + fields.number(at + 4, 4);
    for (at += 16; at < end; at += 8 + poppack::detail::alignUp(fields.number(at + 4, 4), 8)) {
      if (fields.number(at, 4) == kLevelsNeeded) levels |= fields.number(at + 8, 4) & 0xf;
    }
  }
  return levels < 2 ? "x86_64" : "x86-64-v" + std::to_string(std::bit_width(levels));
}

std::string cpuArchOf(const ElfFile& elf) {
  const ElfFile::Header& header = elf.header();
  switch (header.machine) {
    case 3: return "i386";
    case 21: return header.isBigEndian ? "ppc64" : "ppc64le";
    case 22: return header.is64Bit ? "s390x" : "s390";
    case 40: return "arm";
    case 62: return header.is64Bit ? x86ArchOf(elf) : "x32";
    case 183: return header.isBigEndian ? "aarch64_be" : "aarch64";
    case 243: return header.is64Bit ? "riscv64" : "riscv32";
    case 258: return header.is64Bit ? "loongarch64" : "loongarch32";
    default: return {};
  }
}

Description describeCpuCode(const ElfFile& elf, Job& job) {
  constexpr unsigned kFunction = 2;
  constexpr unsigned kIndirectFunction = 10;
  const std::string arch = cpuArchOf(elf);
  Description code{"elf", targetFor("native", arch)};
  // It may not even be a CPU, so it gets no "api".
  if (arch.empty()) {
    code.target = {{{"arch", std::string(kUnlistedCpu) + std::to_string(elf.header().machine)}}};
  }
  if (job.measures()) return code;
  elf.forEachSymbol([&](const ElfFile::Symbol& symbol) {
    job.budget.spend(symbol.name.size());
    const unsigned visibility = symbol.other & 3;
    const bool isExported = !symbol.isLocal && (visibility == 0 || visibility == 3);
    if (isExported && (symbol.type == kFunction || symbol.type == kIndirectFunction)) {
      code.entryPoints.push_back(job.budget.keep(symbol.name));
    }
  });
  return code;
}

Description describeOwnCode(const ElfFile& elf, Job& job) {
  if (elf.header().machine == kCudaMachine) return describeCubin(elf, job);
  if (elf.header().machine == kAmdGpuMachine) return describeAmdCode(elf, job);
  return describeCpuCode(elf, job);
}

// A library has thousands of images, but few kinds.
std::vector<Description> oneOfEachKind(const std::vector<Description>& images) {
  std::vector<Description> kinds;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const Description& image : images) {
    const auto [place, isNew] =
        places.emplace(std::pair(image.format, archOf(image)), kinds.size());
    if (isNew) kinds.push_back({image.format, image.target});
    kinds[place->second].size += image.size;
    kinds[place->second].storedSize += image.storedSize;
  }
  return kinds;
}

Description describeDeviceSection(const ElfFile& elf, const ElfFile::SectionHeader& section,
                                  bool isCuda, Job& job) {
  Description code{.format = isCuda ? "fatbin" : "offload-bundle",
                   .target = targetFor(isCuda ? "cuda" : "hip", ""),
                   .name = std::string(elf.nameOf(section)),
                   .size = section.size,
                   .storedSize = section.size};
  const auto images = [&](Images how) {
    return (isCuda ? imagesOfFatbins : imagesOfBundles)(elf.bytesOf(section), how, job);
  };
  if (job.measures()) {
    code.images = poppack::detail::withContext(code.name, [&] { return images(Images::Decoded); });
  } else {
    // The CPU's code is sound even if this cannot be read.
    poppack::detail::tolerating(
        [&] { code.images = oneOfEachKind(images(Images::Listed)); },
        [](const Error& error) {
          if (error.code() != ErrorCode::Corrupt && error.code() != ErrorCode::LimitExceeded) {
            throw error;
          }
        });
  }
  return code;
}

void addCpuSections(const ElfFile& elf, Description& code, Job& job) {
  std::vector<const ElfFile::SectionHeader*> ofDevices;
  for (const ElfFile::SectionHeader& section : elf.sections()) {
    if (!section.isStored()) continue;
    const std::string_view name = elf.nameOf(section);
    job.budget.spend(name.size());
    if (name == ".nv_fatbin" || name == "__nv_relfatbin" || name == ".hip_fatbin") {
      job.budget.keep(name, kDescriptionCost);
      ofDevices.push_back(&section);
    } else if (job.measures() && section.size != 0) {
      const std::string kind(name.substr(0, name.find('.', 1)));
      if (!code.sections.contains(kind)) job.budget.keep(kind, 128);
      code.sections[kind] += section.size;
    }
  }
  // Last, since they may use up the budget.
  for (const ElfFile::SectionHeader* section : ofDevices) {
    const bool isCuda = elf.nameOf(*section) != ".hip_fatbin";
    code.images.push_back(describeDeviceSection(elf, *section, isCuda, job));
  }
}

}  // namespace

std::optional<Description> describeElfImage(const Region& code, Job& job) {
  if (code.start(kElfMagic.size()) != kElfMagic) return std::nullopt;
  return describeOwnCode(ElfFile(code), job);
}

std::optional<Description> describeElf(const Region& code, Job& job) {
  if (code.start(kElfMagic.size()) != kElfMagic) return std::nullopt;
  const ElfFile elf(code);
  const bool isForGpu =
      elf.header().machine == kCudaMachine || elf.header().machine == kAmdGpuMachine;
  // Digests take a short read for each kernel.
  if (isForGpu && job.withDigests) return describeElfImage(job.budget.loaded(code), job);
  Description found = describeOwnCode(elf, job);
  if (!isForGpu && job.depth != Depth::Outline) addCpuSections(elf, found, job);
  return found;
}

}  // namespace poppack::code::detail
