#include "format/segment_rules.hpp"

#include <algorithm>

#include "format/descriptor_codec.hpp"
#include "support/fail.hpp"
#include "support/hashing.hpp"

namespace poppack::detail {
namespace {

void checkSectionCount(std::uint64_t count, const Limits& limits) {
  checkLimit(count, limits.maxSections, "the number of sections", "maxSections");
}

void requireNewIdentity(bool isNew) {
  if (!isNew) fail(ErrorCode::Conflict, "the segment already has this section");
}

}  // namespace

void SegmentRules::admit(const SectionInfo& info, const Limits& limits,
                         std::optional<Hash> inherited) {
  const std::uint32_t number = size();
  checkSectionCount(number + 1ULL, limits);
  const std::optional<Hash> stated = statedHashOf(info);
  requireSameHash(info, stated);
  requireNewIdentity(identities_.insert(identityOf(info)));

  const bool executable = info.kind() == Kind::Executable;
  if (!stated && !executable) return;
  Program& program = programs_[std::string(info.program())];
  if (stated) program.stated = stated;
  if (!executable) return;
  if (program.executables.empty() || !inherited) program.inherited = inherited;
  if (!program.partOf) program.partOf = info.partOf();
  program.executables.push_back(number);
}

void SegmentRules::requireSameHashAsParts(const SectionInfo& info) const {
  const std::optional<Hash> stated = statedHashOf(info);
  if (!stated) return;
  const std::string whole = info.partOf().value_or(std::string(info.program()));
  const auto requireSame = [&](const auto& entry) {
    if (entry.second.stated.value_or(*stated) == *stated) return;
    fail(ErrorCode::Conflict, "states the hash {}, but {} of the same program has {}", *stated,
         quote(entry.first), *entry.second.stated);
  };
  const auto own = programs_.find(whole);
  if (own != programs_.end() && whole != info.program()) requireSame(*own);
  const std::string prefix = whole + '/';
  for (auto part = programs_.lower_bound(prefix);
       part != programs_.end() && part->first.starts_with(prefix); ++part) {
    if (part->second.partOf != whole || !part->second.stated) continue;
    return requireSame(*part);  // The others agree with it.
  }
}

void SegmentRules::admitAfter(const SegmentRules& earlier, const SectionInfo& info,
                              const Limits& limits) {
  checkSectionCount(1ULL + earlier.size() + size(), limits);
  earlier.requireSameHash(info, statedHashOf(info));
  earlier.requireSameHashAsParts(info);
  requireNewIdentity(earlier.size() == 0 || !earlier.identities_.contains(identityOf(info)));
  admit(info, limits);
}

void SegmentRules::requireSameHash(const SectionInfo& info,
                                   const std::optional<Hash>& stated) const {
  const auto known = stated ? programs_.find(info.program()) : programs_.end();
  if (known == programs_.end() || known->second.stated.value_or(*stated) == *stated) return;
  fail(ErrorCode::Conflict, "states the hash {}, but its program already has {}", *stated,
       *known->second.stated);
}

ProgramHashes SegmentRules::programHashes(std::span<const Entry> entries) const {
  ProgramHashes hashes;
  for (const auto& [name, program] : programs_) {
    const std::optional<Hash> given = program.stated ? program.stated : program.inherited;
    hashes.emplace(name, given ? *given : entries[program.executables.front()].digest.value());
  }
  giveOneHashToParts(hashes, entries);
  return hashes;
}

void SegmentRules::giveOneHashToParts(ProgramHashes& hashes, std::span<const Entry> entries) const {
  std::map<std::string_view, std::vector<std::string>> membersByWhole;
  for (const auto& [name, program] : programs_) {
    if (program.partOf) membersByWhole[*program.partOf].push_back(name);
  }
  for (auto& [whole, members] : membersByWhole) {
    if (programs_.contains(whole)) members.emplace(members.begin(), whole);
    std::optional<Hash> stated;
    bool allInherit = true;
    std::vector<StoredHash> digests;
    for (const std::string& name : members) {
      const Program& member = programs_.at(name);
      if (!stated) stated = member.stated;
      allInherit = allInherit && (member.stated || member.inherited);
      for (const std::uint32_t number : member.executables)
        digests.push_back(entries[number].digest);
    }
    // Each keeps what it inherits, so that a rewrite does not hide that builds are mixed.
    if (allInherit) continue;
    const Hash shared = stated.value_or(hash128(digests));
    for (const std::string& name : members) {
      if (!programs_.at(name).stated) hashes[name] = shared;
    }
  }
}

bool SegmentRules::allows(const ProgramHashes& hashes) const {
  return std::ranges::equal(programs_, hashes, [](const auto& ours, const auto& theirs) {
    return ours.first == theirs.first &&
           ours.second.stated.value_or(theirs.second) == theirs.second;
  });
}

}  // namespace poppack::detail
