#include "capi/descriptors.hpp"

#include "poppack/json.hpp"
#include "support/field.hpp"

namespace poppack::capi {
namespace {

Attribute withPlainNumbers(const Attribute& value) {
  if (const auto* number = std::get_if<std::uint64_t>(&value.value())) {
    return detail::plainNumber(*number);
  }
  if (const auto* list = std::get_if<Attribute::List>(&value.value())) {
    Attribute::List plain;
    for (const Attribute& item : *list) plain.push_back(withPlainNumbers(item));
    return plain;
  }
  const auto* map = std::get_if<Attributes>(&value.value());
  if (map == nullptr) return value;
  Attributes plain;
  for (const auto& [key, item] : *map) plain.emplace(key, withPlainNumbers(item));
  return plain;
}

}  // namespace

Attributes attributesFrom(poppack_text json, const char* name) {
  if (json.size == 0) return {};
  const Attribute value = detail::withContext(name, [&] { return fromJson(textOf(json)); });
  const auto* map = std::get_if<Attributes>(&value.value());
  if (map == nullptr) fail(ErrorCode::InvalidArgument, "{}: expected a JSON object", name);
  return *map;
}

std::string jsonOf(const Attributes& attributes) {
  return attributes.empty() ? "" : toJson(attributes);
}

Target targetFrom(const poppack_target& target) {
  Target result;
  for (const auto& [key, value] : arrayOf(target.properties, target.property_count, "properties")) {
    if (result.properties.emplace(textOf(key), textOf(value)).second) continue;
    fail(ErrorCode::InvalidArgument, "a target has the property {} twice",
         detail::quote(textOf(key)));
  }
  for (const poppack_text& feature : arrayOf(target.features, target.feature_count, "features")) {
    result.features.insert(textOf(feature));
  }
  return result;
}

Scope scopeFrom(const poppack_scope& scope) {
  Scope result;
  if (scope.program.data != nullptr) result.program = textOf(scope.program);
  if (scope.target != nullptr && scope.device != nullptr) {
    fail(ErrorCode::InvalidArgument, "give a device or a target, but not both");
  }
  if (scope.target != nullptr) result.targets = {targetFrom(*scope.target)};
  if (scope.device != nullptr) result.targets = targetsOf(scope.device);
  return result;
}

GivenDescriptor::GivenDescriptor(const poppack_descriptor* descriptor) {
  const poppack_descriptor given = copyIn(&required(descriptor, "descriptor"), "descriptor");
  kind = static_cast<Kind>(std::min<std::uint32_t>(given.kind, UINT16_MAX));
  common = {textOf(given.name),
            textOf(given.program),
            textOf(given.format),
            targetFrom(given.target),
            given.hash == nullptr ? std::nullopt : std::optional(hashOf(*given.hash)),
            std::max(given.replica_groups, 1U),
            attributesFrom(given.attributes, "attributes")};
  metadata = textOf(given.metadata);
  if (!metadata.empty() && kind != Kind::Metadata) {
    fail(ErrorCode::InvalidArgument, "only a section of the kind metadata has metadata");
  }
  const bool hasBlocks = given.block_elements != 0 || given.block_bytes != 0;
  if (given.element_type.size == 0 && given.rank == 0 && !hasBlocks) return;
  const std::string type = textOf(given.element_type);
  const std::span shape = arrayOf(given.shape, given.rank, "shape");
  tensor = {hasBlocks ? ElementType(type, given.block_elements, given.block_bytes)
                      : ElementType::fromName(type),
            {shape.begin(), shape.end()}};
}

// The canonical form has a tensor and metadata even for a kind of a later release.
ShownDescriptor::ShownDescriptor(const SectionInfo& section)
    : common_(section.descriptor()), attributes_(jsonOf(common_.attributes)) {
  for (const auto& [key, value] : common_.target.properties)
    properties_.push_back({toC(key), toC(value)});
  for (const std::string& feature : common_.target.features) features_.push_back(toC(feature));
  hash_ = toC(common_.hash.value_or(Hash()));
  const Attribute canonical = section.canonical();
  const auto& fields = canonical.as<Attributes>();
  if (fields.at("metadata") != nullptr) metadata_ = toJson(withPlainNumbers(fields.at("metadata")));
  if (fields.at("tensor") != nullptr) {
    const TensorInfo info = section.tensorInfo();
    elementType_ = info.type.name();
    shape_ = info.shape;
    shown_.block_elements = info.type.blockElements();
    shown_.block_bytes = info.type.blockBytes();
  }
  shown_.struct_size = sizeof shown_;
  shown_.kind = static_cast<std::uint32_t>(section.kind());
  shown_.replica_groups = common_.replicaGroups;
  shown_.name = toC(common_.name);
  shown_.program = toC(common_.program);
  shown_.format = toC(common_.format);
  shown_.target = {properties_.data(), properties_.size(), features_.data(), features_.size()};
  shown_.hash = common_.hash ? &hash_ : nullptr;
  shown_.element_type = toC(elementType_);
  shown_.shape = shape_.data();
  shown_.rank = shape_.size();
  shown_.attributes = toC(attributes_);
  shown_.metadata = toC(metadata_);
}

}  // namespace poppack::capi
