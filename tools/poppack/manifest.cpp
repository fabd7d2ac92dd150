#include <charconv>
#include <map>

#include "common/files.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"
#include "field.hpp"
#include "os/files/file.hpp"
#include "plan.hpp"
#include "poppack/json.hpp"

namespace poppack::tools {
namespace {

namespace fs = std::filesystem;
using Keys = std::vector<std::string_view>;

constexpr std::size_t kLargestManifest = 1 << 30;
constexpr std::size_t kMaxRank = 64;

TensorInfo readTensorInfo(const Field& object) {
  const Field type = object.get("type");
  const Field shape = object.get("shape");
  TensorInfo info{.shape = shape.numbers<std::uint64_t>()};
  if (object.find("block_bytes") || object.find("block_elements")) {
    const auto elements = object.find("block_elements");
    const std::uint32_t count = elements ? elements->number<std::uint32_t>(1) : 1;
    const auto bytes = object.get("block_bytes").number<std::uint32_t>(1);
    info.type =
        type.parsed([&](const std::string& name) { return ElementType(name, count, bytes); });
  } else {
    info.type = type.parsed(ElementType::fromName);
  }
  if (info.shape.size() > kMaxRank) shape.refuse("a shape has at most 64 dimensions");
  shape.checked([&] { return info.byteSize(); });
  return info;
}

Target readTarget(const Field& field) {
  if (field.is<std::string>()) return field.parsed(parseTarget);
  field.allowOnly({"properties", "features"});
  Target target;
  if (const auto properties = field.find("properties")) {
    for (const auto& [key, value] : properties->members()) target.properties[key] = value.text();
  }
  if (const auto features = field.find("features")) {
    for (const Field& feature : features->items()) target.features.insert(feature.text());
  }
  return target;
}

Direction readDirection(const Field& field) {
  for (const Direction direction : {Direction::Input, Direction::Output, Direction::Unknown}) {
    if (field.text() == toString(direction)) return direction;
  }
  field.refuse("expected input, output or unknown, not " + quote(field.text()));
}

Anchor readAnchor(const Field& field) {
  field.allowOnly({"name", "handle", "direction", "type", "shape", "block_elements", "block_bytes",
                   "per_replica", "programs"});
  Anchor anchor{.name = field.get("name").text(),
                .info = readTensorInfo(field),
                .direction = readDirection(field.get("direction"))};
  if (const auto value = field.find("handle")) anchor.handle = value->text();
  if (const auto value = field.find("per_replica")) anchor.perReplica = value->boolean();
  if (const auto value = field.find("programs")) anchor.programs = value->numbers<std::uint32_t>();
  return anchor;
}

ProgramFlow readFlow(const Field& field) {
  field.allowOnly({"load", "main", "save", "names"});
  ProgramFlow flow;
  if (const auto value = field.find("load")) flow.load = value->numbers<std::uint32_t>();
  if (const auto value = field.find("main")) flow.main = value->numbers<std::uint32_t>();
  if (const auto value = field.find("save")) flow.save = value->numbers<std::uint32_t>();
  if (const auto names = field.find("names")) {
    for (const auto& [key, name] : names->members()) {
      std::uint32_t number = 0;
      std::from_chars(key.data(), key.data() + key.size(), number);
      if (std::to_string(number) != key) name.refuse("the key must be an entry point's number");
      flow.names[number] = name.text();
    }
  }
  return flow;
}

// A list, because options keep their order and an object's members do not.
Metadata::Options readOptions(const Field& field) {
  if (field.is<Attributes>())
    field.refuse("expected a list of [key, value], which keeps its order");
  Metadata::Options options;
  for (const Field& item : field.items()) {
    const std::vector<Field> pair = item.items();
    if (pair.size() != 2) item.refuse("expected [key, value]");
    options.emplace_back(pair[0].text(), pair[1].text());
  }
  return options;
}

Metadata readMetadata(const Field& field) {
  Metadata result;
  if (const auto anchors = field.find("anchors")) {
    for (const Field& anchor : anchors->items()) result.anchors.push_back(readAnchor(anchor));
  }
  if (const auto v = field.find("flow")) result.flow = readFlow(*v);
  if (const auto v = field.find("replication_factor")) result.replicationFactor = v->number(1U);
  if (const auto v = field.find("device_count")) result.deviceCount = v->number<std::uint32_t>();
  if (const auto v = field.find("process_count")) result.processCount = v->number<std::uint32_t>();
  if (const auto v = field.find("training")) result.training = v->boolean();
  if (const auto v = field.find("iterations")) result.iterations = v->number<std::uint64_t>();
  if (const auto v = field.find("seed_handle")) result.seedHandle = v->text();
  if (const auto v = field.find("engine_options")) result.engineOptions = readOptions(*v);
  if (const auto v = field.find("device_options")) result.deviceOptions = readOptions(*v);
  return result;
}

Descriptor readDescriptor(const Field& field, Kind kind) {
  Descriptor descriptor;
  if (kind != Kind::Metadata || field.find("name")) descriptor.name = field.get("name").text();
  if (kind == Kind::Metadata || field.find("program"))
    descriptor.program = field.get("program").text();
  if (const auto v = field.find("format")) descriptor.format = v->text();
  if (const auto v = field.find("target")) descriptor.target = readTarget(*v);
  if (const auto v = field.find("hash")) descriptor.hash = v->parsed(Hash::fromHex);
  if (const auto v = field.find("replica_groups")) descriptor.replicaGroups = v->number(1U);
  if (const auto v = field.find("attributes")) descriptor.attributes = v->object();
  return descriptor;
}

SectionOptions readStorage(const Field& field) {
  SectionOptions options;
  if (const auto v = field.find("compress")) {
    options.compression = v->boolean() ? Compression::Zstd : Compression::None;
  }
  if (const auto v = field.find("alignment")) options.alignment = v->number<std::uint32_t>();
  return options;
}

Keys keysOf(Kind kind, bool alias) {
  Keys keys{"kind", "name", "program", "format", "target", "hash", "attributes"};
  const auto add = [&](const Keys& more) { keys.insert(keys.end(), more.begin(), more.end()); };
  if (kind == Kind::Metadata) {
    add({"anchors", "flow", "replication_factor", "device_count", "process_count", "training",
         "iterations", "seed_handle", "engine_options", "device_options"});
    return keys;
  }
  add(alias ? Keys{"alias_of"} : Keys{"file", "alias_of", "compress", "alignment"});
  if (kind == Kind::Tensor || kind == Kind::Feed)
    add({"type", "shape", "block_elements", "block_bytes"});
  if (kind == Kind::Tensor) add({"replica_groups"});
  return keys;
}

class ManifestReader {
 public:
  explicit ManifestReader(std::string path) : path_(std::move(path)) {}

  Plan read(const Field& root) {
    root.allowOnly({"sections", "attributes"});
    if (const auto attributes = root.find("attributes")) plan_.attributes = attributes->object();
    for (const Field& field : root.get("sections").items()) {
      const PlannedSection& section = plan_.sections.emplace_back(readSection(field));
      places_[{section.kind, section.descriptor.name}].push_back(plan_.sections.size() - 1);
    }
    return std::move(plan_);
  }

 private:
  PlannedSection readSection(const Field& field) const {
    const Kind kind = field.get("kind").parsed(parseKind);
    if (kind == Kind{} || kind > Kind::Feed)
      field.get("kind").refuse("this release cannot write it");
    const auto aliasOf = field.find("alias_of");
    field.allowOnly(keysOf(kind, aliasOf.has_value()));
    PlannedSection section{.kind = kind,
                           .descriptor = readDescriptor(field, kind),
                           .options = readStorage(field),
                           .origin = path_ + ": " + field.path()};
    if (kind == Kind::Metadata) {
      section.metadata = readMetadata(field);
      return section;
    }
    if (aliasOf) {
      section.aliasOf = findOriginal(*aliasOf, kind);
    } else {
      section.file = payloadPath(field.get("file"));
    }
    const bool saysType = field.find("type") || field.find("shape") || field.find("block_bytes") ||
                          field.find("block_elements");
    if (saysType || (!aliasOf && (kind == Kind::Tensor || kind == Kind::Feed))) {
      section.info = readTensorInfo(field);
    }
    return section;
  }

  std::size_t findOriginal(const Field& field, Kind kind) const {
    if (!field.is<std::string>()) {
      const auto place = field.number<std::size_t>();
      if (place < plan_.sections.size() && plan_.sections[place].kind == kind) return place;
      field.refuse("that is not the place of an earlier " + poppack::toString(kind));
    }
    const auto found = places_.find({kind, field.text()});
    if (found == places_.end()) {
      field.refuse("no earlier " + poppack::toString(kind) + " is called " + quote(field.text()));
    }
    if (found->second.size() > 1) field.refuse("several have that name; give a place in the list");
    return found->second.front();
  }

  // Relative to the manifest, so that it can be used from anywhere.
  std::string payloadPath(const Field& field) const {
    const std::string& file = field.text();
    if (file.empty()) field.refuse("expected a path");
    return file == "-" || isPipe(path_) ? file : (fs::path(path_).parent_path() / file).string();
  }

  std::string path_;
  Plan plan_;
  std::map<std::pair<Kind, std::string>, std::vector<std::size_t>> places_;
};

std::string readText(const std::string& path) {
  const os::File in = os::File::openWhole(inputPath(path));
  std::string text;
  std::string piece(1 << 16, '\0');
  while (const std::size_t got = in.readSome(piece)) {
    text.append(piece, 0, got);
    if (text.find('\0', text.size() - got) != std::string::npos) {
      throw Error(ErrorCode::InvalidArgument, "it has zero bytes, so it is not JSON in UTF-8");
    }
    if (text.size() > kLargestManifest) throw Error(ErrorCode::LimitExceeded, "it is over 1 GiB");
  }
  return text;
}

}  // namespace

Plan readManifest(const std::string& path) {
  try {
    const Attribute json = fromJson(readText(path));
    return ManifestReader(path).read(Field(json, ""));
  } catch (const Error& error) {
    throw Error(error.code(), path + ": " + error.what());
  }
}

}  // namespace poppack::tools
