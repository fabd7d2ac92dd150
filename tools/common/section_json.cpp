#include "common/section_json.hpp"

#include <array>

#include "poppack/json.hpp"

namespace poppack::tools {

Attribute targetJson(const Target& target) {
  const auto& [properties, features] = target;
  return Attributes{{"properties", Attributes(properties.begin(), properties.end())},
                    {"features", Attribute::List(features.begin(), features.end())}};
}

Attributes descriptorJson(const SectionInfo& section) {
  Descriptor descriptor = section.descriptor();
  Attributes json{{"kind", poppack::toString(section.kind())},
                  {"name", descriptor.name},
                  {"program", descriptor.program},
                  {"format", descriptor.format},
                  {"target", targetJson(descriptor.target)},
                  {"hash", descriptor.hash ? Attribute(descriptor.hash->toHex()) : Attribute()}};
  json["attributes"] = std::move(descriptor.attributes);
  if (section.kind() == Kind::Tensor || section.kind() == Kind::Feed) {
    json.merge(detail::tensorFields(section.tensorInfo()));
  }
  if (section.kind() == Kind::Tensor)
    json["replica_groups"] = plainNumber(descriptor.replicaGroups);
  if (section.kind() == Kind::Metadata) json.merge(fieldsOf(section.metadata()));
  return json;
}

const char* toString(Layout layout) {
  constexpr std::array kNames{"contiguous", "framed", "alias", "duplicate"};
  return kNames.at(static_cast<std::size_t>(layout));
}

const char* toString(Compression compression) {
  constexpr std::array kNames{"none", "zstd", "cross"};
  return kNames.at(static_cast<std::size_t>(compression));
}

}  // namespace poppack::tools
