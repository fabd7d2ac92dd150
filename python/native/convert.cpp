#include "poppack/convert.hpp"

#include "files.hpp"
#include "memory.hpp"
#include "support/fail.hpp"
#include "values.hpp"
#include "writing.hpp"

namespace poppack::python {
namespace {

using Notes = std::vector<std::string>;

Notes importFile(nb::handle source, nb::handle file, const nb::dict& items) {
  convert::ImportOptions options{.writer = newFileOptionsFrom(items)};
  takeItem(items, "name", options.name);
  const Input in = inputFrom(source);
  const Output out = outputFrom(file);
  return withoutGil([&] { return convert::importFile(in, out, options); });
}

convert::ExportOptions exportOptionsFrom(const nb::dict& items) {
  convert::ExportOptions options{.scope = scopeFrom(items.attr("get")("device"))};
  takeItem(items, "program", options.scope.program);
  takeItem(items, "tensors", options.tensors);
  takeItem(items, "sync", options.sync);
  takeItem(items, "atomic", options.atomic);
  return options;
}

Notes exportFile(const Reader& in, nb::handle file, std::string_view name, const nb::dict& items) {
  const std::optional<convert::Format> format = convert::formatNamed(name);
  if (!format) {
    detail::fail(ErrorCode::InvalidArgument,
                 "format is safetensors, gguf, onnx, npy or npz, not {}", detail::quote(name));
  }
  const convert::ExportOptions options = exportOptionsFrom(items);
  const Output out = outputFrom(file);
  return withoutGil([&] { return convert::exportFile(in, out, *format, options); });
}

Notes exportFolder(const Reader& in, nb::handle folder, const nb::dict& items) {
  const std::filesystem::path path = pathFrom(folder);
  const convert::ExportOptions options = exportOptionsFrom(items);
  return withoutGil([&] { return convert::exportFolder(in, path, options); });
}

std::vector<std::string> onnxFilesOf(nb::handle graph) {
  const View bytes = borrowBytes(graph);
  return withoutGil([&] { return convert::onnxFilesOf(Source::fromMemory(Bytes(bytes))); });
}

nb::bytes onnxInMemory(nb::handle graph, const nb::dict& files, const std::string& prefix) {
  std::vector<View> borrowed{borrowBytes(graph)};
  std::map<std::string, Bytes> contents;
  for (const auto [name, content] : files) {
    contents[nb::cast<std::string>(name)] = borrowed.emplace_back(borrowBytes(content));
  }
  const std::string rewritten =
      withoutGil([&] { return convert::onnxInMemory(borrowed.front(), contents, prefix); });
  return nb::bytes(rewritten.data(), rewritten.size());
}

}  // namespace

void bindConvert(nb::module_& module) {
  guarded(module)
      .def("import_file", importFile)
      .def("export_file", exportFile)
      .def("export_folder", exportFolder)
      .def("onnx_files_of", onnxFilesOf)
      .def("onnx_in_memory", onnxInMemory);
}

}  // namespace poppack::python
