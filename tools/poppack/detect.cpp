#include <algorithm>

#include "common/files.hpp"
#include "common/text.hpp"
#include "plan.hpp"
#include "poppack/code.hpp"
#include "support/fail.hpp"
#include "support/region.hpp"

namespace poppack::tools {
namespace {

code::Description describeFile(const Source& file) {
  return detail::withContext(file.name(), [&] {
    std::string start(std::min<std::uint64_t>(file.size(), 8), '\0');
    detail::readAt(file, 0, start);
    if (start.starts_with(std::string_view("\0asm", 4))) return code::Description{"wasm"};
    if (std::optional<code::Description> code = code::describe(file)) {
      // Wasmtime marks its compiled modules with an OS ABI of its own.
      if (code->format == "elf" && start.ends_with('\xc8')) code->format = "cwasm";
      return std::move(*code);
    }
    throw Error(ErrorCode::Unsupported,
                "--detect knows ELF, cubin, fatbin, PTX, SPIR-V, WebAssembly and AMD code objects, "
                "and this is none of those; add it without --detect");
  });
}

// A fatbin or a bundle is for each device that one of its images is for. No driver loads LTO-IR, so
// that gives a label only if nothing else does.
Targets targetsIn(const code::Description& code) {
  const auto isLto = [](const code::Description& image) { return image.format == "lto-ir"; };
  const bool hasOnlyLto = std::ranges::all_of(code.images, isLto);
  Targets targets;
  for (const code::Description& image : code.images) {
    const bool isNew = std::ranges::count(targets, image.target) == 0;
    if (isNew && !archOf(image.target).empty() && isLto(image) == hasOnlyLto) {
      targets.push_back(image.target);
    }
  }
  return targets.empty() ? Targets{code.target} : targets;
}

// Without an architecture it would fit every device, which only SPIR-V and WebAssembly do.
void requireArch(const code::Description& code, const Target& detected, const Source& file) {
  const auto isPortable = [](const code::Description& one) {
    return one.format == "spirv" || one.format == "wasm";
  };
  if (!archOf(detected).empty() || isPortable(code) || std::ranges::any_of(code.images, isPortable))
    return;
  throw Error(
      ErrorCode::Unsupported,
      file.name() + ": --detect finds no image for a device in it; give --target arch=NAME");
}

}  // namespace

void detectLabels(Plan& plan) {
  // These go last, so that the places of other originals stay as they are.
  std::vector<PlannedSection> aliases;
  for (std::size_t place = 0; place < plan.sections.size(); ++place) {
    PlannedSection& section = plan.sections[place];
    if (section.kind != Kind::Executable || section.aliasOf) continue;
    const std::shared_ptr<const Source> file = Input(inputPath(section.file)).open();
    if (isPipe(section.file)) section.opened = file;
    const code::Description code = describeFile(*file);
    if (section.descriptor.format.empty()) section.descriptor.format = code.format;
    const Descriptor given = section.descriptor;
    const Targets targets = targetsIn(code);
    if (archOf(given.target).empty()) requireArch(code, targets.front(), *file);
    for (std::size_t i = 0; i < (archOf(given.target).empty() ? targets.size() : 1); ++i) {
      if (i != 0)
        aliases.push_back({.kind = Kind::Executable, .descriptor = given, .aliasOf = place});
      Target& label = (i == 0 ? section : aliases.back()).descriptor.target;
      label.properties.insert(targets[i].properties.begin(), targets[i].properties.end());
    }
  }
  plan.sections.insert(plan.sections.end(), aliases.begin(), aliases.end());
}

}  // namespace poppack::tools
