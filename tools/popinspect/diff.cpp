#include <fmt/format.h>

#include <map>

#include "common/console.hpp"
#include "common/files.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"
#include "popinspect/identity.hpp"
#include "popinspect/verbs.hpp"

namespace poppack::tools {
namespace {

using Lines = std::vector<std::string>;

template <typename T>
const T* held(const Attribute* value) {
  return value == nullptr ? nullptr : std::get_if<T>(&value->value());
}

// Goes down into maps, and lists of maps, to name the smallest part that differs. Null is absent.
void compare(const std::string& field, const Attribute* a, const Attribute* b, Lines& lines) {
  if (a != nullptr && b != nullptr && *a == *b) return;
  if (const auto* mapA = held<Attributes>(a), *mapB = held<Attributes>(b);
      mapA != nullptr && mapB != nullptr) {
    std::map<std::string, std::pair<const Attribute*, const Attribute*>> both;
    for (const auto& [key, value] : *mapA) both[key].first = &value;
    for (const auto& [key, value] : *mapB) both[key].second = &value;
    for (const auto& [key, values] : both) {
      compare(field + (field.empty() ? "" : ".") + quotedIfUnsafe(key), values.first, values.second,
              lines);
    }
    return;
  }
  if (const auto* listA = held<Attribute::List>(a), *listB = held<Attribute::List>(b);
      listA != nullptr && listB != nullptr && !listA->empty() &&
      held<Attributes>(listA->data()) != nullptr) {
    for (std::size_t i = 0; i < std::max(listA->size(), listB->size()); ++i) {
      compare(fmt::format("{}[{}]", field, i), i < listA->size() ? &(*listA)[i] : nullptr,
              i < listB->size() ? &(*listB)[i] : nullptr, lines);
    }
    return;
  }
  const auto show = [](const Attribute* v) { return v != nullptr ? v->toString() : "absent"; };
  lines.push_back(fmt::format("{}: {} -> {}", field, show(a), show(b)));
}

bool printIfDifferent(const std::string& title, const Attribute& a, const Attribute& b) {
  Lines lines;
  compare("", &a, &b, lines);
  if (!lines.empty()) print("~ {}\n", title);
  for (const std::string& line : lines) print("    {}\n", line);
  return !lines.empty();
}

// The file's attributes and hashes. A key that segments give different values lists them in order.
Attribute fileFacts(const Reader& reader) {
  std::map<std::string, std::map<std::string, Attribute::List>> values;
  const auto add = [](Attribute::List& list, const Attribute& value) {
    if (list.empty() || list.back() != value) list.push_back(value);
  };
  for (const SegmentInfo& segment : reader.segments()) {
    for (const auto& [key, value] : segment.attributes) add(values["attributes"][key], value);
    for (const auto& [name, hash] : segment.programs) add(values["hashes"][name], hash.toHex());
  }
  Attributes facts;
  for (const char* group : {"attributes", "hashes"}) {
    Attributes map;
    for (const auto& [key, list] : values[group]) {
      map[key] = list.size() == 1 ? list.front() : Attributes{{"by segment", list}};
    }
    facts[group] = std::move(map);
  }
  return facts;
}

Attribute sectionFacts(const Section& section) {
  Attributes facts = descriptorJson(section);
  facts["size"] = plainNumber(section.size());
  facts["digest"] = section.digest().toHex();
  if (section.layout() == Layout::Alias) facts["alias_of"] = section.original()->toString();
  return facts;
}

// For each identity, its versions in file order. One that only repeats the last adds nothing.
std::map<Identity, std::vector<Section>> byIdentity(const Reader& reader) {
  std::map<Identity, std::vector<Section>> versions;
  for (const Section& section : reader.sections()) {
    auto& list = versions[identityOf(section)];
    if (list.empty() || sectionFacts(list.back()) != sectionFacts(section)) list.push_back(section);
  }
  return versions;
}

}  // namespace

Exit diff(const InspectArguments& arguments) {
  requireStandardInputOnce(arguments.files);
  const ReaderOptions options = arguments.reading();
  const Reader a(seekableInput(arguments.files.at(0)), options);
  const Reader b(seekableInput(arguments.files.at(1)), options);
  bool different = printIfDifferent("the file", fileFacts(a), fileFacts(b));

  auto inA = byIdentity(a);
  auto inB = byIdentity(b);
  for (const auto& entry : inB) inA[entry.first];
  for (const auto& [identity, ours] : inA) {
    const std::vector<Section>& theirs = inB[identity];
    for (std::size_t i = 0; i < std::max(ours.size(), theirs.size()); ++i) {
      if (i < ours.size() && i < theirs.size()) {
        different |=
            printIfDifferent(ours[i].toString(), sectionFacts(ours[i]), sectionFacts(theirs[i]));
      } else {
        const bool removed = i < ours.size();
        print("{} {}\n", removed ? '-' : '+', (removed ? ours : theirs)[i].toString());
        different = true;
      }
    }
  }
  return different ? Exit::Failed : Exit::Fine;
}

}  // namespace poppack::tools
