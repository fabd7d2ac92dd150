#include "convert/onnx/onnx.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include "convert/onnx/walk.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

constexpr const char* kOnnxFormat = "onnx";
constexpr const char* kOnnxFileAttribute = "file_name";

// Keeps, for each file, the reference that goes furthest.
class OnnxFileList final : public OnnxVisitor {
 public:
  std::int64_t visit(const OnnxTensor& tensor, bool /*isWeight*/) override {
    return add(tensor.external);
  }
  std::int64_t visit(const OnnxContext& context) override { return add(context.external); }

  static std::map<std::string, OnnxReference> of(const Region& model) {
    OnnxFileList list;
    withContext(model.name(), [&] { walkOnnx(model, list); });
    return std::move(list.furthest_);
  }

 private:
  static std::uint64_t endOf(const OnnxReference& one) {
    const std::uint64_t room = std::numeric_limits<std::uint64_t>::max() - one.offset;
    return one.offset + std::min(one.size.value_or(0), room);
  }

  std::int64_t add(const std::optional<OnnxReference>& reference) {
    constexpr std::size_t kMostFiles = 65536;
    if (!reference) return 0;
    OnnxReference& furthest = furthest_.try_emplace(reference->file, *reference).first->second;
    if (endOf(*reference) > endOf(furthest)) furthest = *reference;
    if (furthest_.size() > kMostFiles) {
      fail(ErrorCode::LimitExceeded, "it has external data in over {} files", kMostFiles);
    }
    return 0;
  }

  std::map<std::string, OnnxReference> furthest_;
};

}  // namespace

std::vector<std::string> onnxFilesOf(const Input& graph) {
  std::vector<std::string> files;
  for (const auto& [file, reference] : OnnxFileList::of(openInput(graph))) files.push_back(file);
  return files;
}

ImportPlan planOnnx(const Region& file, const std::filesystem::path& path,
                    const OpenCompanion& open) {
  const bool hasName = !path.empty() && isUtf8(toText(path.filename()));
  const std::string program = hasName ? toText(path.stem()) : "model";
  const std::string ownName = hasName ? toText(path.filename()) : "model.onnx";
  ImportPlan plan;
  plan.items.push_back(
      {{.name = program, .format = kOnnxFormat, .attributes = {{kOnnxFileAttribute, ownName}}},
       std::nullopt,
       {file},
       Kind::Executable});
  for (const auto& named : OnnxFileList::of(file)) {
    const std::string& name = named.first;
    if (path.empty()) {
      fail(ErrorCode::InvalidArgument, "{}: give it by its path, so that {} can be found",
           file.name(), quote(name));
    }
    if (name == ownName) {
      fail(ErrorCode::Unsupported, "{}: it names itself as its external data", file.name());
    }
    const Region data = open(path.parent_path() / toPath(name));
    withContext(file.name(), [&] { named.second.within(data.size()); });
    plan.items.push_back(
        {{.name = name, .program = program, .format = kFileFormat}, std::nullopt, {data}});
  }
  return plan;
}

std::optional<std::string> onnxFileName(const Section& section) {
  if (section.kind() != Kind::Executable) return std::nullopt;
  Descriptor descriptor = section.descriptor();
  if (descriptor.format != kOnnxFormat || descriptor.target != Target()) return std::nullopt;
  const auto* name = std::get_if<std::string>(&descriptor.attributes[kOnnxFileAttribute].value());
  return name != nullptr ? *name : descriptor.name + ".onnx";
}

std::vector<Section> onnxGraphs(const Reader& in, const Scope& scope) {
  // Only a graph without a target fits this device.
  const Targets portable{Target{{{"api", kOnnxFormat}}}};
  std::set<std::string> programs;
  for (const Section& one : in.sections(Kind::Executable)) {
    if (onnxFileName(one) && (!scope.program || one.name() == *scope.program)) {
      programs.emplace(one.name());
    }
  }
  std::vector<Section> graphs;
  for (const std::string& program : programs) {
    const Section graph = in.executableFor(program, portable);
    if (onnxFileName(graph)) graphs.push_back(graph);
  }
  return graphs;
}

FilePieces restoreOnnx(const Reader& in, const ExportOptions& options, Notes& notes) {
  if (!options.tensors.empty()) {
    fail(ErrorCode::InvalidArgument, "an ONNX model is exported whole, so no tensors can be named");
  }
  const std::vector<Section> graphs = onnxGraphs(in, options.scope);
  if (graphs.empty()) {
    fail(ErrorCode::Unsupported, "only a model that was imported from ONNX can be exported to it");
  }
  if (graphs.size() > 1) {
    fail(ErrorCode::Ambiguous, "there are several ONNX models: choose a program, such as {}",
         quote(graphs.front().name()));
  }
  const Section& graph = graphs.front();
  // A chunk would be checked again for each read of the walk.
  const Region bytes = spooled(regionOf(graph)).named(graph.toString());
  if (const auto files = OnnxFileList::of(bytes); !files.empty()) {
    fail(ErrorCode::Unsupported,
         "the model has external data, such as {}: export it to a folder, with a name that ends in "
         "/",
         quote(files.begin()->first));
  }
  std::vector<std::string> leftOut;
  for (const Section& other : in.sections()) {
    if (other != graph && other.kind() != Kind::Signature) leftOut.push_back(other.toString());
  }
  noteEach(notes, "left out sections", leftOut);
  return {{bytes}};
}

}  // namespace poppack::convert
