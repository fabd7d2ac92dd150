#include <map>

#include "common/files.hpp"
#include "common/text.hpp"
#include "os/files/file.hpp"
#include "plan.hpp"
#include "poppack/json.hpp"
#include "support/fail.hpp"
#include "support/field.hpp"
#include "support/path_text.hpp"

namespace poppack::tools {
namespace {

using detail::Field;
using Keys = std::vector<std::string_view>;

constexpr std::size_t kLargestManifest = 1 << 30;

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
  if (const auto v = field.find("compress"); v && v->is<std::string>()) {
    if (v->text() != "cross")
      v->refuse("expected true, false or \"cross\", not " + quote(v->text()));
    options.compression = Compression::Cross;
  } else if (v) {
    options.compression = v->boolean() ? Compression::Zstd : Compression::None;
  }
  if (const auto v = field.find("alignment")) options.alignment = v->number<std::uint32_t>();
  return options;
}

Keys descriptorKeys() {
  return {"kind", "name", "program", "format", "target", "hash", "attributes"};
}

Metadata readMetadata(const Field& field) {
  Attributes own = field.object();
  for (const std::string_view key : descriptorKeys()) own.erase(std::string(key));
  return metadataFrom(own, field.path());
}

Keys keysOf(Kind kind, bool alias) {
  Keys keys = descriptorKeys();
  const auto add = [&](const Keys& more) { keys.insert(keys.end(), more.begin(), more.end()); };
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
    PlannedSection section{.kind = kind, .origin = path_ + ": " + field.path()};
    const auto aliasOf = field.find("alias_of");
    if (kind == Kind::Metadata) {
      section.metadata = readMetadata(field);
    } else {
      field.allowOnly(keysOf(kind, aliasOf.has_value()));
    }
    section.descriptor = readDescriptor(field, kind);
    if (kind == Kind::Metadata) return section;
    section.options = readStorage(field);
    if (aliasOf) {
      section.aliasOf = findOriginal(*aliasOf, kind);
    } else {
      section.file = payloadPath(field.get("file"));
    }
    const bool saysType = field.find("type") || field.find("shape") || field.find("block_bytes") ||
                          field.find("block_elements");
    if (saysType || (!aliasOf && (kind == Kind::Tensor || kind == Kind::Feed))) {
      section.info = detail::tensorInfoOf(field);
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
    return file == "-" || isPipe(path_) ? file : toText(toPath(path_).parent_path() / toPath(file));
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
  return detail::withContext(path, [&] {
    const Attribute json = fromJson(readText(path));
    return ManifestReader(path).read(Field(json, ""));
  });
}

}  // namespace poppack::tools
