#include "popinspect/code.hpp"

#include "common/console.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"

namespace poppack::tools {
namespace {

// A symbol may be any bytes.
std::string asUtf8(const std::string& text) { return detail::isUtf8(text) ? text : quote(text); }

Attribute descriptionJson(const code::Description& code) {
  Attribute::List entryPoints;
  for (const std::string& name : code.entryPoints) entryPoints.emplace_back(asUtf8(name));
  Attribute::List images;
  for (const code::Description& image : code.images) images.push_back(descriptionJson(image));
  return Attributes{{"format", code.format},
                    {"target", targetJson(code.target)},
                    {"version", code.version},
                    {"entry_points", std::move(entryPoints)},
                    {"images", std::move(images)}};
}

std::string headline(const code::Description& code) {
  const std::string arch = archOf(code.target);
  return code.format + (code.version.empty() ? "" : ' ' + code.version) +
         (arch.empty() ? "" : " for " + arch);
}

void printSome(const char* title, const auto& items, const auto& describe) {
  constexpr std::size_t kMostShown = 12;
  if (items.empty()) return;
  const std::size_t shown = std::min(items.size(), kMostShown);
  print(
      "    {}: {}{}\n", title, detail::join(std::span(items).first(shown), ", ", describe),
      shown == items.size() ? "" : fmt::format(", and {} more (see --json)", items.size() - shown));
}

}  // namespace

const CodeDescriber::Result& CodeDescriber::describe(const Section& executable) {
  if (std::exchange(digest_, executable.digest()) == executable.digest()) return result_;
  try {
    result_ = {code::describe(executable), std::nullopt};
  } catch (const Error& error) {
    result_ = {std::nullopt, error};
  }
  return result_;
}

Attribute codeJson(const CodeDescriber::Result& result) {
  if (result.error) return Attributes{{"error", asUtf8(result.error->what())}};
  return result.code ? descriptionJson(*result.code) : Attribute();
}

void printCode(const std::vector<Section>& sections) {
  CodeDescriber describer;
  for (const Section& section : sections) {
    if (section.kind() != Kind::Executable || section.layout() == Layout::Alias) continue;
    const auto& [code, error] = describer.describe(section);
    if (error && error->code() == ErrorCode::MissingBase) continue;  // The summary says so.
    if (error) print("\n  The code of {} is unreadable: {}\n", section.toString(), error->what());
    if (!code) continue;
    print("\n  The code of {} is {}\n", section.toString(), headline(*code));
    printSome("images", code->images, headline);
    printSome("entry points", code->entryPoints, quotedIfUnsafe);
  }
}

}  // namespace poppack::tools
