// Which images a device loads, and copies without the others.

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::code {
namespace {

bool isForOneGpu(const Description& image) {
  return image.format != "elf" && !detail::archOf(image).empty();
}

// The place of the first target that `image` fits, or the number of targets.
std::size_t rankOn(const Targets& device, const Description& image) {
  Target need = image.target;
  // LTO-IR is compiled further, as PTX is.
  if (image.format == "lto-ir") need.properties["arch"].replace(0, 3, "compute");
  // A target that is given by hand may leave out the API, which the architecture implies.
  if (isForOneGpu(image)) need.properties.erase("api");
  return std::ranges::find_if(device, [&](const Target& one) { return need.fits(one); }) -
         device.begin();
}

void requireCodeFor(const Targets& device, const Description& code) {
  std::set<std::string> archs;
  for (const Description& image : code.images) {
    const bool isForGpu = isForOneGpu(image) || image.format == "spirv";
    if (isForGpu && rankOn(device, image) < device.size()) return;
    if (isForOneGpu(image)) archs.insert(detail::archOf(image));
  }
  const auto gpu = std::ranges::find_if(
      device, [](const Target& one) { return !detail::targetFor("native", "").fits(one); });
  poppack::detail::fail(
      ErrorCode::NotFound, "it has no code for a device with {}; it has {}",
      device.empty() ? "no target" : (gpu == device.end() ? device.front() : *gpu).toString(),
      archs.empty() ? "none that states its architecture"
                    : poppack::detail::join(archs, ", ", std::identity()));
}

void requireTrimmable(const std::optional<Description>& code) {
  if (code && (code->format == "fatbin" || code->format == "offload-bundle")) return;
  if (code && code->format == "elf") {
    poppack::detail::fail(ErrorCode::Unsupported,
                          "it is a CPU's code, which cannot be trimmed, since it holds the "
                          "addresses of its device code; build it for fewer architectures");
  }
  poppack::detail::fail(ErrorCode::Unsupported,
                        "only a fatbin or an offload bundle can be trimmed");
}

void writeRegion(const detail::Region& piece, Sink& sink) {
  using poppack::detail::kMiB;
  for (std::uint64_t at = 0; at < piece.size(); at += kMiB) {
    poppack::detail::throwIfStopped();
    const std::string bytes = piece.text(at, std::min(kMiB, piece.size() - at), "an image");
    poppack::detail::withContext([&] { return sink.name(); }, [&] { sink.write(bytes); });
  }
}

}  // namespace

std::vector<bool> imagesLoadedBy(const Description& code, const Targets& device) {
  const auto contestOf = [](const Description& image) {
    return std::pair(image.group, image.format == "lto-ir");
  };
  std::vector<std::size_t> ranks;
  std::map<std::pair<std::uint64_t, bool>, std::size_t> best;
  for (const Description& image : code.images) {
    ranks.push_back(isForOneGpu(image) ? rankOn(device, image) : device.size());
    std::size_t& least = best.emplace(contestOf(image), device.size()).first->second;
    least = std::min(least, ranks.back());
  }
  std::vector<bool> isLoaded;
  for (const Description& image : code.images) {
    const std::size_t rank = ranks[isLoaded.size()];
    isLoaded.push_back(!isForOneGpu(image) ||
                       (rank < device.size() && rank == best[contestOf(image)]));
  }
  return isLoaded;
}

void trim(const Source& in, const Output& out, const std::vector<Targets>& devices) {
  using poppack::detail::withContext;
  if (devices.empty())
    poppack::detail::fail(ErrorCode::InvalidArgument, "name a device to trim for");
  std::vector<bool> isKept;
  const bool isFatbin = withContext(in.name(), [&] {
    const std::optional<Description> code = describe(in);
    requireTrimmable(code);
    isKept.resize(code->images.size());
    for (const Targets& device : devices) {
      requireCodeFor(device, *code);
      const std::vector<bool> isLoaded = imagesLoadedBy(*code, device);
      for (std::size_t i = 0; i < isKept.size(); ++i) isKept[i] = isKept[i] || isLoaded[i];
    }
    return code->format == "fatbin";
  });
  const std::shared_ptr<Sink> sink = out.open();
  detail::Job job{detail::Budget(in.size())};
  (isFatbin ? detail::copyFatbins : detail::copyBundles)(
      job.budget.metered(detail::borrowed(in)), isKept,
      [&](const detail::Region& piece) { writeRegion(piece, *sink); }, job);
  withContext(sink->name(), [&] { sink->commit(); });
}

}  // namespace poppack::code
