#include "faults/operations.hpp"

#ifdef POPPACK_WITH_CONVERT
#include "poppack/convert.hpp"

namespace poppack::test {
namespace {

using convert::Format;

void exportTo(const fs::path& path, const std::string& tensor, Format format) {
  const std::string file = fileOf([&](Writer& out) {
    out.addTensor(tensor, {ElementType::I8, {3000}}, prose(3000));
  });
  convert::exportFile(Reader(memory(file)), *Sink::toFile(path), format);
}

// `prepare` makes the file "in", which `convert` turns into "out".
Operation converting(const std::function<void(const fs::path& in)>& prepare,
                     const std::function<void(const fs::path& in, const fs::path& out)>& convert) {
  return {.prepare =
              [prepare](const fs::path& folder) {
                prepare(folder / "in");
                writeFile(folder / "out", "old");
              },
          .run =
              [convert](const fs::path& folder) {
                convert(folder / "in", folder / "out");
                return true;
              },
          .observe = [](const fs::path& folder) { return readFile(folder / "out"); }};
}

void importTo(const fs::path& in, const fs::path& out) { convert::importFile(in, out); }

template <Format kFormat>
Operation importing() {
  return converting([](const fs::path& in) { exportTo(in, "w", kFormat); }, importTo);
}

Operation importingShards() {
  return converting(
      [](const fs::path& in) {
        for (const char* name : {"a", "b"}) {
          exportTo(in.parent_path() / name, name, Format::Safetensors);
        }
        writeFile(in, R"({"weight_map": {"a": "a", "b": "b"}})");
      },
      importTo);
}

template <Format kFormat>
Operation exporting() {
  return converting(
      [](const fs::path& in) {
        exportTo(in, "w", kFormat);
        importTo(in, in);
      },
      [](const fs::path& in, const fs::path& out) {
        convert::exportFile(Reader(in), *Sink::toFile(out), kFormat);
      });
}

}  // namespace

Operations convertOperations() {
  return {{"ImportShards", importingShards},
          {"ImportGguf", importing<Format::Gguf>},
          {"ImportNpz", importing<Format::Npz>},
          {"ExportSafetensors", exporting<Format::Safetensors>},
          {"ExportNpz", exporting<Format::Npz>}};
}

}  // namespace poppack::test

#else

poppack::test::Operations poppack::test::convertOperations() { return {}; }

#endif
