#include "format/segment_rules.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "format/descriptor_codec.hpp"

namespace poppack::detail {

void SegmentRules::admit(const SectionInfo& info, const Limits& limits,
                         std::optional<Hash> inherited) {
  const std::uint32_t number = size();
  checkLimit(number + 1ULL, limits.maxSections, "the number of sections", "maxSections");
  const std::optional<Hash> stated = statedHashOf(info);
  if (const auto known = programs_.find(info.program());
      stated && known != programs_.end() && known->second.stated.value_or(*stated) != *stated) {
    fail(ErrorCode::Conflict, "states the hash ", *stated, ", but its program already has ",
         *known->second.stated);
  }
  if (!identities_.insert(identityOf(info))) {
    fail(ErrorCode::Conflict, "the segment already has this section");
  }

  const bool executable = info.kind() == Kind::Executable;
  if (!stated && !executable) return;
  Program& program = programs_[std::string(info.program())];
  if (stated) program.stated = stated;
  if (executable && !program.firstExecutable) {
    program.firstExecutable = number;
    program.inherited = inherited;
  }
  if (executable && !inherited) program.inherited.reset();
}

ProgramHashes SegmentRules::programHashes(std::span<const Entry> entries) const {
  ProgramHashes hashes;
  for (const auto& [name, program] : programs_) {
    const std::optional<Hash> given = program.stated ? program.stated : program.inherited;
    hashes.emplace(name, given ? *given : entries[*program.firstExecutable].digest.value());
  }
  return hashes;
}

bool SegmentRules::allows(const ProgramHashes& hashes) const {
  return std::ranges::equal(programs_, hashes, [](const auto& ours, const auto& theirs) {
    return ours.first == theirs.first &&
           ours.second.stated.value_or(theirs.second) == theirs.second;
  });
}

}  // namespace poppack::detail
