// The report of `popinspect size`, for a terminal.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>

#include "common/console.hpp"
#include "common/text.hpp"
#include "os/files/readiness.hpp"
#include "os/process/environment.hpp"
#include "popinspect/code.hpp"
#include "popinspect/kernel_names.hpp"
#include "popinspect/size_report.hpp"

namespace poppack::tools {
namespace {

struct BarRow {
  Sizes sizes;
  std::string name;
};

std::vector<BarRow> rowsOf(const SizeReport::Totals& totals, const std::string& suffix = "") {
  std::vector<BarRow> rows;
  for (const auto& [label, sizes] : totals) rows.push_back({sizes, label + suffix});
  return rows;
}

class SizePrinter {
 public:
  SizePrinter(const SizeReport& report, std::size_t rows)
      : report_(report), mostRows_(rows == 0 ? SIZE_MAX : rows) {
    const auto columns = detail::parseNumber<unsigned>(os::rawVariable("COLUMNS").value_or(""));
    const unsigned width = columns.value_or(os::terminalWidth(os::kStandardOutput));
    width_ = width == 0 ? 120 : std::max(width, 60U);
  }

  void printAll() const {
    print("{}: {}, {} decoded, {}\n", quotedIfUnsafe(report_.file), humanSize(report_.total.stored),
          humanSize(report_.total.decoded), counted(report_.kernels.size(), "kernel"));
    std::vector<BarRow> rows = rowsOf(report_.byLabel.at(Role::DeviceCode));
    for (BarRow& row : rowsOf(report_.byLabel.at(Role::HostCode), " (host code)"))
      rows.push_back(std::move(row));
    for (BarRow& row : rowsOf(report_.byLabel.at(Role::Other))) rows.push_back(std::move(row));
    printBars("ARCHITECTURE", rows, std::max(mostRows_, kMostLabels));

    rows.clear();
    for (const Member* member : report_.members) rows.push_back({member->sizes(), member->name});
    if (rows.size() > 1) printBars("FILE", rows, mostRows_);
    printBars("SECTION OF HOST CODE", rowsOf(report_.hostSections), mostRows_);

    rows.clear();
    for (const auto& [name, sizes, count] : report_.templates) {
      rows.push_back({sizes, fmt::format("{} ({})", name, counted(count, "kernel"))});
    }
    printBars("TEMPLATE", rows, mostRows_);
    printKernels();
    printDevices();
  }

 private:
  static constexpr std::size_t kMostLabels = 32;

  void printLine(const std::string& start, std::string_view name) const {
    const std::string text = detail::printable(name);
    print("{}{}\n", start, mostRows_ == SIZE_MAX ? text : fittedToLine(text, start.size(), width_));
  }

  static std::string columnsOf(const Sizes& sizes) {
    return fmt::format("  {:>10} {:>10}", humanSize(sizes.stored), humanSize(sizes.decoded));
  }

  void printBars(std::string_view title, std::vector<BarRow> rows, std::size_t most) const {
    std::erase_if(rows,
                  [](const BarRow& row) { return row.sizes.stored + row.sizes.decoded == 0; });
    if (rows.empty()) return;
    std::ranges::stable_sort(rows, std::greater(), [](auto& row) { return row.sizes.stored; });
    const std::size_t barWidth = std::clamp<std::size_t>((width_ - 40) / 4, 5, 30);
    const auto partOf = [](const Sizes& part, const Sizes& whole) {
      return static_cast<double>(part.stored) / std::max(1.0, static_cast<double>(whole.stored));
    };
    const auto printRow = [&](const BarRow& row, double length) {
      const std::string bar(
          static_cast<std::size_t>(std::lround(length * static_cast<double>(barWidth))), '#');
      printLine(fmt::format("{} {:>5.1f}% {:<{}} ", columnsOf(row.sizes),
                            100 * partOf(row.sizes, report_.total), bar, barWidth),
                row.name);
    };
    print("\n  {:>10} {:>10} {:>6} {:{}} {}\n", "STORED", "DECODED", "SHARE", "", barWidth, title);
    Sizes rest;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i < most) {
        printRow(rows[i], partOf(rows[i].sizes, rows.front().sizes));
      } else {
        rest += rows[i].sizes;
      }
    }
    if (rows.size() > most) printRow({rest, fmt::format("and {} more", rows.size() - most)}, 0);
  }

  void printKernels() const {
    if (report_.kernels.empty()) return;
    const auto shown =
        std::span(report_.kernels).first(std::min(mostRows_, report_.kernels.size()));
    std::size_t archWidth = 4;
    for (const auto& one : shown) archWidth = std::max(archWidth, one.image->label.size());
    const auto stated = [](std::optional<std::uint64_t> number) {
      return number ? std::to_string(*number) : "-";
    };
    print("\n  {:>10} {:>10} {:>4} {:>6} {:<{}} KERNEL\n", "STORED", "DECODED", "REGS", "SHARED",
          "ARCH", archWidth);
    for (const auto& [kernel, image, member, symbol] : shown) {
      printLine(fmt::format("{} {:>4} {:>6} {:<{}} ", columnsOf(kernel->sizes()),
                            stated(kernel->registers), stated(kernel->sharedMemory), image->label,
                            archWidth),
                kernelNameOf(kernel->name));
    }
    printHowManyMore(report_.kernels.size());
  }

  void printDevices() const {
    if (report_.devices.empty()) return;
    print("\nNone of the devices would load {} of {}.\n", humanSize(sumOf(report_.unused).stored),
          humanSize(report_.total.stored));
    printBars("NOT LOADED", rowsOf(report_.unused), std::max(mostRows_, kMostLabels));
    for (const auto& [name, loaded, lacks] : report_.devices) {
      print("\n{} loads {} of device code, and lacks {} of {}{}\n", quotedIfUnsafe(name),
            humanSize(loaded.stored), lacks.size(), counted(report_.symbols.size(), "kernel name"),
            lacks.empty() ? "." : ":");
      for (std::size_t i = 0; i < std::min(mostRows_, lacks.size()); ++i) {
        printLine("  ", kernelNameOf(report_.symbols[lacks[i]].text));
      }
      printHowManyMore(lacks.size());
    }
  }

  void printHowManyMore(std::size_t count) const {
    if (count > mostRows_) print("  and {} more (see --top or --json)\n", count - mostRows_);
  }

  const SizeReport& report_;
  std::size_t mostRows_;
  std::size_t width_;
};

}  // namespace

void printSizes(const SizeReport& report, std::size_t rows) {
  SizePrinter(report, rows).printAll();
}

}  // namespace poppack::tools
