#include "opencl/shared/variables.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <initializer_list>

#include "opencl/shared/rocm.hpp"
#include "os/process/environment.hpp"
#include "support/hashing.hpp"

namespace poppack::opencl::detail {
namespace {

constexpr std::string_view kLayersVariable = "OPENCL_LAYERS";
// Stands for many variables: see hashOfIntelDebugKeys().
constexpr std::string_view kIntelDebugKeys = "(Intel's debug keys)";

// A pattern is a name, or the start of a name and then "*".
bool matchesAny(std::string_view name, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

// These say where to write, what to log, or which devices to show. The last would part the ranks of
// one job, and the key describes the device anyway.
bool isHarmless(std::string_view name) {
  return matchesAny(name, {"POCL_CACHE_DIR", "POCL_DEBUG", "POCL_DEVICES", "POCL_AFFINITY",
                           "POCL_TRACING", "POCL_TRACING_OPT", "POCL_TRACING_FILTER"}) ||
         matchesAny(name, {"POCL_MAX_PTHREAD_COUNT", "POCL_PTHREAD_MIN_THREADS",
                           "POCL_CPU_MAX_CU_COUNT", "POCL_CPU_MIN_CU_COUNT"}) ||
         matchesAny(name, {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "GPU_DEVICE_ORDINAL"}) ||
         matchesAny(name, {"CUDA_CACHE_*", "NEO_CACHE_*", "AMD_COMGR_CACHE*", "OCL_CODE_CACHE_*",
                           "MESA_SHADER_CACHE_*", "AMD_LOG_*", "OCL_ICD_*", "RUSTICL_ENABLE"});
}

// A whole family counts, since the next version of a driver may add to it.
bool isReadBy(DriverKind driver, std::string_view name) {
  switch (driver) {
    case DriverKind::Pocl: return name.starts_with("POCL_");
    case DriverKind::IntelGpu:
      return matchesAny(name, {"NEO*", "IGC_*", "Override*", "Inject*", "ONEAPI_PVC_SEND_WAR_WA",
                               "ZET_ENABLE_PROGRAM_*", kIntelDebugKeys});
    case DriverKind::Amd:
      return matchesAny(name, {"AMD_*", "GPU_*", "HSA_*", "ROC_*", "OCL_*", "ROCM_PATH",
                               "LLVM_PATH", "HIP_DEVICE_LIB_PATH"});
    case DriverKind::Nvidia: return matchesAny(name, {"CUDA_*", "NV_OPENCL*", "__NV_*"});
    case DriverKind::Mali: return name.starts_with("MALI_");
    // Its binary is SPIR-V, so the variables of Mesa's GPU drivers act only after it is loaded.
    case DriverKind::Rusticl: return name.starts_with("RUSTICL_");
    case DriverKind::Unknown: break;
  }
  // It may be built on any of the others.
  return matchesAny(name, {"ROCM_*", "CL_CONFIG_*", "CLOVER_*", "MESA_*", "CLVK_*", "CLSPV_*",
                           "OCLGRIND_*"}) ||
         std::ranges::any_of(std::array{DriverKind::Pocl, DriverKind::IntelGpu, DriverKind::Amd,
                                        DriverKind::Nvidia, DriverKind::Mali, DriverKind::Rusticl},
                             [&](DriverKind known) { return isReadBy(known, name); });
}

// NVIDIA's compiler is part of the driver, and needs no toolkit.
bool isForCudaToolkitOrLaunches(std::string_view name) {
  return matchesAny(name, {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_*", "CUDA_ARCH*",
                           "CUDA_VERSION", "CUDA_PKG_VERSION", "CUDA_DRIVER_VERSION"}) ||
         matchesAny(name, {"CUDA_MODULE_LOADING", "CUDA_LAUNCH_BLOCKING",
                           "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MPS_*"});
}

bool isForAmdMemoryOrQueues(std::string_view name) {
  return matchesAny(name, {"GPU_MAX_HEAP_SIZE", "GPU_SINGLE_ALLOC_PERCENT", "GPU_MAX_HW_QUEUES",
                           "GPU_USE_SYNC_OBJECTS", "AMD_SERIALIZE_*"});
}

// Another layer may change what is compiled.
Attribute::List otherLayersIn(const std::string& pathList) {
  Attribute::List layers;
  for (const std::filesystem::path layer : os::splitPathList(pathList)) {
    const std::string file = layer.filename();
    if (!file.empty() && !file.starts_with("libpoppack")) layers.emplace_back(file);
  }
  return layers;
}

// With NEOReadDebugKeys, Intel's driver reads hundreds of variables that have only their CamelCase
// in common. Any other program's variable may look the same, so no value is kept in the key.
std::string hashOfIntelDebugKeys(const std::vector<std::pair<std::string, std::string>>& all) {
  const auto isLower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  Attributes keys;
  for (const auto& [name, value] : all) {
    if (std::ranges::any_of(name, isLower) && !isLower(name.front())) keys.emplace(name, value);
  }
  return poppack::detail::hash128(Attribute(keys).canonicalBytes()).toHex();
}

}  // namespace

Attributes currentVariables() {
  const auto all = os::allRawVariables();
  Attributes variables;
  for (const auto& [name, value] : all) {
    if (name == kLayersVariable) {
      if (Attribute::List layers = otherLayersIn(value); !layers.empty()) {
        variables.emplace(name, std::move(layers));
      }
    } else if (isReadBy(DriverKind::Unknown, name) || isIncludePath(name)) {
      variables.emplace(name, value);
    }
    if (name == "NEOReadDebugKeys") variables.emplace(kIntelDebugKeys, hashOfIntelDebugKeys(all));
  }
  return variables;
}

bool affectsCode(DriverKind driver, std::string_view name, const Attribute& value) {
  if (name == kLayersVariable) return true;
  if (isIncludePath(name)) return driver != DriverKind::Pocl;
  if (!isReadBy(driver, name) || isHarmless(name)) return false;
  if (driver == DriverKind::Nvidia) return !isForCudaToolkitOrLaunches(name);
  if (driver != DriverKind::Amd) return true;
  return name == "ROCM_PATH" ? isAnotherRocm(value.as<std::string>())
                             : !isForAmdMemoryOrQueues(name);
}

bool isIncludePath(std::string_view name) { return name == "CPATH" || name == "C_INCLUDE_PATH"; }

bool holdsBuildOptions(std::string_view name) {
  // Intel's driver also takes its variables with a prefix.
  return name.ends_with("InjectApiBuildOptions") ||
         matchesAny(name, {"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS",
                           "AMD_OCL_BUILD_OPTIONS_APPEND", "AMD_COMGR_DRIVER_OPTIONS_APPEND",
                           "CLOVER_EXTRA_BUILD_OPTIONS", "OCLGRIND_BUILD_OPTIONS"});
}

}  // namespace poppack::opencl::detail
