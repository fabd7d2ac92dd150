#include <algorithm>
#include <array>

#include "os/machine/cpu.hpp"
#include "target/families.hpp"

namespace poppack::detail {
namespace {

using Features = std::set<std::string>;

struct X86Level {
  std::string arch;
  Features added;
};

// From the x86-64 psABI, lowest first.
std::array<X86Level, 4> x86Levels() {
  return {{{"x86-64", {"sse", "sse2"}},
           {"x86-64-v2", {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}},
           {"x86-64-v3", {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}},
           {"x86-64-v4", {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}}}};
}

Targets nativeTargets(const std::vector<std::string>& archs, const Features& features) {
  return withEachArch({{{"api", "native"}}, features}, archs);
}

Targets x86Targets(const Features& features) {
  std::vector<std::string> archs{"x86_64"};
  for (const auto& [arch, added] : x86Levels()) {
    if (!std::ranges::includes(features, added)) break;
    archs.insert(archs.begin(), arch);
  }
  return nativeTargets(archs, features);
}

}  // namespace

Targets cpuTargets(std::string_view name) {
  if (name == "host") {
    const auto [arch, features] = os::hostCpu();
    return arch == "x86_64" ? x86Targets(features) : nativeTargets({arch}, features);
  }
  if (name == "aarch64" || name == "arm64") return nativeTargets({"aarch64"}, {"fp", "simd"});
  if (name == "x86_64" || name == "x86-64-v1") name = "x86-64";
  Features features;
  for (auto& [arch, added] : x86Levels()) {
    features.merge(added);
    if (arch == name) return x86Targets(features);
  }
  return {};
}

}  // namespace poppack::detail
