// The parsers of compiled code. A payload must be described as the same bytes in memory are, and a
// trimmed fatbin or bundle must have just the images that its device loads.

#include "poppack/code.hpp"

#include <algorithm>
#include <set>

#include "fuzz/harness.hpp"

namespace poppack::fuzz {
namespace {

void describeBothWays(const std::string& bytes) {
  std::optional<code::Description> inMemory;
  if (!accepts([&] { inMemory = code::describe(*Source::fromMemory(Bytes(bytes), nullptr)); }))
    return;
  const auto file = std::make_shared<StringSink>();
  Writer writer(file, {.threads = 1});
  writer.addExecutable({.name = "code"}, bytes);
  writer.close();
  const auto stored =
      code::describe(Reader(Source::fromMemory(std::move(file->bytes))).executable());
  require(inMemory.has_value() == stored.has_value(), "a payload has the format of its bytes");
  if (!stored) return;
  require(stored->target == inMemory->target && stored->entryPoints == inMemory->entryPoints,
          "a payload is described as its bytes are");
  require(std::ranges::is_sorted(stored->entryPoints), "entry points are sorted");
  const std::string said = stored->version + stored->target.toString();
  require(std::ranges::all_of(said, [](char c) { return c >= ' ' && c != '\\' && c < 127; }),
          "a version and an architecture are plain text");
}

void collectKernels(const code::Description& code, std::set<std::string>& names) {
  for (const code::Kernel& kernel : code.kernels) names.insert(kernel.name);
  for (const code::Description& image : code.images) collectKernels(image, names);
}

void measureAndCompare(const Source& source) {
  std::optional<code::Description> measured;
  std::optional<code::Description> described;
  if (!accepts([&] { measured = code::measure(source, {.threads = 1, .withDigests = true}); }) ||
      !accepts([&] { described = code::describe(source); }) || !described) {
    return;
  }
  require(measured && measured->target == described->target && measured->size == source.size(),
          "code is measured as it is described");
  if (described->format == "elf") return;
  std::set<std::string> names;
  collectKernels(*measured, names);
  require(std::ranges::includes(described->entryPoints, names), "each kernel is an entry point");
}

void trimAndCompare(const Source& source, const Targets& device) {
  StringSink trimmed;
  if (!accepts([&] { code::trim(source, trimmed, {device}); })) return;
  const code::Description whole = code::describe(source).value();
  std::optional<code::Description> kept;
  // Images that overlapped are copied apart, and may then cost more.
  if (!accepts([&] { kept = code::describe(*Source::fromMemory(Bytes(trimmed.bytes))); })) {
    return require(trimmed.bytes.size() > source.size(), "trimmed code can be read");
  }
  const std::vector<bool> isLoaded = code::imagesLoadedBy(whole, device);
  require(kept && std::ssize(kept->images) == std::ranges::count(isLoaded, true),
          "trimming keeps as many images as are loaded");
  for (std::size_t i = 0, place = 0; i < isLoaded.size(); ++i) {
    if (!isLoaded[i]) continue;
    const code::Description& image = kept->images[place++];
    require(
        image.target == whole.images[i].target && image.entryPoints == whole.images[i].entryPoints,
        "trimming changes no image");
  }
}

}  // namespace
}  // namespace poppack::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  poppack::fuzz::describeBothWays({data, data + size});
  static const poppack::Targets kDevice = poppack::targetsOf("sm_89,gfx942");
  const auto source = poppack::Source::fromMemory(std::string(data, data + size));
  poppack::fuzz::measureAndCompare(*source);
  poppack::fuzz::trimAndCompare(*source, kDevice);
  poppack::fuzz::accepts(
      [&] { poppack::targetsOf(std::string(data, data + std::min<std::size_t>(size, 64))); });
  return 0;
}
