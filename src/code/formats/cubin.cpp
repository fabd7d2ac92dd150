// NVIDIA does not document this layout. The tests hold it to nvcc's output and to cuobjdump.

#include <unordered_map>

#include "code/formats/formats.hpp"

namespace poppack::code::detail {
namespace {

// Visits each attribute in such a section as .nv.info, with its value.
void forEachAttribute(const std::string& attributes, const auto& visit) {
  constexpr std::uint64_t kSizedValue = 4;
  const Fields fields{attributes};
  for (std::uint64_t at = 0; at + 4 <= attributes.size(); at += 4) {
    const std::uint64_t name = fields.number(at + 1, 1);
    if (fields.number(at, 1) != kSizedValue) {
      visit(name, fields.part(at + 2, 2));
      continue;
    }
    const std::uint64_t size = fields.number(at + 2, 2);
    visit(name, Fields{fields.bytes.substr(at + 4, size)});
    at += size;
  }
}

// Since CUDA 13, an attribute says that code is for one architecture alone, and no flag does.
bool hasAcceleratorAttribute(const os::ElfFile& elf) {
  constexpr std::uint64_t kAcceleratorTarget = 9;
  bool isSet = false;
  forEachAttribute(elf.contentOf(".nv.compat"), [&](std::uint64_t name, const Fields& value) {
    if (name == kAcceleratorTarget) isSet = value.number(0, 1) != 0;
  });
  return isSet;
}

std::string cubinArchOf(const os::ElfFile& elf) {
  const std::uint64_t flags = elf.header().flags;
  const bool hasOldFlags = elf.header().abiVersion < 8;
  std::string arch = "sm_" + std::to_string((hasOldFlags ? flags : flags >> 8) & 0xff);
  if ((flags & (hasOldFlags ? 0x800 : 0x8)) != 0 || hasAcceleratorAttribute(elf)) {
    arch += 'a';
  } else if (elf.contentOf(".note.nv.tkinfo").find("-arch " + arch + 'f') != std::string::npos) {
    arch += 'f';  // Only the assembler's recorded command line shows this.
  }
  return arch;
}

void addKernelSection(Kernel& kernel, std::string_view kind, const os::ElfFile& elf,
                      const os::ElfFile::SectionHeader& section, const Job& job) {
  if (kind == ".nv.shared") kernel.sharedMemory = section.size;
  // Before linking, these have types of their own.
  if (!section.isStored() || kind.ends_with(".shared") || kind.ends_with(".local")) return;
  const Region bytes = elf.bytesOf(section);
  kernel.size += bytes.size();
  if (kind == ".text" || kind.starts_with(".nv.constant")) job.digest(kernel, bytes);
  if (kind == ".text") kernel.registers = section.info >> 24;  // Only in older cubins.
}

// A kernel's sections have such names as .text.NAME and .nv.merc.rela.text.NAME.
void measureKernelSections(const os::ElfFile& elf, std::vector<Kernel>& kernels, Job& job) {
  constexpr std::size_t kLongestKind = 48;
  std::unordered_map<std::string_view, Kernel*> byName;
  for (Kernel& kernel : kernels) {
    kernel.sharedMemory = 0;
    byName.emplace(kernel.name, &kernel);
  }
  for (const os::ElfFile::SectionHeader& section : elf.sections()) {
    if (section.info == 0) continue;  // It belongs to no function.
    const std::string_view name = elf.nameOf(section);
    const std::string_view start = name.substr(0, kLongestKind);
    for (std::size_t dot = 0; (dot = start.find('.', dot + 1)) != std::string_view::npos;) {
      job.budget.spend(name.size());
      const auto owner = byName.find(name.substr(dot + 1));
      if (owner == byName.end()) continue;
      addKernelSection(*owner->second, name.substr(0, dot), elf, section, job);
      break;
    }
    job.budget.spend(name.size());
  }
}

}  // namespace

Description describeCubin(const os::ElfFile& elf, Job& job) {
  constexpr unsigned kFunctionSymbol = 2;
  constexpr unsigned kKernelSymbol = 0x10;
  constexpr std::uint64_t kRegisterCount = 0x2f;
  Description code{"cubin", targetFor("cuda", cubinArchOf(elf))};
  std::unordered_map<std::uint64_t, std::size_t> placeOfSymbol;
  elf.forEachSymbol([&](const os::ElfFile::Symbol& symbol) {
    job.budget.spend(symbol.name.size());
    if (symbol.type != kFunctionSymbol || (symbol.other & kKernelSymbol) == 0) return;
    placeOfSymbol[symbol.number] = code.kernels.size();
    job.addKernel(code, symbol.name);
  });
  if (!job.measures()) return code;
  measureKernelSections(elf, code.kernels, job);
  forEachAttribute(elf.contentOf(".nv.info"), [&](std::uint64_t name, const Fields& value) {
    if (name != kRegisterCount) return;
    const auto place = placeOfSymbol.find(value.number(0, 4));
    if (place != placeOfSymbol.end()) code.kernels[place->second].registers = value.number(4, 4);
  });
  return code;
}

}  // namespace poppack::code::detail
