#include "container/read/catalog.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "container/read/builds.hpp"
#include "container/read/choice.hpp"
#include "format/descriptor_codec.hpp"
#include "io/buffer.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

constexpr const char* kHowToSettle = "; set onConflict (--on-conflict) to first or last";

Sections named(const Segments& segments, Kind kind, std::string_view name,
               std::optional<std::string_view> program) {
  Sections found;
  for (const auto& segment : segments) {
    const Index& index = segment->index;
    for (const Key& key : program ? index.candidates(name, *program) : index.candidates(name)) {
      if (index.entry(key.section).kind != kind) continue;
      Section section = sectionAt(segment, key.section);
      if (section.name() == name && section.program() == program.value_or(section.program())) {
        found.push_back(std::move(section));
      }
    }
  }
  return found;
}

// Visits the sections of `kind` that serve `program`, and the few others whose keys collide.
void forEachNear(const Segments& segments, Kind kind, std::string_view program, const auto& visit) {
  for (const auto& segment : segments) {
    const Index& index = segment->index;
    const auto visitAll = [&](std::span<const Key> keys) {
      for (const Key& key : keys) {
        if (index.entry(key.section).kind == kind) visit(sectionAt(segment, key.section));
      }
    };
    visitAll(index.candidatesOfProgram(program));
    if (keyOf(program) != keyOf("")) visitAll(index.candidatesOfProgram(""));
  }
}

// Which of `sections` may have the name of another. Unlike a hash table, this stays in the CPU's
// cache when there are very many.
std::vector<bool> mayShareNames(const Sections& sections) {
  std::vector<std::pair<std::uint32_t, std::size_t>> keys;
  keys.reserve(sections.size());
  for (const Section& section : sections) keys.emplace_back(keyOf(section.name()), keys.size());
  std::ranges::sort(keys);
  std::vector<bool> shared(sections.size());
  for (std::size_t i = 1; i < keys.size(); ++i) {
    if (keys[i].first == keys[i - 1].first)
      shared[keys[i].second] = shared[keys[i - 1].second] = true;
  }
  return shared;
}

// Those of the scope's program, and those that every program shares.
Sections candidatesFor(const Segments& segments, Kind kind, std::string_view name,
                       const Scope& scope) {
  Sections found = named(segments, kind, name, scope.program);
  if (scope.program && !scope.program->empty()) {
    const Sections shared = named(segments, kind, name, "");
    found.insert(found.end(), shared.begin(), shared.end());
  }
  return found;
}

// A hash that won a conflict must not vouch for code that a look-up can still find from another.
void requireOneBuild(const Catalog& catalog, const std::string& program, const Hash& hash) {
  Sections variants = named(catalog.segments, Kind::Executable, program, program);
  if (catalog.options->onConflict == OnConflict::Last) std::ranges::reverse(variants);
  std::set<std::string> identities;
  for (const Section& found : variants) {
    if (!identities.insert(identityOf(found)).second) continue;
    if (const auto other = listedHashOf(found); other != hash) {
      failAt(found, ErrorCode::Conflict,
             fmt::format("it is from another build than the one with hash {}", hash));
    }
  }
}

std::string describePlace(const Section& section) {
  const Segment& segment = *Access::segment(section);
  return fmt::format("{} at offset {} (digest {})", segment.source->name(),
                     segment.start + segment.index.entry(Access::number(section)).offset,
                     section.digest());
}

std::string describeValue(const Hash& hash) { return hash.toHex(); }
std::string describeValue(const Attribute& attribute) { return attribute.toString(); }

// Adds one segment's value for `key` to those of the segments before it.
void lay(const Catalog& catalog, auto& values, const std::string& key, const auto& value,
         std::string_view what) {
  const auto [held, isNew] = values.emplace(key, value);
  if (isNew || held->second == value) return;
  if (catalog.options->onConflict == OnConflict::Last) held->second = value;
  if (catalog.options->onConflict != OnConflict::Error) return;
  fail(ErrorCode::Conflict, "{}: {} {} is both {} and {}{}", catalog.name(), what, quote(key),
       describeValue(held->second), describeValue(value), kHowToSettle);
}

}  // namespace

bool comesBefore(const Section& a, const Section& b) noexcept {
  return std::pair(a.segment(), Access::number(a)) < std::pair(b.segment(), Access::number(b));
}

std::string Catalog::name() const {
  std::vector<std::string> names;
  const Segment* before = nullptr;
  for (const auto& segment : segments) {
    if (segment->start == 0 || before == nullptr || before->source != segment->source) {
      names.push_back(segment->source->name());
    }
    before = segment.get();
  }
  if (names.size() > 3)
    return fmt::format("{} and {} more files", printable(names[0]), names.size() - 1);
  return join(names, ", ", printable);
}

Sections Catalog::list(std::optional<Kind> kind) const {
  Sections found;
  for (const auto& segment : segments) addSections(segment, kind, found);
  return found;
}

namespace {

// A mistyped program would otherwise select only the shared sections, and so seem to have lost its
// own.
void requireKnownProgram(const Catalog& catalog, Kind kind, const std::string& program) {
  for (const Kind any :
       {Kind::Executable, Kind::Metadata, Kind::Opaque, Kind::Tensor, Kind::Feed}) {
    bool isKnown = false;
    forEachNear(catalog.segments, any, program,
                [&](const Section& section) { isKnown = isKnown || section.program() == program; });
    if (isKnown) return;
  }
  Sections others = catalog.list(kind);
  std::erase_if(others, [](const Section& section) { return section.program().empty(); });
  if (others.empty()) return;
  fail(ErrorCode::NotFound, "{}: there is no program {}; there is: {}", catalog.name(),
       quote(program), listSome(others, describeProgram));
}

}  // namespace

Sections Catalog::select(Kind kind, const Scope& scope) const {
  Sections near;
  if (scope.program) {
    forEachNear(segments, kind, *scope.program, [&](Section section) {
      reserveMore(near, 1);
      near.push_back(std::move(section));
    });
    const auto isOwn = [&](const Section& section) { return section.program() == *scope.program; };
    if (!scope.program->empty() && std::ranges::none_of(near, isOwn)) {
      requireKnownProgram(*this, kind, *scope.program);
    }
  } else {
    near = list(kind);
  }
  Sections chosen;
  reserveMore(chosen, near.size());
  const auto chooseAmong = [&](Sections candidates) {
    if (auto section = choose(*this, std::move(candidates), scope))
      chosen.push_back(std::move(*section));
  };
  const std::vector<bool> shared = mayShareNames(near);
  std::map<std::string_view, Sections> byName;  // The names point into the indexes.
  for (std::size_t i = 0; i < near.size(); ++i) {
    if (shared[i]) {
      byName[near[i].name()].push_back(near[i]);
    } else {
      chooseAmong({near[i]});
    }
  }
  for (auto& entry : byName) chooseAmong(std::move(entry.second));
  // Often only a few at the end are out of order.
  const auto rest = std::ranges::is_sorted_until(chosen, comesBefore);
  std::sort(rest, chosen.end(), comesBefore);
  std::inplace_merge(chosen.begin(), rest, chosen.end(), comesBefore);
  return chosen;
}

std::optional<Section> Catalog::find(Kind kind, std::string_view sectionName,
                                     const Scope& scope) const {
  return choose(*this, candidatesFor(segments, kind, sectionName, scope), scope);
}

Sections Catalog::findAll(Kind kind, std::string_view sectionName, const Scope& scope) const {
  return chooseAll(*this, candidatesFor(segments, kind, sectionName, scope), scope);
}

Section Catalog::get(Kind kind, std::string_view sectionName, const Scope& scope) const {
  if (auto section = find(kind, sectionName, scope)) return std::move(*section);
  Sections others = named(segments, kind, sectionName, std::nullopt);
  const bool nameExists = !others.empty();
  if (!nameExists && kind == Kind::Executable) others = list(kind);
  fail(ErrorCode::NotFound, "{}: there is no {}{}{}", name(),
       describeSection(kind, sectionName, scope.program.value_or(""), {}),
       nameExists ? describeNeed(scope) : "",
       others.empty() ? "" : "; there is: " + listSome(others, std::mem_fn(&Section::toString)));
}

std::string Catalog::onlyProgramWith(Kind kind) const {
  Sections all = list(kind);
  const auto isPart = [](const Section& section) { return section.partOf().has_value(); };
  if (!std::ranges::all_of(all, isPart)) std::erase_if(all, isPart);
  if (all.empty()) fail(ErrorCode::NotFound, "{}: there is no {}", name(), toString(kind));
  if (!allAgree(all, std::mem_fn(&Section::program))) {
    fail(ErrorCode::Ambiguous, "{}: there are several programs; name one of: {}", name(),
         listSome(all, describeProgram));
  }
  return std::string(all.front().program());
}

std::vector<std::string_view> Catalog::partNamesOf(std::string_view program) const {
  const std::string prefix = std::string(program) + '/';
  const auto mayHoldOne = [&](const auto& segment) {
    const ProgramHashes& programs = segment->index.tables().programs;
    const auto next = programs.lower_bound(prefix);
    return next != programs.end() && next->first.starts_with(prefix);
  };
  if (std::ranges::none_of(segments, mayHoldOne)) return {};
  std::vector<std::string_view> names;
  std::set<std::string_view> seen;
  for (const Section& one : list(Kind::Executable)) {
    if (one.partOf() == program && seen.insert(one.name()).second) names.push_back(one.name());
  }
  return names;
}

Sections Catalog::partsOf(const Scope& scope) const {
  Sections parts;
  Scope own = scope;
  for (const std::string_view part : partNamesOf(scope.program.value_or(""))) {
    own.program = part;
    parts.push_back(get(Kind::Executable, part, own));
  }
  return parts;
}

bool Catalog::serves(Kind kind, std::string_view program) const {
  bool found = false;
  forEachNear(segments, kind, program, [&](const Section& section) {
    found = found || section.program().empty() || section.program() == program;
  });
  return found;
}

Hash Catalog::hashOf(std::string_view program) const {
  ProgramHashes hashes;
  for (const auto& segment : segments) {
    const ProgramHashes& programs = segment->index.tables().programs;
    const auto [begin, end] = program.empty() ? std::pair(programs.begin(), programs.end())
                                              : programs.equal_range(std::string(program));
    for (auto entry = begin; entry != end; ++entry) {
      lay(*this, hashes, entry->first, entry->second, "the hash of program");
    }
  }
  if (hashes.empty()) {
    fail(ErrorCode::NotFound, "{}: there is no hash of {}", name(),
         program.empty() ? "any program" : "program " + quote(program));
  }
  const auto& [firstName, firstHash] = *hashes.begin();
  for (const auto& [otherName, hash] : hashes) {
    if (options->onConflict != OnConflict::Error) requireOneBuild(*this, otherName, hash);
    if (hash == firstHash) continue;
    fail(ErrorCode::Ambiguous, "{}: programs {} and {} have different hashes; name one", name(),
         quote(firstName), quote(otherName));
  }
  // The hash stands for the parts too.
  for (const std::string_view part :
       program.empty() ? std::vector<std::string_view>() : partNamesOf(program)) {
    if (hashOf(part) == firstHash) continue;
    fail(ErrorCode::Conflict, "{}: {} is from another build than {}", name(), quote(part),
         quote(program));
  }
  return firstHash;
}

Attributes Catalog::attributes() const {
  Attributes all;
  for (const auto& segment : segments) {
    for (const auto& [key, value] : segment->index.attributes()) {
      lay(*this, all, key, value, "attribute");
    }
  }
  return all;
}

const Section& Catalog::settle(std::span<const Section> candidates) const {
  if (options->onConflict == OnConflict::Last) return candidates.back();
  const Section& first = candidates.front();
  if (options->onConflict == OnConflict::First) return first;
  for (const Section& other : candidates.subspan(1)) {
    if (other.digest() == first.digest() && other.canonicalBytes() == first.canonicalBytes())
      continue;
    fail(ErrorCode::Conflict, "{}",
         printable(fmt::format("{} differs between {} and {}{}", first.toString(),
                               describePlace(first), describePlace(other), kHowToSettle)));
  }
  return first;
}

}  // namespace poppack::detail
