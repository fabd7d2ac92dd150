#include <algorithm>

#include "support/fail.hpp"
#include "target/families.hpp"

namespace poppack {
namespace {

using namespace detail;

Targets targetsOfOne(std::string_view name) {
  const std::string plain = lowerCase(std::string(name));
  for (const auto family : {cudaTargets, amdTargets, cpuTargets}) {
    if (Targets targets = family(plain); !targets.empty()) return targets;
  }
  fail(ErrorCode::InvalidArgument,
       "no device is called {}; expected host, or a name such as sm_89, gfx942:xnack-, x86-64-v3 "
       "or aarch64",
       quote(name));
}

void addTerm(std::string_view term, Target& target) {
  const std::size_t equals = term.find('=');
  const std::string key(trimmed(term.substr(0, equals)));
  if (term.starts_with('+') && term.size() > 1) {
    target.features.emplace(term.substr(1));
  } else if (equals == std::string_view::npos || key.empty() || key == "arch") {
    fail(ErrorCode::InvalidArgument,
         "{} cannot follow a device; expected +FEATURE, or KEY=VALUE with a key other than arch",
         quote(term));
  } else {
    target.properties[key] = trimmed(term.substr(equals + 1));
  }
}

}  // namespace

Targets targetsOf(std::string_view device) {
  Targets all;
  std::size_t lastDevice = 0;
  for (std::size_t begin = 0, end = 0; begin <= device.size(); begin = end + 1) {
    end = std::min(device.find(',', begin), device.size());
    const std::string_view term = trimmed(device.substr(begin, end - begin));
    if (!all.empty() && (term.starts_with('+') || term.find('=') != std::string_view::npos)) {
      for (std::size_t i = lastDevice; i < all.size(); ++i) addTerm(term, all[i]);
    } else {
      const Targets more = targetsOfOne(term);
      lastDevice = all.size();
      all.insert(all.end(), more.begin(), more.end());
    }
  }
  return all;
}

}  // namespace poppack
