#include "popinspect/size_report.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "common/demangle.hpp"
#include "os/process/process.hpp"
#include "popinspect/kernel_names.hpp"
#include "support/parallel.hpp"

namespace poppack::tools {
namespace {

void addKernels(SizeReport& report) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (const Member* member : report.members) {
    for (const Piece& image : member->pieces) {
      for (const StoredKernel& kernel : image.kernels) {
        const auto [place, isNew] = places.try_emplace(kernel.name, report.symbols.size());
        if (isNew) report.symbols.push_back({kernel.name, {}, image.loaders});
        Loaders& loaders = report.symbols[place->second].loaders;
        for (std::size_t i = 0; i < loaders.size(); ++i)
          loaders[i] = loaders[i] || image.loaders[i];
        report.kernels.push_back({&kernel, &image, member, place->second});
      }
    }
  }
  std::ranges::stable_sort(report.kernels, std::greater(),
                           [](auto& one) { return one.kernel->stored; });
}

void addTemplates(SizeReport& report) {
  std::unordered_map<std::string, std::string> names;
  for (SizeReport::Symbol& symbol : report.symbols) {
    const auto [name, isNew] = names.try_emplace(templateSymbolOf(symbol.text));
    if (isNew) name->second = demangled(name->first);
    symbol.templateName = name->second;
  }
  std::unordered_map<std::string_view, std::size_t> places;
  for (const SizeReport::Kernel& one : report.kernels) {
    const std::string_view name = report.symbols[one.symbol].templateName;
    const auto [place, isNew] = places.try_emplace(name, report.templates.size());
    if (isNew) report.templates.push_back({name});
    report.templates[place->second].sizes += one.kernel->sizes();
    ++report.templates[place->second].kernels;
  }
  std::ranges::stable_sort(report.templates, std::greater(),
                           [](auto& one) { return one.sizes.stored; });
}

void addPiece(SizeReport& report, const Piece& piece) {
  report.total += piece.sizes;
  report.byLabel[piece.role][piece.label] += piece.sizes;
  if (piece.role == Role::HostCode) report.hostSections[piece.section] += piece.sizes;
  if (piece.isUnused()) report.unused[piece.label] += piece.sizes;
  for (std::size_t i = 0; i < piece.loaders.size(); ++i) {
    if (piece.role == Role::DeviceCode && piece.loaders[i]) report.devices[i].loaded += piece.sizes;
  }
}

}  // namespace

SizeReport::SizeReport(std::string fileName, const Inventory& inventory,
                       const std::vector<std::string>& deviceNames)
    : file(std::move(fileName)),
      byLabel{{Role::DeviceCode, {}}, {Role::HostCode, {}}, {Role::Other, {}}} {
  for (const std::string& name : deviceNames) devices.push_back({name});
  std::multimap<std::uint64_t, const Member*, std::greater<>> bySize;
  for (const Member& member : inventory) {
    bySize.emplace(member.sizes().stored, &member);
    for (const Piece& piece : member.pieces) addPiece(*this, piece);
  }
  for (const auto& [size, member] : bySize) members.push_back(member);
  addKernels(*this);
  addTemplates(*this);
  for (std::size_t symbol = 0; symbol < symbols.size(); ++symbol) {
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (!symbols[symbol].loaders[i]) devices[i].lacks.push_back(symbol);
    }
  }
}

Sizes sumOf(const SizeReport::Totals& totals) {
  Sizes sum;
  for (const auto& [label, sizes] : totals) sum += sizes;
  return sum;
}

std::vector<std::string> demangledSymbols(const SizeReport& report, unsigned threads) {
  std::vector<std::string> names(report.symbols.size());
  detail::parallelFor(names.size(), os::resolveThreads(threads), [&](std::size_t i, unsigned) {
    names[i] = kernelNameOf(report.symbols[i].text);
  });
  return names;
}

}  // namespace poppack::tools
