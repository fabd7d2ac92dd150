// What an ELF file holds: a CPU's code, a cubin, or an AMD code object.

#include <array>
#include <bit>

#include "code/formats/formats.hpp"
#include "os/programs/elf_file.hpp"
#include "support/bytes.hpp"

namespace poppack::code::detail {
namespace {

using os::ElfFile;

constexpr std::uint64_t kCudaMachine = 190;
constexpr std::uint64_t kAmdGpuMachine = 224;
constexpr unsigned kFunction = 2;

std::vector<std::string> symbolsThat(const ElfFile& elf, Budget& budget, const auto& isWanted) {
  std::vector<std::string> names;
  elf.forEachSymbol([&](const ElfFile::Symbol& symbol) {
    budget.spend(symbol.name.size());
    if (isWanted(symbol)) names.push_back(budget.keep(symbol.name));
  });
  return names;
}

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

Description describeCpuCode(const ElfFile& elf, Budget& budget) {
  constexpr unsigned kIndirectFunction = 10;
  Description code{"elf"};
  if (const std::string arch = cpuArchOf(elf); !arch.empty())
    code.target = targetFor("native", arch);
  code.entryPoints = symbolsThat(elf, budget, [](const ElfFile::Symbol& symbol) {
    const unsigned visibility = symbol.other & 3;
    const bool isExported = !symbol.isLocal && (visibility == 0 || visibility == 3);
    return isExported && (symbol.type == kFunction || symbol.type == kIndirectFunction);
  });
  if (elf.hasSection(".nv_fatbin")) code.images.push_back({"fatbin", targetFor("cuda", "")});
  if (elf.hasSection(".hip_fatbin"))
    code.images.push_back({"offload-bundle", targetFor("hip", "")});
  return code;
}

// Since CUDA 13, an attribute says that code is for one architecture alone, and no flag does.
bool hasAcceleratorAttribute(const ElfFile& elf) {
  constexpr std::uint64_t kSizedValue = 4;
  constexpr std::uint64_t kAcceleratorTarget = 9;
  const std::string attributes = elf.contentOf(".nv.compat");
  const Fields fields{attributes};
  for (std::uint64_t at = 0; at + 4 <= attributes.size(); at += 4) {
    if (fields.number(at + 1, 1) == kAcceleratorTarget) return fields.number(at + 2, 1) != 0;
    if (fields.number(at, 1) == kSizedValue) at += fields.number(at + 2, 2);
  }
  return false;
}

Description describeCubin(const ElfFile& elf, Budget& budget) {
  constexpr unsigned kKernel = 0x10;
  const std::uint64_t flags = elf.header().flags;
  const bool hasOldFlags = elf.header().abiVersion < 8;
  std::string arch = "sm_" + std::to_string((hasOldFlags ? flags : flags >> 8) & 0xff);
  if ((flags & (hasOldFlags ? 0x800 : 0x8)) != 0 || hasAcceleratorAttribute(elf)) {
    arch += 'a';
  } else if (elf.contentOf(".note.nv.tkinfo").find("-arch " + arch + 'f') != std::string::npos) {
    arch += 'f';  // Only the assembler's recorded command line shows this.
  }
  return {"cubin", targetFor("cuda", arch), "",
          symbolsThat(elf, budget, [](const ElfFile::Symbol& symbol) {
            return symbol.type == kFunction && (symbol.other & kKernel) != 0;
          })};
}

std::string amdArchOf(const ElfFile::Header& header) {
  // By EF_AMDGPU_MACH, from 0x20 on.
  constexpr std::array<std::string_view, 64> kProcessors{
      "600",        "601",          "700",          "701",        "702",  "703",  "704",
      "",           "801",          "802",          "803",        "810",  "900",  "902",
      "904",        "906",          "908",          "909",        "90c",  "1010", "1011",
      "1012",       "1030",         "1031",         "1032",       "1033", "602",  "705",
      "805",        "1035",         "1034",         "90a",        "940",  "1100", "1013",
      "1150",       "1103",         "1036",         "1101",       "1102", "1200", "1250",
      "1151",       "941",          "942",          "",           "1201", "950",  "",
      "9-generic",  "10-1-generic", "10-3-generic", "11-generic", "1152", "",     "",
      "1153",       "12-generic",   "1251",         "",           "",     "",     "",
      "9-4-generic"};
  constexpr unsigned kHsaAbi = 64;
  const std::uint64_t place = (header.flags & 0xff) - 0x20;
  if (place >= kProcessors.size() || kProcessors[place].empty()) return {};
  std::string arch = "gfx" + std::string(kProcessors[place]);
  // Code objects before version 4 cannot say that they run with either setting.
  const bool hasTwoBitFlags = header.osAbi == kHsaAbi && header.abiVersion >= 2;
  const auto addFlag = [&](const std::string& name, unsigned twoBitsAt, unsigned oneBitAt) {
    const std::uint64_t setting =
        hasTwoBitFlags ? header.flags >> twoBitsAt & 3 : (header.flags >> oneBitAt & 1) * 3;
    if (setting >= 2) arch += ':' + name + (setting == 3 ? '+' : '-');
  };
  addFlag("sramecc", 10, 9);
  addFlag("xnack", 8, 8);
  return arch;
}

Description describeAmdCode(const ElfFile& elf, Budget& budget) {
  constexpr std::string_view kDescriptorSuffix = ".kd";
  Description code{"hsaco", targetFor("hip", amdArchOf(elf.header()))};
  code.entryPoints = symbolsThat(elf, budget, [&](const ElfFile::Symbol& one) {
    return one.name.ends_with(kDescriptorSuffix);
  });
  for (std::string& name : code.entryPoints) name.resize(name.size() - kDescriptorSuffix.size());
  return code;
}

}  // namespace

std::optional<Description> describeElf(const Region& code, Budget& budget) {
  if (code.start(4) != "\177ELF") return std::nullopt;
  const ElfFile elf(code);
  if (elf.header().machine == kCudaMachine) return describeCubin(elf, budget);
  if (elf.header().machine == kAmdGpuMachine) return describeAmdCode(elf, budget);
  return describeCpuCode(elf, budget);
}

}  // namespace poppack::code::detail
