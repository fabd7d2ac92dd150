#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/code_fields.hpp"
#include "support/export.hpp"
#include "support/region.hpp"

namespace poppack::os {

/// The tables of an ELF file of either class and byte order.
class POPPACK_SUPPORT ElfFile {
 public:
  struct Header {
    unsigned osAbi = 0;
    unsigned abiVersion = 0;
    std::uint64_t machine = 0;
    std::uint64_t flags = 0;
    bool is64Bit = false;
    bool isBigEndian = false;
  };
  struct Symbol {
    std::string_view name;
    unsigned type = 0;
    unsigned other = 0;
    bool isLocal = false;
    std::uint64_t number = 0;  ///< Its place in the table.
    std::uint64_t section = 0;
    std::uint64_t value = 0;
    std::uint64_t size = 0;
  };
  struct SectionHeader {
    std::uint64_t name = 0;
    std::uint64_t type = 0;
    std::uint64_t address = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t link = 0;
    std::uint64_t info = 0;

    /// False for one that is only made when the file is loaded, such as .bss.
    bool isStored() const noexcept { return type != 0 && type != 8; }
  };

  /// Also checks that the file holds all its segments, which the system's loader takes on trust.
  explicit ElfFile(const detail::Region& file);

  const Header& header() const noexcept { return header_; }
  const std::vector<SectionHeader>& sections() const noexcept { return sections_; }
  /// Empty if it has none. The text lasts as long as this object.
  std::string_view nameOf(const SectionHeader& section) const noexcept;
  detail::Region bytesOf(const SectionHeader& section) const;
  /// The content of the first section with this name, or empty if there is none.
  std::string contentOf(std::string_view name) const;
  /// The bytes that the linker put in to tell this build from any other. Empty if it put in none.
  std::string buildId() const;
  /// Visits the content of each note of this type.
  void forEachNote(std::uint64_t type,
                   const std::function<void(const detail::Region&)>& visit) const;
  /// Visits those that the file defines: the dynamic ones if it has any, and otherwise all.
  void forEachSymbol(const std::function<void(const Symbol&)>& visit) const;

 private:
  // Addresses, offsets and sizes have this many bytes.
  std::size_t word() const noexcept { return header_.is64Bit ? 8 : 4; }
  detail::Fields fields(std::string_view bytes) const { return {bytes, header_.isBigEndian}; }
  void checkSegments(std::uint64_t offset, std::uint64_t count) const;
  std::vector<SectionHeader> readSections(std::uint64_t offset, std::uint64_t count) const;
  const SectionHeader* sectionCalled(std::string_view name) const;
  std::string contentAt(std::uint64_t number) const;

  detail::Region file_;
  Header header_;
  std::vector<SectionHeader> sections_;
  std::string sectionNames_;
};

}  // namespace poppack::os
