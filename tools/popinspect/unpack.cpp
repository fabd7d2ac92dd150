#include <fmt/core.h>

#include <map>
#include <set>

#include "common/files.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"
#include "popinspect/payload_file.hpp"
#include "popinspect/verbs.hpp"
#include "poppack/json.hpp"

namespace poppack::tools {
namespace {

namespace fs = std::filesystem;

// A manifest is one segment, so it gets one section of each identity, and no signature.
std::vector<Section> winners(const Reader& reader) {
  std::vector<Section> sections = reader.sections();
  std::erase_if(sections, [&](const Section& section) {
    if (section.kind() == Kind::Signature) return true;
    const Scope exactly{std::string(section.program()), section.descriptor().target};
    return reader.get(section.kind(), section.name(), exactly) != section;
  });
  return sections;
}

// What is left out of a manifest means the same.
void dropDefaults(Attributes& json) {
  static const Attributes kDefaults{
      {"program", ""},
      {"format", ""},
      {"hash", nullptr},
      {"attributes", Attributes()},
      {"replica_groups", 1},
      {"target", Attributes{{"properties", Attributes()}, {"features", Attribute::List()}}}};
  for (const auto& [key, value] : kDefaults) {
    if (json.contains(key) && json[key] == value) json.erase(key);
  }
}

class Unpacker {
 public:
  Unpacker(const Reader& reader, fs::path folder)
      : folder_(std::move(folder)), segments_(reader.segments()), sections_(winners(reader)) {
    std::map<std::string_view, Hash> hashes;
    for (const Section& section : sections_) {
      // One segment has one hash for a program, which must not come to vouch for other code.
      if (const auto hash = hashOf(section);
          hash && hashes.emplace(section.program(), *hash).first->second != *hash) {
        throw Error(ErrorCode::Conflict,
                    fmt::format("{}: {} has another hash than the rest of its program",
                                segments_[section.segment()].source, section.toString()));
      }
      ++sameName_[{section.kind(), section.name()}];
      if (section.descriptor().hash) hashSettled_.emplace(section.program());
    }
  }

  Attribute::List writePayloads() {
    ProgressBar progress("unpacking", storedPayloadSize(sections_));
    Attribute::List list;
    for (const Section& section : sections_) {
      Attributes json = descriptorJson(section);
      keepHash(section, json);
      dropDefaults(json);
      if (section.kind() != Kind::Metadata) addPayload(section, list.size(), json, progress);
      list.emplace_back(std::move(json));
    }
    return list;
  }

  const std::vector<fs::path>& written() const { return written_; }

 private:
  std::optional<Hash> hashOf(const Section& section) const {
    if (section.kind() != Kind::Executable) return section.descriptor().hash;
    const auto& programs = segments_[section.segment()].programs;
    const auto listed = programs.find(std::string(section.program()));
    return listed == programs.end() ? std::nullopt : std::optional(listed->second);
  }

  // A hash that was carried over from another file has to be stated, or it would change.
  void keepHash(const Section& section, Attributes& json) {
    if (section.kind() != Kind::Executable || !hashSettled_.insert(section.program()).second)
      return;
    if (const auto hash = hashOf(section); hash && hash != section.digest())
      json["hash"] = hash->toHex();
  }

  void addPayload(const Section& section, std::size_t place, Attributes& json,
                  ProgressBar& progress) {
    const Section root = section.layout() == Layout::Alias ? *section.original() : section;
    const auto [first, isNew] =
        ties_.emplace(std::tuple(root.segment(), root.kind(), root.program(), root.name(),
                                 root.digest(), root.descriptor().target.toString()),
                      place);
    if (!isNew && sections_[first->second].kind() == section.kind()) {
      const std::string_view name = sections_[first->second].name();
      json["alias_of"] = sameName_[{section.kind(), name}] == 1 ? name : plainNumber(first->second);
      return;
    }
    // The number keeps names apart, also where the file system ignores case.
    const std::string file = fmt::format("{:04}-{}", place, safeFileName(section));
    writePayload(section, *Sink::toFile(folder_ / file), progress);
    written_.push_back(folder_ / file);
    json["file"] = file;
    if (section.layout() == Layout::Framed && section.storedSize() < section.size()) {
      json["compress"] = true;
    }
  }

  fs::path folder_;
  std::vector<fs::path> written_;
  std::vector<SegmentInfo> segments_;
  std::vector<Section> sections_;
  std::map<std::pair<Kind, std::string_view>, std::size_t> sameName_;
  std::set<std::string_view> hashSettled_;
  std::map<std::tuple<std::size_t, Kind, std::string_view, std::string_view, Hash, std::string>,
           std::size_t>
      ties_;
};

}  // namespace

Exit unpack(const SectionChoice& choice, const std::string& folder) {
  if (folder == "-") throw UsageError("unpack needs a folder");
  const Reader reader = openReader(choice);
  Unpacker unpacker(reader, folder);
  Attributes manifest{{"attributes", reader.attributes()}};

  const bool created = fs::create_directories(localPath(folder));
  if (!fs::is_empty(folder)) throw Error(ErrorCode::Io, folder + ": the folder is not empty");
  try {
    manifest["sections"] = unpacker.writePayloads();
    writeText(toJson(std::move(manifest), 2) + '\n',
              *Sink::toFile(fs::path(folder) / "manifest.json"));
  } catch (...) {
    std::error_code ignored;
    for (const fs::path& written : unpacker.written()) fs::remove(written, ignored);
    if (created) fs::remove(folder, ignored);
    throw;
  }
  return Exit::Fine;
}

}  // namespace poppack::tools
