#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/binary_input.hpp"
#include "popinspect/inventory.hpp"

namespace poppack::tools {

/// A Poppack file, a zip archive or a file of code, as a list of entries that can be measured.
class Package {
 public:
  /// A section that stores its payload, a member of a zip archive, or all of a file of code.
  struct Entry {
    std::string name{};
    Sizes sizes{};
    /// The same for the same content, between two files of one type. Zero for a file of code.
    Hash digest{};
    std::optional<Section> section{};
    /// Its place in a zip archive.
    std::size_t number = 0;
  };

  Package(BinaryInput input, const ReaderOptions& reading);

  const Source& source() const { return *input_.source; }
  BinaryInput::Type type() const { return input_.type; }
  /// Only for a Poppack file.
  const Reader& reader() const { return reader_.value(); }
  const std::vector<Entry>& entries() const { return entries_; }

  /// Reads the code among `entries`, in bounded memory. An entry whose code is malformed gets an
  /// error, unless it is the whole file.
  Inventory measure(const std::vector<Entry>& entries, const std::vector<Targets>& devices,
                    const code::MeasureOptions& options) const;

 private:
  class Measurer;

  BinaryInput input_;
  std::optional<Reader> reader_;
  std::vector<Entry> entries_;
  std::uint64_t sizeWithBases_;
};

/// Warns of each member that has an error, and tells whether any has.
bool reportUnreadable(const Inventory& members);

}  // namespace poppack::tools
