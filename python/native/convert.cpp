#include "poppack/convert.hpp"

#include "convert/safetensors/safetensors.hpp"
#include "files.hpp"
#include "memory.hpp"
#include "values.hpp"

namespace poppack::python {
namespace {

struct SafetensorsFile {
  convert::Region bytes;
  convert::Contents contents;
};

convert::Region regionOf(const std::shared_ptr<const Source>& source) {
  const auto fetch = [source](std::uint64_t offset, MutableBytes out) {
    const ReadRequest request{offset, out};
    source->read({&request, 1});
  };
  return {source->size(), fetch, convert::Region::Access::Random,
          convert::printable(source->name())};
}

// Nothing if it is not one by its first bytes.
std::optional<SafetensorsFile> openSafetensors(nb::handle file) {
  const std::shared_ptr<const Source> source = sourceFrom(file);
  const std::filesystem::path path = source ? "" : pathFrom(file);
  return withoutGil([&]() -> std::optional<SafetensorsFile> {
    convert::Progress unreported({});
    const convert::Region bytes = source ? regionOf(source) : convert::openInput(path, unreported);
    if (!convert::startsAsSafetensors(bytes.start(convert::kEnoughToIdentify))) return std::nullopt;
    return SafetensorsFile{bytes, convert::within(bytes.name(), [&] {
                             return convert::readSafetensors(bytes, bytes.size());
                           })};
  });
}

std::vector<std::string> importFolder(nb::handle folder, nb::handle file, bool compress) {
  const std::filesystem::path path = pathFrom(folder);
  const Output out = outputFrom(file);
  convert::ImportOptions options;
  if (compress) options.writer.compression = Compression::Zstd;
  return withoutGil([&] { return convert::importFile(path, out, options); });
}

std::vector<std::string> exportFolder(const Reader& in, nb::handle folder) {
  const std::filesystem::path path = pathFrom(folder);
  return withoutGil([&] { return convert::exportFolder(in, path); });
}

}  // namespace

void bindConvert(nb::module_& module) {
  guarded(nb::class_<SafetensorsFile>(module, "SafetensorsFile"))
      .def(
          "attributes",
          [](const SafetensorsFile& self) { return toPython(Attribute(self.contents.attributes)); })
      .def("tensors",
           [](const SafetensorsFile& self) {
             nb::list all;
             for (const convert::StoredTensor& tensor : self.contents.tensors) {
               all.append(nb::make_tuple(tensor.name, toPython(tensor.info), tensor.offset));
             }
             return all;
           })
      .def("read_into", [](const SafetensorsFile& self, nb::handle out, std::uint64_t offset) {
        Buffer memory = borrowWritableBytes(out);
        withoutGil([&] { self.bytes.read(offset, memory); });
      });
  guarded(module)
      .def("open_safetensors", openSafetensors)
      .def("import_folder", importFolder)
      .def("export_folder", exportFolder);
}

}  // namespace poppack::python
