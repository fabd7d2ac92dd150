// What makes two descriptors the same, and what a section is called in messages.

#include <array>
#include <bit>

#include "format/canonical.hpp"
#include "format/descriptor_codec.hpp"
#include "format/flat.hpp"
#include "support/access.hpp"
#include "support/attribute_encoder.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace detail {
namespace {

void addAll(AttributeEncoder& out, const auto& values) {
  out.beginList(values.size());
  for (const auto& value : values) out.add(value);
}

void addPairs(AttributeEncoder& out, const auto& pairs) {
  out.beginList(pairs.size());
  for (const auto& [key, value] : pairs) out.add(Attribute::List{key, value});
}

// The canonical forms of spec/format.md, each with its keys in order.

// A checked target is in order already.
void addCanonical(AttributeEncoder& out, const schema::Target* target) {
  const auto* features = target == nullptr ? nullptr : target->features();
  const auto* properties = target == nullptr ? nullptr : target->properties();
  out.beginMap(2);
  out.key("features").beginList(flatbuffers::VectorLength(features));
  forEachIn(features, [&](const auto& feature) { out.addText(textOf(&feature)); });
  out.key("properties").beginMap(flatbuffers::VectorLength(properties));
  forEachIn(properties,
            [&](const auto& pair) { out.key(textOf(pair.key())).addText(textOf(pair.value())); });
}

void addCanonical(AttributeEncoder& out, const TensorInfo& info) {
  out.beginMap(4);
  out.key("block_bytes").add(info.type.blockBytes());
  out.key("block_elements").add(info.type.blockElements());
  addAll(out.key("shape"), info.shape);
  out.key("type").addText(info.type.name());
}

void addCanonical(AttributeEncoder& out, const Anchor& anchor) {
  out.beginMap(6);
  out.key("direction").add(static_cast<unsigned>(anchor.direction));
  out.key("handle").addText(anchor.handle);
  out.key("name").addText(anchor.name);
  out.key("per_replica").add(anchor.perReplica);
  addAll(out.key("programs"), anchor.programs);
  addCanonical(out.key("tensor"), anchor.info);
}

void addCanonical(AttributeEncoder& out, const Metadata& metadata) {
  out.beginMap(13);
  out.key("anchors").beginList(metadata.anchors.size());
  for (const Anchor& anchor : metadata.anchors) addCanonical(out, anchor);
  out.key("device_count").add(metadata.deviceCount);
  addPairs(out.key("device_options"), metadata.deviceOptions);
  addPairs(out.key("engine_options"), metadata.engineOptions);
  out.key("iterations").add(metadata.iterations);
  addAll(out.key("load"), metadata.flow.load);
  addAll(out.key("main"), metadata.flow.main);
  out.key("process_count").add(metadata.processCount);
  addPairs(out.key("program_names"), metadata.flow.names);
  out.key("replication_factor").add(metadata.replicationFactor);
  addAll(out.key("save"), metadata.flow.save);
  out.key("seed_handle").addText(metadata.seedHandle);
  out.key("training").add(metadata.training);
}

}  // namespace

// Straight from the FlatBuffer, since checking a signature needs this of every section.
void addCanonicalDescriptor(AttributeEncoder& out, const SectionInfo& info) {
  const auto& root = *flatbuffers::GetRoot<schema::Descriptor>(Access::descriptor(info).data());
  out.beginMap(10);
  const Bytes attributes = elementsOf<std::byte>(root.attributes());
  out.key("attributes");
  attributes.empty() ? out.beginMap(0) : out.addEncoded(attributes);
  out.key("format").addText(textOf(root.format()));
  const std::optional<Hash> hash = statedHashOf(info);
  out.key("hash");
  hash ? out.addHex(*hash) : out.add({});
  out.key("kind").add(unsigned{root.kind()});
  out.key("metadata");
  root.metadata() != nullptr ? addCanonical(out, info.metadata()) : out.add({});
  out.key("name").addText(textOf(root.name()));
  out.key("program").addText(textOf(root.program()));
  out.key("replica_groups").add(root.replica_groups());
  addCanonical(out.key("target"), root.target());
  out.key("tensor");
  root.tensor() != nullptr ? addCanonical(out, info.tensorInfo()) : out.add({});
}

std::string identityOf(const SectionInfo& info) {
  std::string identity;
  identity.reserve(info.program().size() + info.name().size() + 16);
  const auto addNumber = [&](char role, std::size_t number) {
    const auto bytes = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(number));
    identity.push_back(role);
    identity.append(bytes.data(), bytes.size());
  };
  const auto add = [&](char role, std::string_view text) {
    addNumber(role, text.size());
    identity.append(text);
  };
  addNumber('K', static_cast<std::size_t>(info.kind()));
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
  return detail::decodeAttribute(canonicalBytes(), {.maxNesting = UINT64_MAX});
}

Attribute::Blob SectionInfo::canonicalBytes() const {
  detail::AttributeEncoder out(detail::Access::descriptor(*this).size() + 512);
  detail::addCanonicalDescriptor(out, *this);
  return out.take();
}

}  // namespace poppack
