#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "support/text.hpp"
#include "target/families.hpp"

namespace poppack::detail {
namespace {

// Compute capabilities, as ten times the major version plus the minor.
constexpr std::array kDiscreteGpus{30U, 35U, 37U, 50U, 52U,  60U,  61U,  70U,  75U,
                                   80U, 86U, 89U, 90U, 100U, 103U, 107U, 120U, 121U};
// NVIDIA promises no binary compatibility between these and any other GPU.
constexpr std::array kTegraGpus{32U, 53U, 62U, 72U, 87U, 88U, 101U, 110U};
constexpr unsigned kFirstWithOwnFeatures = 90;
constexpr unsigned kFirstWithFamily = 100;

bool isTegra(unsigned capability) { return std::ranges::count(kTegraGpus, capability) != 0; }

bool runsCubinsOf(unsigned device, unsigned earlier) {
  return device == earlier ||
         (device / 10 == earlier / 10 && !isTegra(device) && !isTegra(earlier));
}

}  // namespace

Targets cudaTargets(std::string_view name) {
  if (!name.starts_with("sm_")) return {};
  // People name a GPU as they do to the compiler.
  const bool hasSuffix = name.ends_with('a') || name.ends_with('f');
  const unsigned device =
      parseNumber<unsigned>(name.substr(3, name.size() - (hasSuffix ? 4 : 3))).value_or(0);
  if (device < 10 || device > 999) return {};

  std::set<unsigned, std::greater<>> upToDevice(kDiscreteGpus.begin(), kDiscreteGpus.end());
  upToDevice.insert(kTegraGpus.begin(), kTegraGpus.end());
  upToDevice.insert(device);
  upToDevice.erase(upToDevice.begin(), upToDevice.find(device));

  std::vector<std::string> archs;
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    for (const unsigned one : upToDevice) {
      const std::string arch = std::string(prefix) + std::to_string(one);
      if (one == device && one >= kFirstWithOwnFeatures) archs.push_back(arch + 'a');
      if (runsCubinsOf(device, one) && one >= kFirstWithFamily) archs.push_back(arch + 'f');
      if (runsCubinsOf(device, one) || prefix == "compute_") archs.push_back(arch);
    }
  }
  return withEachArch({{{"api", "cuda"}, {"vendor", "nvidia"}}}, archs);
}

}  // namespace poppack::detail
