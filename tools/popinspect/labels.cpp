#include <algorithm>

#include "common/text.hpp"
#include "popinspect/code.hpp"
#include "popinspect/findings.hpp"

namespace poppack::tools {
namespace {

// How well an "arch" label suits code, worst first.
enum class Match { Wrong, Narrower, Right };

bool isAmong(std::string_view text, std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, text) != 0;
}

bool isKnownFormat(std::string_view format) {
  return isAmong(format, {"elf", "cubin", "ptx", "fatbin", "spirv", "hsaco", "offload-bundle"});
}

bool isCudaArch(std::string_view arch) {
  return arch.starts_with("sm_") || arch.starts_with("compute_");
}
bool isAmdArch(std::string_view arch) { return arch.starts_with("gfx"); }
bool isCpuArch(std::string_view arch) {
  return isAmong(arch, {"x86_64", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"});
}

bool deviceRuns(const std::string& device, const std::string& arch) {
  try {
    return std::ranges::any_of(targetsOf(device), [&](auto& one) { return archOf(one) == arch; });
  } catch (const Error&) {
    return false;  // The label is no device's name.
  }
}

struct CudaArch {
  explicit CudaArch(std::string_view arch) : isPtx(arch.starts_with("compute_")) {
    arch.remove_prefix(arch.find('_') + 1);
    if (arch.ends_with('a') || arch.ends_with('f')) suffix = arch.back();
    number = arch.substr(0, arch.size() - (suffix != 0 ? 1 : 0));
  }

  bool isPtx;
  char suffix = 0;
  std::string number;
};

Match matchCuda(const CudaArch& label, const CudaArch& real) {
  const bool promisesMore = (label.isPtx && !real.isPtx) ||
                            (real.suffix == 'a' && label.suffix != 'a') ||
                            (label.isPtx && real.suffix == 'f' && label.suffix == 0);
  if (label.number != real.number || promisesMore) return Match::Wrong;
  // With or without "f", a cubin runs on the same GPUs, and its bytes do not always show which it
  // is.
  return !real.isPtx && label.suffix != 'a' ? Match::Right : Match::Narrower;
}

Match matchArch(const std::string& label, const std::string& real) {
  if (label == real) return Match::Right;
  if (isCudaArch(label) && isCudaArch(real)) return matchCuda(CudaArch(label), CudaArch(real));
  if (!deviceRuns(label, real)) return Match::Wrong;
  return isCpuArch(label) ? Match::Right : Match::Narrower;
}

// The architectures of the code, or of its images, as far as they are known.
std::vector<std::string> archsOf(const code::Description& code) {
  constexpr std::size_t kMostArchs = 256;
  std::vector<std::string> archs{archOf(code.target)};
  for (const code::Description& image : code.images) {
    for (const std::string& arch : archsOf(image)) {
      if (std::ranges::count(archs, arch) == 0 && archs.size() < kMostArchs) archs.push_back(arch);
    }
  }
  std::erase(archs, "");
  return archs;
}

// No label can be judged of an image that could not be examined, or of a GPU that we do not know.
bool mayHideCodeFor(const code::Description& code, const std::string& label) {
  if (isCpuArch(label)) return false;
  if (isAmdArch(label) && archOf(code.target).starts_with("amdgpu-mach-")) return true;
  return std::ranges::any_of(code.images, [&](const code::Description& image) {
    const bool isUnknown =
        (archOf(image.target).empty() || image.format == "lto-ir") && image.images.empty();
    return (isUnknown && image.format != (isAmdArch(label) ? "fatbin" : "offload-bundle")) ||
           mayHideCodeFor(image, label);
  });
}

std::optional<Finding> checkArch(const Target& target, const code::Description& code) {
  const std::string label = archOf(target);
  const std::vector<std::string> archs = archsOf(code);
  const std::string isFor = "its code is for " + detail::join(archs, ", ", std::identity());
  if (label.empty()) {
    if (archs.empty() && isAmong(code.format, {"fatbin", "offload-bundle"})) {
      return Finding{false,
                     "it states no arch, and nor does its code, so any device may be given it"};
    }
    if (archs.empty() || (code.format == "elf" && !archs.front().starts_with("x86-64-v") &&
                          !archs.front().starts_with("elf-machine-"))) {
      return {};
    }
    return Finding{false, "it states no arch, so any device may be given it, but " + isFor};
  }
  if (!isCudaArch(label) && !isAmdArch(label) && !isCpuArch(label)) return {};
  if (archs.empty() || mayHideCodeFor(code, label)) return {};
  Match best = Match::Wrong;
  for (const std::string& arch : archs) {
    const bool isChosenImage = !code.images.empty() && !(isCudaArch(arch) && arch.ends_with('a')) &&
                               deviceRuns(label, arch);
    best = std::max(best, isChosenImage ? Match::Right : matchArch(label, arch));
  }
  if (best == Match::Right) return {};
  // Features may make up for the level that the label lacks.
  const bool mayRun =
      label.starts_with("x86") && archs.front().starts_with("x86") && !target.features.empty();
  // A library may keep further device code where we do not look.
  const bool mayHaveMore = code.format == "elf" && !code.images.empty() && !isCpuArch(label);
  return Finding{best == Match::Wrong && !mayRun && !mayHaveMore,
                 "its arch is " + quotedIfUnsafe(label) + ", but " + isFor};
}

Findings checkLabel(const Descriptor& label, const CodeDescriber::Result& result) {
  const bool claims = isKnownFormat(label.format);
  if (result.error) {
    const bool isTooLarge = result.error->code() == ErrorCode::LimitExceeded;
    return {{!isTooLarge, std::string("its code is unreadable: ") + result.error->what()}};
  }
  if (!result.code) {
    return claims ? Findings{{true, "its format is " + label.format + ", but its bytes are not"}}
                  : Findings();
  }
  // A driver's own binaries are labelled as that driver likes.
  if (label.format == "opencl-binary") return {};
  const code::Description& code = *result.code;
  Findings found;
  const bool isElf = isAmong(code.format, {"cubin", "hsaco"});
  if (claims && label.format != code.format && !(label.format == "elf" && isElf)) {
    found.push_back({true, "its format is " + label.format + ", but its bytes are " + code.format});
  }
  const auto api = label.target.properties.find("api");
  const auto realApi = code.target.properties.find("api");
  if (api != label.target.properties.end() && realApi != code.target.properties.end() &&
      isAmong(api->second, {"native", "cuda", "hip"}) &&
      isAmong(realApi->second, {"cuda", "hip"}) && api->second != realApi->second) {
    found.push_back(
        {true, "its api is " + api->second + ", but its code is for " + realApi->second});
  }
  // A format of your own may have a loader that knows better.
  if (!code.images.empty() && code.images.back().group != 0 && (claims || label.format.empty())) {
    found.push_back({true, fmt::format("it is {} in a row, and a driver loads only the first",
                                       counted(code.images.back().group + 1, code.format))});
  }
  if (const auto finding = checkArch(label.target, code)) found.push_back(*finding);
  return found;
}

}  // namespace

void checkLabels(const Reader& reader, Findings& findings) {
  CodeDescriber describer;
  for (const Section& section : reader.sections(Kind::Executable)) {
    for (const auto& [isError, text] :
         checkLabel(section.descriptor(), describer.describe(section))) {
      findings.push_back({isError, section.toString() + ": " + text});
    }
  }
}

}  // namespace poppack::tools
