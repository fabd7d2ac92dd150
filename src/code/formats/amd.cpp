// AMD's code objects, as in LLVM's User Guide for the AMDGPU Backend.

#include <algorithm>
#include <array>
#include <unordered_map>

#include "code/common/message_pack.hpp"
#include "code/formats/formats.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::string_view kDescriptorSuffix = ".kd";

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

using KernelsByName = std::unordered_map<std::string_view, Kernel*>;

// Calls `takeValue` for each member of the metadata that is called `wanted`.
void readAmdMetadata(const os::ElfFile& elf, std::string_view wanted, const auto& takeValue) {
  constexpr std::uint64_t kMetadataNote = 32;
  elf.forEachNote(kMetadataNote, [&](const Region& note) {
    const std::string bytes = note.start(note.size());
    MessagePack in(bytes);
    in.takeMap([&](std::string_view key) { key == wanted ? takeValue(in) : in.skip(); });
  });
}

// The metadata names a later processor. It is not believed about one whose number we would know.
std::string unlistedAmdArchOf(const os::ElfFile& elf) {
  std::string arch;
  readAmdMetadata(elf, "amdhsa.target", [&](MessagePack& in) { arch = amdArchIn(in.takeText()); });
  if (!arch.empty() && std::ranges::count(kProcessors, arch.substr(3, arch.find(':') - 3)) == 0) {
    return arch;
  }
  return std::string(kUnlistedAmdGpu) + std::to_string(elf.header().flags & 0xff);
}

std::string amdArchOf(const os::ElfFile& elf) {
  constexpr unsigned kHsaAbi = 64;
  const os::ElfFile::Header& header = elf.header();
  const std::uint64_t place = (header.flags & 0xff) - 0x20;
  if (place >= kProcessors.size() || kProcessors[place].empty()) return unlistedAmdArchOf(elf);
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

void measureAmdFunctions(const os::ElfFile& elf, const KernelsByName& kernels, const Job& job) {
  elf.forEachSymbol([&](const os::ElfFile::Symbol& symbol) {
    const auto kernel = kernels.find(symbol.name);
    if (kernel == kernels.end() || symbol.section >= elf.sections().size()) return;
    const os::ElfFile::SectionHeader& text = elf.sections()[symbol.section];
    const Region bytes =
        elf.bytesOf(text).slice(symbol.value - text.address, symbol.size, "a kernel");
    kernel->second->size += bytes.size();
    job.digest(*kernel->second, bytes);
  });
}

void takeAmdResources(MessagePack& in, const KernelsByName& kernels) {
  std::string_view symbol;
  std::optional<std::uint64_t> registers;
  std::optional<std::uint64_t> sharedMemory;
  in.takeMap([&](std::string_view key) {
    if (key == ".symbol") {
      symbol = in.takeText();
    } else if (key == ".vgpr_count") {
      registers = in.takeNumber();
    } else if (key == ".group_segment_fixed_size") {
      sharedMemory = in.takeNumber();
    } else {
      in.skip();
    }
  });
  if (symbol.ends_with(kDescriptorSuffix)) symbol.remove_suffix(kDescriptorSuffix.size());
  if (const auto kernel = kernels.find(symbol); kernel != kernels.end()) {
    kernel->second->registers = registers;
    kernel->second->sharedMemory = sharedMemory;
  }
}

}  // namespace

std::string amdArchIn(std::string_view triple) {
  constexpr std::size_t kLongestArch = 48;
  const std::size_t at = triple.find("-gfx");
  if (at == std::string_view::npos) return {};
  const std::string_view arch = triple.substr(at + 1);
  const bool isPlain = std::ranges::all_of(arch, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == ':' || c == '+' || c == '-';
  });
  return isPlain && arch.size() <= kLongestArch ? std::string(arch) : "";
}

Description describeAmdCode(const os::ElfFile& elf, Job& job) {
  constexpr std::uint64_t kDescriptorSize = 64;
  Description code{"hsaco", targetFor("hip", amdArchOf(elf))};
  elf.forEachSymbol([&](const os::ElfFile::Symbol& symbol) {
    job.budget.spend(symbol.name.size());
    if (!symbol.name.ends_with(kDescriptorSuffix)) return;
    const std::size_t length = symbol.name.size() - kDescriptorSuffix.size();
    job.addKernel(code, symbol.name.substr(0, length)).size = kDescriptorSize;
  });
  if (!job.measures()) return code;
  KernelsByName kernels;
  for (Kernel& kernel : code.kernels) kernels.emplace(kernel.name, &kernel);
  measureAmdFunctions(elf, kernels, job);
  readAmdMetadata(elf, "amdhsa.kernels",
                  [&](MessagePack& in) { in.takeList([&] { takeAmdResources(in, kernels); }); });
  return code;
}

}  // namespace poppack::code::detail
