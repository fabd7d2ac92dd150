// Which images a device loads, and copies without the others.

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::code {
namespace {

bool isForOneGpu(const Description& image) {
  return image.format != "elf" && !detail::archOf(image).empty();
}

using Gpu = std::span<const Target>;

// A device such as "sm_80,sm_90" has the targets of several GPUs, and each loads its own best. One
// GPU's cubins all come before its PTX, and its processor with settings before that with none.
std::vector<Gpu> gpusOf(const Targets& device) {
  std::vector<Gpu> gpus;
  std::string before;
  for (const Target& target : device) {
    const std::string arch = detail::archOf(target);
    const bool isNext = arch.starts_with("sm_") ? !before.starts_with("sm_")
                                                : arch.starts_with("gfx") &&
                                                      arch.find("generic") == std::string::npos &&
                                                      before.find(':') == std::string::npos;
    if (isNext || gpus.empty()) gpus.emplace_back(&target, 0U);
    gpus.back() = Gpu(gpus.back().data(), gpus.back().size() + 1);
    before = arch;
  }
  return gpus;
}

struct Fit {
  std::size_t rank;  // The place of the first target that fits, or the number of targets.
  bool isCertain = true;
};

Fit fitOn(Gpu gpu, const Description& image) {
  if (!isForOneGpu(image)) return {gpu.size()};
  Target need = image.target;
  // A target that is given by hand may leave out the API, which the architecture implies.
  need.properties.erase("api");
  std::string& arch = need.properties["arch"];
  // LTO-IR is compiled further, as PTX is.
  if (image.format == "lto-ir") arch.replace(0, 3, "compute");
  // A real GPU of AMD's has each setting one way or the other, even if its name here leaves it out.
  bool isCertain = true;
  for (const std::string_view setting : {":sramecc", ":xnack"}) {
    const auto isStated = [&](const Target& one) {
      return detail::archOf(one).find(setting) != std::string::npos;
    };
    const std::size_t at = arch.find(setting);
    if (at == std::string::npos || std::ranges::any_of(gpu, isStated)) continue;
    arch.erase(at, setting.size() + 1);
    isCertain = false;
  }
  const auto first = std::ranges::find_if(gpu, [&](const Target& one) { return need.fits(one); });
  return {static_cast<std::size_t>(first - gpu.begin()), isCertain};
}

void markLoaded(const Description& code, Gpu gpu, std::vector<bool>& isLoaded) {
  const auto contestOf = [](const Description& image) {
    return std::pair(image.group, image.format == "lto-ir");
  };
  std::vector<std::size_t> ranks;
  std::map<std::pair<std::uint64_t, bool>, std::size_t> best;
  for (const Description& image : code.images) {
    const auto [rank, isCertain] = fitOn(gpu, image);
    ranks.push_back(rank);
    std::size_t& least = best.emplace(contestOf(image), gpu.size()).first->second;
    if (isCertain) least = std::min(least, rank);
  }
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i] < gpu.size() && ranks[i] <= best[contestOf(code.images[i])]) isLoaded[i] = true;
  }
}

void requireCodeFor(const Targets& device, const Description& code,
                    const std::vector<bool>& isLoaded) {
  std::set<std::string> archs;
  for (std::size_t i = 0; i < code.images.size(); ++i) {
    const Description& image = code.images[i];
    if (isForOneGpu(image)) archs.insert(detail::archOf(image));
    const auto fits = [&](const Target& one) { return image.target.fits(one); };
    if (isForOneGpu(image) ? isLoaded[i]
                           : image.format == "spirv" && std::ranges::any_of(device, fits)) {
      return;
    }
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
    const std::string bytes =
        piece.text(at, std::min<std::uint64_t>(kMiB, piece.size() - at), "an image");
    poppack::detail::withContext([&] { return sink.name(); }, [&] { sink.write(bytes); });
  }
}

}  // namespace

std::vector<bool> imagesLoadedBy(const Description& code, const Targets& device) {
  std::vector<bool> isLoaded;
  isLoaded.reserve(code.images.size());
  for (const Description& image : code.images) isLoaded.push_back(!isForOneGpu(image));
  for (const Gpu gpu : gpusOf(device)) markLoaded(code, gpu, isLoaded);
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
      const std::vector<bool> isLoaded = imagesLoadedBy(*code, device);
      requireCodeFor(device, *code, isLoaded);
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
