// The importers. What they accept must verify, and come back byte for byte unless it is an .npz.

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

void importAndExport(const std::string& file) {
  writeFile(scratch() / "input", file);
  const auto imported = std::make_shared<StringSink>();
  const convert::ImportOptions options{
      .writer = {.threads = 1, .limits = {.maxDecodedSize = 1 << 24}}};
  if (!accepts([&] { convert::importFile(scratch() / "input", imported, options); })) return;

  const auto input = Source::fromMemory(Bytes(imported->bytes));
  verify(input, {.threads = 1});
  const Reader reader(input, {.threads = 1});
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
