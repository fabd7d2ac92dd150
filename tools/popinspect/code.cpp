#include "popinspect/code.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "common/console.hpp"
#include "common/section_json.hpp"
#include "common/text.hpp"
#include "popinspect/kernel_names.hpp"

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

// The fatbin or the bundle within a CPU's code has images of its own.
std::string imageHeadline(const code::Description& image) {
  if (image.images.empty()) return headline(image);
  return headline(image) + " for " + detail::join(image.images, ", ", [](const auto& one) {
           return archOf(one.target).empty() ? one.format : archOf(one.target);
         });
}

std::string andMore(std::size_t count) {
  return fmt::format("and {} more (--all shows them)", count);
}

void printImages(std::span<const code::Description> images, bool everything) {
  constexpr std::size_t kMostShown = 12;
  if (images.empty()) return;
  const std::size_t shown = everything ? images.size() : std::min(images.size(), kMostShown);
  print("    images: {}{}\n", detail::join(images.first(shown), ", ", imageHeadline),
        shown == images.size() ? "" : ", " + andMore(images.size() - shown));
}

// On one line if they all fit there, and otherwise each on its own.
void printEntryPoints(std::span<const std::string> symbols, bool everything) {
  constexpr std::string_view kTitle = "    entry points: ";
  constexpr std::size_t kMostOnOneLine = 12;
  constexpr std::size_t kMostLines = 4;
  if (symbols.empty()) return;
  if (symbols.size() <= kMostOnOneLine) {
    const std::string all = detail::join(symbols, ", ", shownSymbol);
    if (fittedToLine(all, kTitle.size()) == all) return print("{}{}\n", kTitle, all);
  }
  const bool showsAll = everything || symbols.size() <= kMostLines;
  const std::size_t shown = showsAll ? symbols.size() : kMostLines - 1;
  for (std::size_t i = 0; i < shown; ++i) {
    const std::string name = shownSymbol(symbols[i]);
    print("{:{}}{}\n", i == 0 ? kTitle : "", kTitle.size(),
          everything ? name : fittedToLine(name, kTitle.size()));
  }
  if (!showsAll) print("{:{}}{}\n", "", kTitle.size(), andMore(symbols.size() - shown));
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

std::string shownSymbol(std::string_view symbol) { return quotedIfUnsafe(kernelNameOf(symbol)); }

// Generated names often differ only at their ends.
std::string fittedToLine(const std::string& text, std::size_t indent, std::size_t width) {
  constexpr std::size_t kLeastKept = 5;
  constexpr std::string_view kGap = "...";
  const std::size_t room =
      std::max(width, indent + kLeastKept + kGap.size()) - indent - kGap.size();
  if (text.size() <= room + kGap.size()) return text;
  const auto isInCharacter = [&](std::size_t at) { return (text[at] & 0xc0) == 0x80; };
  std::size_t head = room * 2 / 3;
  std::size_t tail = text.size() - (room - head);
  while (head > 0 && isInCharacter(head)) --head;
  while (isInCharacter(tail)) ++tail;
  return text.substr(0, head).append(kGap).append(text, tail);
}

void printCode(const std::vector<Section>& sections, bool everything) {
  CodeDescriber describer;
  for (const Section& section : sections) {
    if (section.kind() != Kind::Executable || section.layout() == Layout::Alias) continue;
    const auto& [code, error] = describer.describe(section);
    if (error && error->code() == ErrorCode::MissingBase) continue;  // The summary says so.
    if (error) print("\n  The code of {} is unreadable: {}\n", section.toString(), error->what());
    if (!code) continue;
    print("\n  The code of {} is {}\n", section.toString(), headline(*code));
    printImages(code->images, everything);
    printEntryPoints(code->entryPoints, everything);
  }
}

}  // namespace poppack::tools
