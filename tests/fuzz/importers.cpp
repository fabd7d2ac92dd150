// The importers. What they accept must verify, and come back byte for byte unless it is an .npz.
// An ONNX model that is rewritten for memory must name no file.

#include "fuzz/harness.hpp"
#include "poppack/convert.hpp"

namespace poppack::fuzz {
namespace {

using convert::Format;

std::optional<Format> exactFormatOf(std::string_view file) {
  if (file.starts_with("GGUF")) return Format::Gguf;
  if (file.starts_with("\x93NUMPY")) return Format::Npy;
  if (file.starts_with("PK")) return std::nullopt;
  return Format::Safetensors;
}

void rewriteOnnx(const std::string& file, const std::string& data) {
  std::map<std::string, Bytes> files;
  std::string whole;
  const auto rewrite = [&] {
    for (const std::string& name : convert::onnxFilesOf(Source::fromMemory(Bytes(file)))) {
      files[name] = data;
    }
    whole = convert::onnxInMemory(file, files);
  };
  if (!accepts(rewrite)) return;
  require(convert::onnxFilesOf(Source::fromMemory(Bytes(whole))).empty(), "no file is left");
  require(convert::onnxInMemory(whole, {}) == whole, "nothing is left to rewrite");
  const std::string referring = convert::onnxInMemory(file, files, "given");
  for (const std::string& name : convert::onnxFilesOf(Source::fromMemory(Bytes(referring)))) {
    require(name.starts_with("given"), "only the given files are named");
  }
}

void exportOnnx(const Reader& reader, const std::string& file) {
  StringSink exported;
  const bool isWhole = accepts([&] { convert::exportFile(reader, exported, Format::Onnx); });
  require(isWhole == (reader.sections().size() == 1), "only a model of one file is one file");
  require(!isWhole || exported.bytes == file, "an export gives the bytes that were imported");
}

void importAndExport(const std::string& file) {
  static const std::string kData = [] {
    std::string data(2048, 'w');
    writeFile(scratch() / "w", data);
    return data;
  }();
  rewriteOnnx(file, kData);
  writeFile(scratch() / "input", file);
  const auto imported = std::make_shared<StringSink>();
  const convert::ImportOptions options{
      .writer = {.threads = 1, .limits = {.maxDecodedSize = 1 << 24}}};
  if (!accepts([&] { convert::importFile(scratch() / "input", imported, options); })) return;

  const auto input = Source::fromMemory(Bytes(imported->bytes));
  verify(input, {.threads = 1});
  const Reader reader(input, {.threads = 1});
  if (reader.containsExecutable()) return exportOnnx(reader, file);
  for (const Format format : {Format::Safetensors, Format::Gguf, Format::Npy, Format::Npz}) {
    StringSink exported;
    if (format == exactFormatOf(file)) {
      convert::exportFile(reader, exported, format);
      require(exported.bytes == file, "an export gives the bytes that were imported");
    } else {
      accepts([&] { convert::exportFile(reader, exported, format); });
    }
  }
}

}  // namespace
}  // namespace poppack::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  poppack::fuzz::importAndExport({data, data + size});
  return 0;
}
