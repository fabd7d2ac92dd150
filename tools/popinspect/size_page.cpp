// The report of `popinspect size`, as the data of treemap_page.hpp.

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "common/json_writer.hpp"
#include "common/text.hpp"
#include "popinspect/size_report.hpp"
#include "popinspect/treemap_page.hpp"
#include "support/fail.hpp"

namespace poppack::tools {
namespace {

// Each row is a leaf of the treemap. Its text is given by places in one list, as much is repeated.
class PageData {
 public:
  // The text must outlive this.
  void addRow(const Member& member, const Piece& piece, std::string_view family,
              std::string_view name, const Sizes& sizes, const code::Kernel* kernel = nullptr) {
    if (sizes.stored + sizes.decoded == 0) return;
    const auto stated = [&](std::optional<std::uint64_t> code::Kernel::*field) {
      return kernel != nullptr && kernel->*field ? std::to_string(*(kernel->*field)) : "null";
    };
    rows_ += rows_.empty() ? "[" : ",\n[";
    for (const std::string_view text :
         {std::string_view(piece.label), std::string_view(member.name), family, name}) {
      rows_.append(std::to_string(placeOf(text))).append(",");
    }
    fmt::format_to(std::back_inserter(rows_), "{},{},{:d},{:d},{},{}]", sizes.stored, sizes.decoded,
                   piece.isUnused(), kernel != nullptr, stated(&code::Kernel::registers),
                   stated(&code::Kernel::sharedMemory));
  }

  // Has no "<", so no name can end the element that holds it.
  std::string json(const SizeReport& report) const {
    std::string all = "{\"file\":";
    appendJsonString(all, detail::printable(report.file));
    all += ",\"devices\":";
    appendJsonString(all, detail::join(report.devices, ", ", [](auto& one) { return one.name; }));
    all.append(",\"text\":[").append(text_).append("],\"rows\":[").append(rows_).append("]}");
    std::string safe;
    for (const char& c : all) safe += c == '<' ? "\\u003c" : std::string_view(&c, 1);
    return safe;
  }

 private:
  std::size_t placeOf(std::string_view text) {
    const auto [place, isNew] = places_.try_emplace(text, places_.size());
    if (isNew) appendJsonString(text_.append(text_.empty() ? "" : ",\n"), detail::printable(text));
    return place->second;
  }

  std::unordered_map<std::string_view, std::size_t> places_;
  std::string text_;
  std::string rows_;
};

void addAllButKernels(PageData& data, const Member& member, const Piece& piece) {
  Sizes rest = piece.sizes;
  for (const StoredKernel& kernel : piece.kernels) {
    rest.stored -= kernel.stored;
    rest.decoded -= std::min(rest.decoded, kernel.size);
  }
  if (piece.role == Role::DeviceCode) {
    data.addRow(member, piece, "outside kernels", "tables, data and shared functions", rest);
  } else if (piece.role == Role::HostCode) {
    data.addRow(member, piece, "host code", piece.section, rest);
  } else {
    data.addRow(member, piece, piece.label, member.name, rest);
  }
}

}  // namespace

void writeSizePage(const SizeReport& report, const std::vector<std::string>& demangled,
                   Sink& sink) {
  PageData data;
  for (const auto& [kernel, image, member, symbol] : report.kernels) {
    data.addRow(*member, *image, report.symbols[symbol].templateName, demangled[symbol],
                kernel->sizes(), kernel);
  }
  for (const Member* member : report.members) {
    for (const Piece& piece : member->pieces) addAllButKernels(data, *member, piece);
  }
  detail::withContext(sink.name(), [&] {
    sink.write(kPageBeforeData);
    sink.write(data.json(report));
    sink.write(kPageAfterData);
    sink.commit();
  });
}

}  // namespace poppack::tools
