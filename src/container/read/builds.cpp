#include "container/read/builds.hpp"

#include <algorithm>
#include <unordered_map>

#include "format/descriptor_codec.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// Tells the hash that someone gave to a section's build, if anyone did.
class GivenHashes {
 public:
  // Weights and feeds outlive a build, so they have one only if they state it.
  std::optional<Hash> of(const Section& section) {
    const std::optional<Hash> stated = statedHashOf(section);
    if (stated || section.kind() == Kind::Tensor || section.kind() == Kind::Feed) return stated;
    const std::optional<Hash> listed = listedHashOf(section);
    if (!listed) return std::nullopt;
    const Index& index = Access::segment(section)->index;
    const auto [isDigest, isNew] = isDigest_.try_emplace({&index, section.program()});
    if (isNew) {
      isDigest->second = std::ranges::any_of(
          index.candidates(section.program(), section.program()),
          [&](const Key& key) { return index.entry(key.section).digest.value() == *listed; });
    }
    return isDigest->second ? std::nullopt : listed;
  }

 private:
  // Whether the hash that an index lists for a program is merely an executable's digest.
  std::map<std::pair<const Index*, std::string_view>, bool> isDigest_;
};

}  // namespace

std::optional<Hash> listedHashOf(const Section& section) {
  const ProgramHashes& hashes = Access::segment(section)->index.tables().programs;
  const auto found = hashes.find(std::string(section.program()));
  return found == hashes.end() ? std::nullopt : std::optional(found->second);
}

void InheritedHashes::addEarlier(const std::shared_ptr<const Segment>& segment) {
  for (const auto& [name, hash] : segment->index.tables().programs) {
    Program& program = programs_[name];
    program.latestHash = hash;
    program.unread.push_back(segment);
  }
}

std::optional<Hash> InheritedHashes::hashFor(const SectionInfo& executable) {
  const auto found = programs_.find(executable.name());
  if (found == programs_.end()) {
    const std::optional<std::string> whole = executable.partOf();
    const auto ofWhole = whole ? programs_.find(*whole) : programs_.end();
    return ofWhole == programs_.end() ? std::nullopt : std::optional(ofWhole->second.latestHash);
  }
  auto& [name, program] = *found;
  for (; !program.unread.empty(); program.unread.pop_back()) {
    const auto& segment = program.unread.back();
    for (const Key& key : segment->index.candidates(name, name)) {
      program.identities.insert(identityOf(sectionAt(segment, key.section)));
    }
  }
  if (program.identities.contains(identityOf(executable))) return std::nullopt;
  return program.latestHash;
}

void requireSameBuilds(std::span<const Section> sections, ErrorCode code) {
  GivenHashes given;
  std::unordered_map<std::string_view, std::pair<const Section*, Hash>> firstWithHash;
  for (const Section& section : sections) {
    if (const auto hash = given.of(section))
      firstWithHash.try_emplace(section.program(), &section, *hash);
  }
  for (const Section& section : sections) {
    const auto found = firstWithHash.find(section.program());
    if (found == firstWithHash.end()) continue;
    const auto& [first, expected] = found->second;
    const auto hash =
        section.kind() == Kind::Executable ? listedHashOf(section) : given.of(section);
    if (!hash || *hash == expected) continue;
    failAt(section, code,
           fmt::format("it is from a build with hash {}, but {} is from one with {}", *hash,
                       contextOf(*first), expected));
  }
}

void requireStillTied(const Section& alias, const Section& replacement) {
  if (replacement.digest() == alias.digest()) return;
  failAt(alias, ErrorCode::Conflict,
         fmt::format("its original is replaced by {}, so it must be replaced too",
                     contextOf(replacement)));
}

}  // namespace poppack::detail
