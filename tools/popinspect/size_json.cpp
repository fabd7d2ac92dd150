// The report of `popinspect size`, as JSON. The long lists have an item on each line.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "common/console.hpp"
#include "common/json_writer.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"
#include "os/process/process.hpp"
#include "popinspect/size_report.hpp"
#include "support/parallel.hpp"

namespace poppack::tools {
namespace {

// An object on one line. Attributes would take longer than decoding the kernels does.
class JsonLine {
 public:
  JsonLine& text(std::string_view key, std::string_view value) {
    appendJsonString(begin(key), value);
    return *this;
  }
  JsonLine& encoded(std::string_view key, std::string_view json) {
    begin(key) += json;
    return *this;
  }
  JsonLine& number(std::string_view key, std::optional<std::uint64_t> value) {
    return encoded(key, value ? fmt::format_int(*value).c_str() : "null");
  }
  JsonLine& sizes(const Sizes& sizes) {
    return number("stored", sizes.stored).number("decoded", sizes.decoded);
  }
  JsonLine& loadedIfAsked(const Piece& piece) {
    return piece.loaders.empty() ? *this : encoded("loaded", piece.isUnused() ? "false" : "true");
  }
  /// Gives the object, and starts another.
  std::string take() { return std::exchange(json_ += '}', {}); }
  void addTo(JsonObjectWriter& list) { list.addEncodedItem(take()); }

 private:
  std::string& begin(std::string_view key) {
    constexpr std::size_t kUsualLength = 1000;
    json_.reserve(std::max(json_.capacity(), kUsualLength));
    return json_.append(json_.empty() ? "{\"" : ", \"").append(key).append("\": ");
  }

  std::string json_;
};

Attributes totalsJson(const SizeReport::Totals& totals,
                      std::uint64_t Sizes::*which = &Sizes::stored) {
  Attributes json;
  for (const auto& [label, sizes] : totals) {
    json[detail::isUtf8(label) ? label : quote(label)] = plainNumber(sizes.*which);
  }
  return json;
}

void addDevices(JsonObjectWriter& json, const SizeReport& report) {
  json.addMember("unused", plainNumber(sumOf(report.unused).stored));
  json.addMember("unused_by_arch", totalsJson(report.unused));
  json.beginList("devices");
  for (const auto& [name, loaded, lacks] : report.devices) {
    std::string symbols;
    for (const std::size_t symbol : lacks) {
      appendJsonString(symbols.append(symbols.empty() ? "" : ", "), report.symbols[symbol].text);
    }
    JsonLine().text("name", name).sizes(loaded).encoded("lacks", '[' + symbols + ']').addTo(json);
  }
}

void addFilesAndImages(JsonObjectWriter& json, const SizeReport& report) {
  JsonLine line;
  json.beginList("files");
  for (const Member* member : report.members) {
    line.text("name", member->name).text("format", member->format).sizes(member->sizes());
    if (!member->error.empty()) line.text("error", member->error);
    line.addTo(json);
  }
  json.beginList("images");
  for (const Member* member : report.members) {
    for (const Piece& image : member->pieces) {
      if (image.role != Role::DeviceCode) continue;
      line.text("file", member->name).text("section", image.section).text("format", image.format);
      line.text("arch", image.label).sizes(image.sizes).number("kernels", image.kernels.size());
      line.loadedIfAsked(image).addTo(json);
    }
  }
}

void addKernelLines(JsonObjectWriter& json, const SizeReport& report,
                    const std::vector<std::string>& demangled, unsigned threads) {
  constexpr std::size_t kLinesInBlock = 256;
  const std::size_t window = 4 * std::size_t{threads};
  std::vector<std::vector<std::string>> blocks(window);
  const auto encode = [&](std::size_t block, unsigned /*worker*/) {
    const auto rest = std::span(report.kernels).subspan(block * kLinesInBlock);
    std::vector<std::string>& lines = blocks[block % window];
    lines.clear();
    for (const auto& [kernel, image, member, symbol] :
         rest.first(std::min(kLinesInBlock, rest.size()))) {
      JsonLine line;
      line.text("name", report.symbols[symbol].text).text("demangled", demangled[symbol]);
      line.text("template", report.symbols[symbol].templateName).text("file", member->name);
      line.text("arch", image->label).sizes(kernel->sizes()).number("registers", kernel->registers);
      lines.push_back(
          line.number("shared_memory", kernel->sharedMemory).loadedIfAsked(*image).take());
    }
  };
  json.beginList("kernels");
  detail::orderedPipeline((report.kernels.size() + kLinesInBlock - 1) / kLinesInBlock, threads,
                          window, encode, [&](std::size_t block, std::size_t /*end*/) {
                            for (const std::string& line : blocks[block % window])
                              json.addEncodedItem(line);
                          });
}

}  // namespace

void printSizesAsJson(const SizeReport& report, const std::vector<std::string>& demangled,
                      unsigned threads) {
  JsonObjectWriter json(printText);
  json.addMember("file", quotedIfUnsafe(report.file));
  json.addMember("size", plainNumber(report.total.stored));
  json.addMember("decoded", plainNumber(report.total.decoded));
  json.addMember("by_arch", totalsJson(report.byLabel.at(Role::DeviceCode)));
  json.addMember("decoded_by_arch",
                 totalsJson(report.byLabel.at(Role::DeviceCode), &Sizes::decoded));
  json.addMember("host_by_arch", totalsJson(report.byLabel.at(Role::HostCode)));
  json.addMember("host_by_section", totalsJson(report.hostSections));
  json.addMember("other", totalsJson(report.byLabel.at(Role::Other)));
  if (!report.devices.empty()) addDevices(json, report);
  addFilesAndImages(json, report);

  JsonLine line;
  json.beginList("templates");
  for (const auto& [name, sizes, count] : report.templates) {
    line.text("name", name).sizes(sizes).number("kernels", count).addTo(json);
  }
  addKernelLines(json, report, demangled, os::resolveThreads(threads));
  json.finish();
}

}  // namespace poppack::tools
