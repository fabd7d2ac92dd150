#include "container/builds.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "format/descriptor_codec.hpp"

namespace poppack::detail {
namespace {

// The hash that someone gave to the section's build, if anyone did. Weights and feeds outlive a
// build, so they have one only if they state it.
std::optional<Hash> givenHashOf(const Section& section) {
  const std::optional<Hash> stated = statedHashOf(section);
  if (stated || section.kind() == Kind::Tensor || section.kind() == Kind::Feed) return stated;
  const std::optional<Hash> listed = listedHashOf(section);
  if (!listed) return std::nullopt;
  const Index& index = Access::segment(section)->index;
  const bool isDigest = std::ranges::any_of(
      index.candidates(section.program(), section.program()),
      [&](const Key& key) { return index.entry(key.section).digest.value() == *listed; });
  return isDigest ? std::nullopt : listed;
}

}  // namespace

std::optional<Hash> listedHashOf(const Section& section) {
  const ProgramHashes& hashes = Access::segment(section)->index.tables().programs;
  const auto found = hashes.find(std::string(section.program()));
  return found == hashes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Hash> hashForAppended(const Segments& earlier, const SectionInfo& executable) {
  std::optional<Hash> hash;
  const std::string identity = identityOf(executable);
  for (const auto& segment : earlier) {
    const ProgramHashes& programs = segment->index.tables().programs;
    const auto found = programs.find(std::string(executable.name()));
    if (found == programs.end()) continue;
    hash = found->second;
    for (const Key& key : segment->index.candidates(executable.name(), executable.name())) {
      if (identityOf(sectionAt(segment, key.section)) == identity) return std::nullopt;
    }
  }
  return hash;
}

void requireSameBuilds(std::span<const Section> sections, ErrorCode code) {
  std::unordered_map<std::string_view, std::pair<const Section*, Hash>> witnesses;
  for (const Section& section : sections) {
    if (const auto hash = givenHashOf(section))
      witnesses.try_emplace(section.program(), &section, *hash);
  }
  for (const Section& section : sections) {
    const auto found = witnesses.find(section.program());
    if (found == witnesses.end()) continue;
    const auto& [witness, expected] = found->second;
    const auto hash =
        section.kind() == Kind::Executable ? listedHashOf(section) : givenHashOf(section);
    if (!hash || *hash == expected) continue;
    failAt(section, code,
           concat("it is from a build with hash ", *hash, ", but ", contextOf(*witness),
                  " is from one with ", expected));
  }
}

void requireStillTied(const Section& alias, const Section& replacement) {
  if (replacement.digest() == alias.digest()) return;
  failAt(alias, ErrorCode::Conflict,
         concat("its original is replaced by ", contextOf(replacement),
                ", so it must be replaced too"));
}

}  // namespace poppack::detail
