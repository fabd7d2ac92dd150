#include <array>
#include <charconv>

#include "poppack/json.hpp"
#include "support/field.hpp"

namespace poppack {
namespace {

using detail::Field;

constexpr std::array kDirections{"unknown", "input", "output"};

Direction readDirection(const Field& field) {
  if (!field.is<std::string>()) return static_cast<Direction>(field.number<std::uint8_t>());
  const auto* found = std::find(kDirections.begin(), kDirections.end(), field.text());
  if (found != kDirections.end()) return static_cast<Direction>(found - kDirections.begin());
  field.refuse("expected input, output or unknown, not " + detail::quote(field.text()));
}

// The canonical descriptor numbers the direction, nests the type and shape, and needs no field.
Anchor readAnchor(const Field& field) {
  Anchor anchor;
  const auto direction = field.find("direction");
  const auto tensor = field.find("tensor");
  const bool namesDirection = direction && direction->is<std::string>();
  if (!tensor && (namesDirection || field.find("type") || field.find("shape"))) {
    field.allowOnly({"name", "handle", "direction", "per_replica", "programs", "type", "shape",
                     "block_elements", "block_bytes"});
    anchor = {.name = field.get("name").text(),
              .info = detail::tensorInfoOf(field),
              .direction = readDirection(field.get("direction"))};
  } else {
    field.allowOnly({"name", "handle", "direction", "per_replica", "programs", "tensor"});
    if (const auto name = field.find("name")) anchor.name = name->text();
    if (direction) anchor.direction = readDirection(*direction);
  }
  if (tensor) {
    tensor->allowOnly({"type", "shape", "block_elements", "block_bytes"});
    anchor.info = tensor->find("shape") ? detail::tensorInfoOf(*tensor)
                                        : TensorInfo{detail::elementTypeOf(*tensor)};
  }
  if (const auto v = field.find("handle")) anchor.handle = v->text();
  if (const auto v = field.find("per_replica")) anchor.perReplica = v->boolean();
  if (const auto v = field.find("programs")) anchor.programs = v->numbers<std::uint32_t>();
  return anchor;
}

// A list, because it keeps its order and an object's members do not.
std::vector<std::pair<Field, Field>> readPairs(const Field& field) {
  if (field.is<Attributes>()) {
    field.refuse("expected a list of [key, value], which keeps its order");
  }
  std::vector<std::pair<Field, Field>> pairs;
  for (const Field& item : field.items()) {
    const std::vector<Field> pair = item.items();
    if (pair.size() != 2) item.refuse("expected [key, value]");
    pairs.emplace_back(pair[0], pair[1]);
  }
  return pairs;
}

Metadata::Options readOptions(const Field& field) {
  Metadata::Options options;
  for (const auto& [key, value] : readPairs(field)) options.emplace_back(key.text(), value.text());
  return options;
}

// The canonical descriptor has these fields in the metadata itself, and lists the names.
ProgramFlow readFlow(const Field& metadata) {
  const auto nested = metadata.find("flow");
  if (nested) nested->allowOnly({"load", "main", "save", "names"});
  for (const char* key : {"load", "main", "save", "program_names"}) {
    if (nested && metadata.find(key)) metadata.get(key).refuse("it cannot stand beside flow");
  }
  const Field& field = nested ? *nested : metadata;
  ProgramFlow flow;
  if (const auto v = field.find("load")) flow.load = v->numbers<std::uint32_t>();
  if (const auto v = field.find("main")) flow.main = v->numbers<std::uint32_t>();
  if (const auto v = field.find("save")) flow.save = v->numbers<std::uint32_t>();
  if (const auto names = field.find("names")) {
    for (const auto& [key, name] : names->members()) {
      std::uint32_t number = 0;
      std::from_chars(key.data(), key.data() + key.size(), number);
      if (std::to_string(number) != key) name.refuse("the key must be an entry point's number");
      flow.names[number] = name.text();
    }
  }
  if (const auto names = field.find("program_names")) {
    for (const auto& [number, name] : readPairs(*names)) {
      if (!flow.names.emplace(number.number<std::uint32_t>(), name.text()).second) {
        number.refuse("this number comes twice");
      }
    }
  }
  return flow;
}

Attribute pairsOf(const Metadata::Options& options) {
  Attribute::List list;
  for (const auto& [key, value] : options) list.emplace_back(Attribute::List{key, value});
  return list;
}

}  // namespace

Metadata metadataFrom(const Attributes& fields, std::string_view place) {
  const Attribute object = fields;
  const Field field(object, std::string(place));
  field.allowOnly({"anchors", "flow", "replication_factor", "device_count", "process_count",
                   "training", "iterations", "seed_handle", "engine_options", "device_options",
                   "load", "main", "save", "program_names"});
  Metadata result{.flow = readFlow(field)};
  if (const auto anchors = field.find("anchors")) {
    for (const Field& anchor : anchors->items()) result.anchors.push_back(readAnchor(anchor));
  }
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

Attributes fieldsOf(const Metadata& metadata) {
  using detail::plainNumber;
  using detail::plainNumbers;
  Attribute::List anchors;
  for (const Anchor& anchor : metadata.anchors) {
    Attributes item{{"name", anchor.name},
                    {"handle", anchor.handle},
                    {"direction", kDirections.at(static_cast<std::size_t>(anchor.direction))},
                    {"per_replica", anchor.perReplica},
                    {"programs", plainNumbers(anchor.programs)}};
    item.merge(detail::tensorFields(anchor.info));
    anchors.emplace_back(std::move(item));
  }
  Attributes names;
  for (const auto& [number, name] : metadata.flow.names) names[std::to_string(number)] = name;
  return {{"anchors", std::move(anchors)},
          {"flow", Attributes{{"load", plainNumbers(metadata.flow.load)},
                              {"main", plainNumbers(metadata.flow.main)},
                              {"save", plainNumbers(metadata.flow.save)},
                              {"names", std::move(names)}}},
          {"replication_factor", plainNumber(metadata.replicationFactor)},
          {"device_count", plainNumber(metadata.deviceCount)},
          {"process_count", plainNumber(metadata.processCount)},
          {"training", metadata.training},
          {"iterations", plainNumber(metadata.iterations)},
          {"seed_handle", metadata.seedHandle},
          {"engine_options", pairsOf(metadata.engineOptions)},
          {"device_options", pairsOf(metadata.deviceOptions)}};
}

}  // namespace poppack
