#include "opencl/shared/environment.hpp"

#include <algorithm>
#include <mutex>

#include "opencl/shared/variables.hpp"
#include "os/process/environment.hpp"

namespace poppack::opencl::detail {
namespace {

void addUnlessSeen(std::vector<Attributes>& seen, const Attributes& variables) {
  if (std::ranges::find(seen, variables) == seen.end()) seen.push_back(variables);
}

}  // namespace

Environment Environment::read() {
  struct History {
    std::mutex mutex;
    std::vector<Attributes> seen;
  };
  // Never destroyed: a program may build while it exits.
  static auto& history = *new History();

  Environment environment;
  environment.now_ = currentVariables();
  const std::lock_guard lock(history.mutex);
  addUnlessSeen(history.seen, environment.now_);
  environment.seen_ = history.seen;
  return environment;
}

Switches Environment::select(const Filter& counts) const {
  Switches switches;
  std::vector<Attributes> seen;
  for (const Attributes& all : seen_) {
    Attributes counted = all;
    std::erase_if(counted, [&](const auto& item) { return !counts(item.first, item.second); });
    addUnlessSeen(seen, counted);
    if (all == now_) switches.now = std::move(counted);
  }

  if (seen.size() > 1) switches.earlier.assign(seen.begin(), seen.end());
  for (const Attributes& variables : seen) {
    for (const auto& [name, value] : variables) {
      if (holdsBuildOptions(name)) {
        switches.options.push_back(value.as<std::string>());
      } else if (isIncludePath(name)) {
        for (const std::string& directory : os::splitPathList(value.as<std::string>())) {
          switches.includeDirectories.push_back(directory);
        }
      }
    }
  }
  return switches;
}

std::string poclSourceDirectory() {
  if (const auto chosen = os::rawVariable("POCL_CACHE_DIR")) return *chosen;
  std::string parent = os::rawVariable("XDG_CACHE_HOME").value_or("");
  if (parent.empty()) {
    const std::optional<std::string> home = os::rawVariable("HOME");
    parent = home ? *home + "/.cache" : "/tmp";
  }
  return parent + (poclKeepsItsCache() ? "/pocl/kcache" : "/pocl/uncached");
}

bool poclKeepsItsCache() {
  return os::rawVariable("POCL_KERNEL_CACHE").value_or("1").starts_with('1');
}

}  // namespace poppack::opencl::detail
