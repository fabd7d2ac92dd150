#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "popinspect/inventory.hpp"

namespace poppack::tools {

/// An inventory, added up in each way that `popinspect size` shows. It points into the inventory.
struct SizeReport {
  using Totals = std::map<std::string, Sizes>;

  /// All the kernels that have one symbol.
  struct Symbol {
    std::string_view text;
    std::string templateName{};
    Loaders loaders{};
  };
  struct Kernel {
    const StoredKernel* kernel;
    const Piece* image;
    const Member* member;
    std::size_t symbol;
  };
  struct Template {
    std::string_view name;
    Sizes sizes{};
    std::uint64_t kernels = 0;
  };
  struct Device {
    std::string name;
    /// Of the device code.
    Sizes loaded{};
    /// The symbols that are in none of the images that it loads.
    std::vector<std::size_t> lacks{};
  };

  SizeReport(std::string fileName, const Inventory& inventory,
             const std::vector<std::string>& deviceNames);
  SizeReport(const SizeReport&) = delete;
  SizeReport& operator=(const SizeReport&) = delete;

  std::string file;
  Sizes total;
  std::map<Role, Totals> byLabel;
  Totals hostSections;
  /// What none of the devices loads, by label.
  Totals unused;
  std::vector<Device> devices;
  std::vector<Symbol> symbols;
  // The most stored bytes come first.
  std::vector<const Member*> members;
  std::vector<Template> templates;
  std::vector<Kernel> kernels;
};

Sizes sumOf(const SizeReport::Totals& totals);

/// The demangled name of each of the report's symbols.
std::vector<std::string> demangledSymbols(const SizeReport& report, unsigned threads);

/// `rows` is the most in each table, or 0 for all.
void printSizes(const SizeReport& report, std::size_t rows);
void printSizesAsJson(const SizeReport& report, const std::vector<std::string>& demangled,
                      unsigned threads);
/// Writes an HTML page with a treemap, and commits.
void writeSizePage(const SizeReport& report, const std::vector<std::string>& demangled, Sink& sink);

}  // namespace poppack::tools
