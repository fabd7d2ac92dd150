// What makes two descriptors the same, and what a section is called in messages.

#include "base/fail.hpp"
#include "format/descriptor_codec.hpp"

namespace poppack {
namespace detail {
namespace {

Attribute canonicalForm(const Target& target) {
  return Attributes{{"properties", Attributes(target.properties.begin(), target.properties.end())},
                    {"features", Attribute::List(target.features.begin(), target.features.end())}};
}

Attribute canonicalForm(const Hash& hash) { return hash.toHex(); }

Attribute canonicalForm(const TensorInfo& info) {
  return Attributes{{"type", info.type.name()},
                    {"block_elements", info.type.blockElements()},
                    {"block_bytes", info.type.blockBytes()},
                    {"shape", info.shape}};
}

Attribute canonicalPairs(const auto& pairs) {
  Attribute::List list;
  for (const auto& [key, value] : pairs) list.emplace_back(Attribute::List{key, value});
  return list;
}

Attribute canonicalForm(const Metadata& metadata) {
  Attribute::List anchors;
  for (const Anchor& anchor : metadata.anchors) {
    anchors.emplace_back(Attributes{{"name", anchor.name},
                                    {"handle", anchor.handle},
                                    {"tensor", canonicalForm(anchor.info)},
                                    {"direction", static_cast<unsigned>(anchor.direction)},
                                    {"per_replica", anchor.perReplica},
                                    {"programs", anchor.programs}});
  }
  Attributes form{{"load", metadata.flow.load},
                  {"main", metadata.flow.main},
                  {"save", metadata.flow.save},
                  {"program_names", canonicalPairs(metadata.flow.names)},
                  {"replication_factor", metadata.replicationFactor},
                  {"device_count", metadata.deviceCount},
                  {"process_count", metadata.processCount},
                  {"training", metadata.training},
                  {"iterations", metadata.iterations},
                  {"seed_handle", metadata.seedHandle},
                  {"engine_options", canonicalPairs(metadata.engineOptions)},
                  {"device_options", canonicalPairs(metadata.deviceOptions)}};
  form.emplace("anchors", std::move(anchors));
  return form;
}

template <typename T>
Attribute formOrNull(const std::optional<T>& value) {
  return value ? canonicalForm(*value) : Attribute();
}

}  // namespace

std::string identityOf(const SectionInfo& info) {
  std::string identity = std::to_string(static_cast<int>(info.kind()));
  const auto add = [&](char role, std::string_view text) {
    identity.append(1, role).append(std::to_string(text.size())).append(1, ':').append(text);
  };
  add('p', info.program());
  add('n', info.name());
  const Target target = targetOf(info);
  for (const auto& [key, value] : target.properties) {
    add('k', key);
    add('v', value);
  }
  for (const std::string& feature : target.features) add('f', feature);
  return identity;
}

std::string describeSection(Kind kind, std::string_view name, std::string_view program,
                            const Target& target) {
  constexpr std::size_t kLongestShown = 256;
  const auto shown = [](std::string_view text) {
    return quote(text.substr(0, kLongestShown)) + (text.size() > kLongestShown ? "..." : "");
  };
  std::string text = toString(kind);
  if (kind != Kind::Metadata || !name.empty()) text += ' ' + shown(name);
  if (kind != Kind::Executable && !program.empty()) text += " of program " + shown(program);
  if (target != Target()) text += " for " + target.toString();
  return text;
}

}  // namespace detail

std::string toString(Kind kind) {
  switch (kind) {
    case Kind::Executable: return "executable";
    case Kind::Metadata: return "metadata";
    case Kind::Opaque: return "opaque";
    case Kind::Tensor: return "tensor";
    case Kind::Feed: return "feed";
    case Kind::Signature: return "signature";
  }
  return "kind-" + std::to_string(static_cast<int>(kind));
}

std::string SectionInfo::toString() const {
  return detail::describeSection(kind(), name(), program(), detail::targetOf(*this));
}

Attribute SectionInfo::canonical() const {
  auto [kind, common, tensor, metadata] = detail::decodeDescriptor(*this);
  Attributes form{{"kind", static_cast<unsigned>(kind)},
                  {"name", common.name},
                  {"program", common.program},
                  {"format", common.format},
                  {"target", detail::canonicalForm(common.target)},
                  {"hash", detail::formOrNull(common.hash)},
                  {"tensor", detail::formOrNull(tensor)},
                  {"replica_groups", common.replicaGroups}};
  form.emplace("attributes", std::move(common.attributes));
  form.emplace("metadata", detail::formOrNull(metadata));
  return form;
}

}  // namespace poppack
