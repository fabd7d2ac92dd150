#include "opencl/shared/environment.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>

#include "os/environment.hpp"

namespace poppack::opencl::detail {
namespace {

// Where a variable of these families is not known to be harmless, it counts.
constexpr std::array kPoclFamilies{"POCL_"};
constexpr std::array kOtherFamilies{
    "AMD_",  "ROCM_", "ROC_",     "HSA_",      "GPU_",       "CUDA_", "NV_OPENCL",     "__NV_",
    "IGC_",  "NEO",   "Override", "Inject",    "CL_CONFIG_", "OCL_",  "RUSTICL_",      "CLOVER_",
    "MESA_", "CLVK_", "CLSPV_",   "OCLGRIND_", "MALI_",      "CPATH", "C_INCLUDE_PATH"};

// They say where to write, what to log, or which devices to show. The last would part the ranks of
// one job, and the key describes the device anyway.
constexpr std::array kHarmless{"POCL_CACHE_DIR",
                               "POCL_DEBUG",
                               "POCL_DEVICES",
                               "POCL_AFFINITY",
                               "POCL_TRACING",
                               "POCL_TRACING_OPT",
                               "POCL_TRACING_FILTER",
                               "POCL_MAX_PTHREAD_COUNT",
                               "POCL_PTHREAD_MIN_THREADS",
                               "POCL_CPU_MAX_CU_COUNT",
                               "POCL_CPU_MIN_CU_COUNT",
                               "CUDA_VISIBLE_DEVICES",
                               "CUDA_DEVICE_ORDER",
                               "CUDA_CACHE_PATH",
                               "CUDA_CACHE_DISABLE",
                               "CUDA_CACHE_MAXSIZE",
                               "GPU_DEVICE_ORDINAL",
                               "AMD_LOG_LEVEL",
                               "NEO_CACHE_DIR",
                               "MESA_SHADER_CACHE_DIR",
                               "OCL_ICD_VENDORS",
                               "OCL_ICD_FILENAMES",
                               "OCL_ICD_DEBUG"};

constexpr std::array kOptionVariables{"POCL_EXTRA_BUILD_FLAGS",       "AMD_OCL_BUILD_OPTIONS",
                                      "AMD_OCL_BUILD_OPTIONS_APPEND", "CLOVER_EXTRA_BUILD_OPTIONS",
                                      "OCLGRIND_BUILD_OPTIONS",       "InjectApiBuildOptions"};

Attributes currentSwitches(bool isPocl) {
  Attributes switches;
  for (const auto& variable : os::allRawVariables()) {
    const std::string& name = variable.first;
    const std::string& value = variable.second;
    const auto startsWith = [&](const char* prefix) { return name.starts_with(prefix); };
    const bool counts = isPocl ? std::ranges::any_of(kPoclFamilies, startsWith)
                               : std::ranges::any_of(kOtherFamilies, startsWith);
    if (counts && std::ranges::find(kHarmless, name) == kHarmless.end())
      switches.emplace(name, value);
    if (name != "OPENCL_LAYERS") continue;
    // Another layer may change what is compiled.
    Attribute::List layers;
    for (const std::filesystem::path layer : os::splitPathList(value)) {
      const std::string file = layer.filename();
      if (!file.empty() && !file.starts_with("libpoppack")) layers.emplace_back(file);
    }
    if (!layers.empty()) switches.emplace(name, layers);
  }
  return switches;
}

}  // namespace

Switches readSwitches(bool isPocl) {
  struct History {
    std::mutex mutex;
    Attribute::List seen;
  };
  // Never destroyed: a program may build while it exits.
  static auto& histories = *new std::array<History, 2>();
  History& history = histories[isPocl ? 1 : 0];

  Switches switches{currentSwitches(isPocl), {}, {}, {}};
  std::unique_lock lock(history.mutex);
  if (std::ranges::find(history.seen, Attribute(switches.now)) == history.seen.end()) {
    history.seen.emplace_back(switches.now);
  }
  const Attribute::List seen = history.seen;
  lock.unlock();

  if (seen.size() > 1) switches.earlier = seen;
  for (const Attribute& values : seen) {
    for (const auto& [name, value] : values.as<Attributes>()) {
      if (std::ranges::find(kOptionVariables, name) != kOptionVariables.end()) {
        switches.options.push_back(value.as<std::string>());
      } else if (name == "CPATH" || name == "C_INCLUDE_PATH") {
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
