#include "values.hpp"

#include <array>

namespace poppack::python {
namespace {

using namespace nb::literals;

constexpr std::array<std::string_view, 3> kDirections{"unknown", "input", "output"};

nb::object classOf(const char* name) { return nb::module_::import_("poppack._values").attr(name); }

// Makes one of the dataclasses from keyword arguments.
nb::object dataclassOf(const char* name, auto&&... fields) {
  const nb::object keywords = nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
      std::forward<decltype(fields)>(fields)...);
  return callBack(classOf(name), nb::tuple(), keywords);
}

bool isMapping(nb::handle value) {
  return nb::isinstance(value, nb::module_::import_("collections.abc").attr("Mapping"));
}

template <typename T>
T fieldOf(nb::handle object, const char* name) {
  return valueOf<T>(object.attr(name), name);
}

Attribute integerFrom(nb::handle value) {
  std::int64_t number = 0;
  if (!nb::isinstance(value, classOf("Unsigned")) && nb::try_cast(value, number)) return number;
  return valueOf<std::uint64_t>(value, "an integer attribute, which has 64 bits,");
}

Attribute attributeFrom(nb::handle value, std::uint64_t depth) {
  // Also ends a list that holds itself.
  if (depth > Limits().maxNesting) {
    throw Error(ErrorCode::LimitExceeded, "an attribute's lists and maps nest too deeply");
  }
  PyObject* object = value.ptr();
  if (value.is_none()) return nullptr;
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return integerFrom(value);
  if (nb::isinstance(value, classOf("Float32"))) return nb::cast<float>(value);
  if (PyFloat_Check(object)) return nb::cast<double>(value);
  if (PyUnicode_Check(object)) return valueOf<std::string>(value, "an attribute");
  if (PyBytes_Check(object) || PyByteArray_Check(object) || PyMemoryView_Check(object)) {
    const nb::bytes copy(value);
    const Bytes bytes(copy.data(), copy.size());
    return Attribute::Blob(bytes.begin(), bytes.end());
  }
  if (PyList_Check(object) || PyTuple_Check(object)) {
    Attribute::List list;
    for (const nb::handle item : value) list.push_back(attributeFrom(item, depth + 1));
    return list;
  }
  if (isMapping(value)) {
    Attributes map;
    for (const nb::handle name : value) {
      map[valueOf<std::string>(name, "an attribute's name")] =
          attributeFrom(value[name], depth + 1);
    }
    return map;
  }
  // NumPy's scalars. Not its arrays: as lists they would lose their type, which a key must not.
  if (nb::isinstance(value, nb::module_::import_("numpy").attr("generic"))) {
    const auto kind = nb::cast<std::string>(value.attr("dtype").attr("kind"));
    const bool isNumber = kind == "b" || kind == "i" || kind == "u" || kind == "f";
    if (isNumber && fieldOf<std::size_t>(value, "itemsize") <= sizeof(double)) {
      return attributeFrom(value.attr("item")(), depth);
    }
  }
  refuseValue(value, "an attribute");
}

struct AttributeToPython {
  nb::object operator()(std::monostate /*null*/) const { return nb::none(); }
  nb::object operator()(std::uint64_t number) const { return classOf("Unsigned")(number); }
  nb::object operator()(float number) const { return classOf("Float32")(number); }
  nb::object operator()(const Attribute::Blob& blob) const {
    return nb::bytes(blob.data(), blob.size());
  }
  nb::object operator()(const Attribute::List& items) const {
    nb::list list;
    for (const Attribute& item : items) list.append(toPython(item));
    return list;
  }
  nb::object operator()(const Attributes& items) const {
    nb::dict dict;
    for (const auto& [name, item] : items) dict[nb::cast(name)] = toPython(item);
    return dict;
  }
  nb::object operator()(const auto& plain) const { return nb::cast(plain); }
};

Hash hashFrom(nb::handle value) {
  if (PyUnicode_Check(value.ptr())) return Hash::fromHex(valueOf<std::string>(value, "hash"));
  Hash hash;
  if (!PyLong_Check(value.ptr()) || !nb::try_cast(value >> nb::int_(64), hash.high)) {
    refuseValue(value, "hash, which is 128 bits without a sign,");
  }
  hash.low = PyLong_AsUnsignedLongLongMask(value.ptr());
  return hash;
}

Anchor anchorFrom(nb::handle anchor) {
  const auto* direction = std::ranges::find(kDirections, fieldOf<std::string>(anchor, "direction"));
  if (direction == kDirections.end()) refuseValue(anchor.attr("direction"), "direction");
  return {fieldOf<std::string>(anchor, "name"),
          fieldOf<std::string>(anchor, "handle"),
          tensorInfoFrom(anchor.attr("info")),
          static_cast<Direction>(direction - kDirections.begin()),
          fieldOf<bool>(anchor, "per_replica"),
          fieldOf<std::vector<std::uint32_t>>(anchor, "programs")};
}

}  // namespace

void refuseValue(nb::handle value, std::string_view what) {
  const nb::object shown = nb::module_::import_("reprlib").attr("repr")(value);
  const nb::str message = nb::str("{} cannot be {} ({})").format(what, shown, nb::inst_name(value));
  PyErr_SetObject(PyExc_TypeError, message.ptr());
  throw nb::python_error();
}

nb::object toPython(const Attribute& value) {
  return std::visit(AttributeToPython(), value.value());
}

nb::object toPython(const Hash& hash) {
  return (nb::int_(hash.high) << nb::int_(64)) | nb::int_(hash.low);
}

nb::object toPython(const std::optional<Hash>& hash) { return hash ? toPython(*hash) : nb::none(); }

nb::object toPython(const Target& target) {
  return callBack(classOf("Target"), nb::make_tuple(target.properties, target.features));
}

nb::object toPython(const TensorInfo& info) {
  const ElementType& type = info.type;
  const auto block = std::pair(type.blockElements(), type.blockBytes());
  return callBack(classOf("TensorInfo"),
                  nb::make_tuple(type.name(), info.shape,
                                 type.standard() ? std::nullopt : std::optional(block)));
}

nb::object toPython(const std::vector<Anchor>& anchors) {
  nb::list list;
  for (const Anchor& anchor : anchors) {
    const auto direction = static_cast<std::size_t>(anchor.direction);
    list.append(
        dataclassOf("Anchor", "name"_a = anchor.name, "info"_a = toPython(anchor.info),
                    "direction"_a = kDirections[direction < kDirections.size() ? direction : 0],
                    "handle"_a = anchor.handle, "per_replica"_a = anchor.perReplica,
                    "programs"_a = anchor.programs));
  }
  return list;
}

nb::object toPython(const Metadata& metadata) {
  const ProgramFlow& flow = metadata.flow;
  return dataclassOf(
      "Metadata", "anchors"_a = toPython(metadata.anchors),
      "flow"_a = dataclassOf("ProgramFlow", "load"_a = flow.load, "main"_a = flow.main,
                             "save"_a = flow.save, "names"_a = flow.names),
      "replication_factor"_a = metadata.replicationFactor, "device_count"_a = metadata.deviceCount,
      "process_count"_a = metadata.processCount, "training"_a = metadata.training,
      "iterations"_a = metadata.iterations, "seed_handle"_a = metadata.seedHandle,
      "engine_options"_a = metadata.engineOptions, "device_options"_a = metadata.deviceOptions);
}

Attributes attributesFrom(nb::handle mapping) {
  if (mapping.is_none()) return {};
  if (!isMapping(mapping)) refuseValue(mapping, "a map of names to values");
  return attributeFrom(mapping, 0).as<Attributes>();
}

Kind kindFrom(std::string_view name) {
  for (const Kind kind : {Kind::Executable, Kind::Metadata, Kind::Opaque, Kind::Tensor, Kind::Feed,
                          Kind::Signature}) {
    if (toString(kind) == name) return kind;
  }
  throw Error(ErrorCode::InvalidArgument,
              "no kind of section is called " + Attribute(name).toString());
}

std::optional<Target> targetFrom(nb::handle target) {
  using Properties = std::map<std::string, std::string>;
  if (target.is_none()) return std::nullopt;
  if (isMapping(target)) return Target{valueOf<Properties>(target, "a target of strings")};
  if (!nb::isinstance(target, classOf("Target"))) refuseValue(target, "a target");
  return Target{fieldOf<Properties>(target, "properties"),
                fieldOf<std::set<std::string>>(target, "features")};
}

Scope scopeFrom(nb::handle device, std::optional<std::string> program) {
  Scope scope{std::move(program)};
  if (PyUnicode_Check(device.ptr())) {
    scope.targets = targetsOf(valueOf<std::string>(device, "device"));
  } else if (PyList_Check(device.ptr()) || PyTuple_Check(device.ptr())) {
    for (const nb::handle one : device) {
      if (one.is_none()) refuseValue(one, "a target");
      scope.targets.push_back(targetFrom(one).value());
    }
    if (scope.targets.empty())
      throw Error(ErrorCode::InvalidArgument, "the list of targets is empty");
  } else if (const auto target = targetFrom(device)) {
    scope.targets = {*target};
  }
  return scope;
}

TensorInfo tensorInfoFrom(nb::handle info) {
  if (!nb::isinstance(info, classOf("TensorInfo"))) refuseValue(info, "a TensorInfo");
  const auto name = fieldOf<std::string>(info, "dtype");
  const auto block = fieldOf<std::optional<std::pair<std::uint32_t, std::uint32_t>>>(info, "block");
  return {block ? ElementType(name, block->first, block->second) : ElementType::fromName(name),
          fieldOf<std::vector<std::uint64_t>>(info, "shape")};
}

Metadata metadataFrom(nb::handle metadata) {
  using Numbers = std::vector<std::uint32_t>;
  if (!nb::isinstance(metadata, classOf("Metadata"))) refuseValue(metadata, "a Metadata");
  std::vector<Anchor> anchors;
  for (const nb::handle anchor : metadata.attr("anchors")) anchors.push_back(anchorFrom(anchor));
  const nb::object flow = metadata.attr("flow");
  return {std::move(anchors),
          {fieldOf<Numbers>(flow, "load"), fieldOf<Numbers>(flow, "main"),
           fieldOf<Numbers>(flow, "save"),
           fieldOf<std::map<std::uint32_t, std::string>>(flow, "names")},
          fieldOf<std::uint32_t>(metadata, "replication_factor"),
          fieldOf<std::uint32_t>(metadata, "device_count"),
          fieldOf<std::uint32_t>(metadata, "process_count"),
          fieldOf<bool>(metadata, "training"),
          fieldOf<std::uint64_t>(metadata, "iterations"),
          fieldOf<std::string>(metadata, "seed_handle"),
          fieldOf<Metadata::Options>(metadata, "engine_options"),
          fieldOf<Metadata::Options>(metadata, "device_options")};
}

Descriptor descriptorFrom(const nb::dict& fields) {
  const auto item = [&](const char* name) { return fields.attr("get")(name); };
  Descriptor descriptor{.name = valueOf<std::string>(item("name"), "name"),
                        .target = targetFrom(item("target")).value_or(Target()),
                        .attributes = attributesFrom(item("attributes"))};
  takeItem(fields, "program", descriptor.program);
  takeItem(fields, "format", descriptor.format);
  takeItem(fields, "replica_groups", descriptor.replicaGroups);
  if (!item("hash").is_none()) descriptor.hash = hashFrom(item("hash"));
  std::optional<std::string> whole;
  takeItem(fields, "part_of", whole);
  return whole ? asPartOf(*whole, std::move(descriptor)) : descriptor;
}

}  // namespace poppack::python
