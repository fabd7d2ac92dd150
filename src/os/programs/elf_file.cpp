#include "os/programs/elf_file.hpp"

#include <algorithm>

namespace poppack::os {
namespace {

using detail::Fields;
using detail::require;

constexpr std::uint64_t kSymbolTable = 2;
constexpr std::uint64_t kNotes = 7;
constexpr std::uint64_t kNoteHeaderSize = 12;
constexpr std::uint64_t kDynamicSymbolTable = 11;
constexpr std::uint64_t kLoadedSegment = 1;
// In the header, says that the true number is in the first section's header.
constexpr std::uint64_t kInFirstSection = 0xffff;

}  // namespace

ElfFile::ElfFile(const detail::Region& file) : file_(file) {
  const std::string bytes = file.start(64);
  require(bytes.size() >= 52, "truncated: the code ends inside its ELF header");
  require((bytes[4] == 1 || bytes[4] == 2) && (bytes[5] == 1 || bytes[5] == 2),
          "the ELF header has an unknown class or byte order");
  header_.is64Bit = bytes[4] == 2;
  header_.isBigEndian = bytes[5] == 2;
  const Fields all = fields(bytes);
  const std::size_t flagsAt = 24 + 3 * word();
  header_.osAbi = static_cast<unsigned char>(bytes[7]);
  header_.abiVersion = static_cast<unsigned char>(bytes[8]);
  header_.machine = all.number(18, 2);
  header_.flags = all.number(flagsAt, 4);
  checkSegments(all.number(24 + word(), word()), all.number(flagsAt + 8, 2));

  const std::uint64_t tableAt = all.number(24 + 2 * word(), word());
  if (tableAt == 0) return;
  const SectionHeader first = readSections(tableAt, 1).front();
  const std::uint64_t count = all.number(flagsAt + 12, 2);
  sections_ = readSections(tableAt, count != 0 ? count : first.size);
  const std::uint64_t names = all.number(flagsAt + 14, 2);
  if (names != 0) sectionNames_ = contentAt(names == kInFirstSection ? first.link : names);
}

void ElfFile::checkSegments(std::uint64_t offset, std::uint64_t count) const {
  if (count == 0) return;
  const std::size_t size = header_.is64Bit ? 56 : 32;
  const std::string table = file_.text(offset, count * size, "the table of ELF segments");
  for (std::size_t at = 0; at < table.size(); at += size) {
    const Fields one = fields(table).part(at, size);
    const std::uint64_t stored = one.number(4 * word(), word());
    if (one.number(0, 4) != kLoadedSegment || stored == 0) continue;
    file_.require(one.number(word(), word()), stored, "an ELF segment");
  }
}

std::vector<ElfFile::SectionHeader> ElfFile::readSections(std::uint64_t offset,
                                                          std::uint64_t count) const {
  const std::size_t size = 16 + 6 * word();
  const std::string table =
      file_.text(offset, std::min(count, file_.size()) * size, "the table of ELF sections");
  std::vector<SectionHeader> sections;
  for (std::size_t at = 0; at < table.size(); at += size) {
    const Fields one = fields(table).part(at, size);
    sections.push_back({one.number(0, 4), one.number(4, 4), one.number(8 + word(), word()),
                        one.number(8 + 2 * word(), word()), one.number(8 + 3 * word(), word()),
                        one.number(8 + 4 * word(), 4), one.number(12 + 4 * word(), 4)});
  }
  return sections;
}

const ElfFile::SectionHeader* ElfFile::sectionCalled(std::string_view name) const {
  const std::string ended = std::string(name) + '\0';
  const auto found = std::ranges::find_if(sections_, [&](const SectionHeader& one) {
    return one.name < sectionNames_.size() &&
           std::string_view(sectionNames_).substr(one.name).starts_with(ended);
  });
  return found == sections_.end() ? nullptr : &*found;
}

std::string ElfFile::contentAt(std::uint64_t number) const {
  require(number < sections_.size(), "the code refers to an ELF section that it lacks");
  return file_.text(sections_[number].offset, sections_[number].size, "an ELF section");
}

std::string_view ElfFile::nameOf(const SectionHeader& section) const noexcept {
  return section.name < sectionNames_.size() ? sectionNames_.c_str() + section.name : "";
}

detail::Region ElfFile::bytesOf(const SectionHeader& section) const {
  return file_.slice(section.offset, section.size, "an ELF section");
}

std::string ElfFile::contentOf(std::string_view name) const {
  const SectionHeader* section = sectionCalled(name);
  return section == nullptr ? "" : contentAt(section - sections_.data());
}

// Found through the sections, as patchelf, which made NVIDIA's wheels, overwrites the segment.
std::string ElfFile::buildId() const {
  constexpr std::uint64_t kBuildIdNote = 3;
  for (const SectionHeader& section : sections_) {
    if (section.type != kNotes || section.size < kNoteHeaderSize) continue;
    const std::string note = file_.text(section.offset, kNoteHeaderSize, "an ELF note");
    const std::uint64_t start = kNoteHeaderSize + detail::alignUp(fields(note).number(0, 4), 4);
    const std::uint64_t size = fields(note).number(4, 4);
    if (fields(note).number(8, 4) != kBuildIdNote || start + size > section.size) continue;
    return file_.text(section.offset + start, size, "the build id");
  }
  return {};
}

void ElfFile::forEachNote(std::uint64_t type,
                          const std::function<void(const detail::Region&)>& visit) const {
  for (const SectionHeader& section : sections_) {
    if (section.type != kNotes) continue;
    for (std::uint64_t at = 0; at + kNoteHeaderSize <= section.size;) {
      const std::string note = bytesOf(section).text(at, kNoteHeaderSize, "an ELF note");
      const std::uint64_t size = fields(note).number(4, 4);
      at += kNoteHeaderSize + detail::alignUp(fields(note).number(0, 4), 4);
      if (at + size > section.size) break;
      if (fields(note).number(8, 4) == type) visit(bytesOf(section).slice(at, size));
      at += detail::alignUp(size, 4);
    }
  }
}

void ElfFile::forEachSymbol(const std::function<void(const Symbol&)>& visit) const {
  auto table = std::ranges::find(sections_, kDynamicSymbolTable, &SectionHeader::type);
  if (table == sections_.end())
    table = std::ranges::find(sections_, kSymbolTable, &SectionHeader::type);
  if (table == sections_.end()) return;
  const std::string symbols = contentAt(table - sections_.begin());
  const std::string names = contentAt(table->link);
  const std::size_t size = header_.is64Bit ? 24 : 16;
  const std::size_t infoAt = header_.is64Bit ? 4 : 12;
  for (std::size_t at = 0; at + size <= symbols.size(); at += size) {
    const Fields one = fields(symbols).part(at, size);
    const std::uint64_t section = one.number(infoAt + 2, 2);
    if (section == 0) continue;
    const std::string_view name = fields(names).text(one.number(0, 4));
    const auto info = static_cast<unsigned>(one.number(infoAt, 1));
    visit({name, info & 0xf, static_cast<unsigned>(one.number(infoAt + 1, 1)), info >> 4 == 0,
           at / size, section, one.number(word(), word()), one.number(2 * word(), word())});
  }
}

}  // namespace poppack::os
