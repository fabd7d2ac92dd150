#include "opencl/shared/capture.hpp"

#include <algorithm>

#include "opencl/shared/environment.hpp"

namespace poppack::opencl::detail {
namespace {

// The program's own context may be gone by now, and must not see its count of references change.
Owned<cl_context> newContext(const Driver& driver, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  auto context = own(driver.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status),
                     driver.clReleaseContext);
  check(status, "clCreateContext");
  return context;
}

// PoCL names the folder after the options and the preprocessed source, where __FILE__ is a new
// temporary file each time. With its cache off, no two programs share a folder.
bool twinSharesFolder(const Variant& variant) {
  return poclKeepsItsCache() && !variant.key.usesFileName && variant.inputs->constants.empty() &&
         variant.compiled.optionsHash == hashOfOptions(variant.inputs->code.options);
}

std::optional<Compiled> storedFor(const cache::Cache& cache, const Variant& variant) {
  const std::optional<cache::Entry> entry = cache.peek(variant.key.fields);
  return entry ? std::optional(Compiled::from(*entry)) : std::nullopt;
}

}  // namespace

bool compilesAtLaunch(const Driver& driver, cl_device_id device) {
  return kindOfDriver(describeDevice(driver, device).properties.at("platform")) == DriverKind::Pocl;
}

std::optional<View> binaryOfTwin(const Driver& driver, const Variant& variant) {
  if (!twinSharesFolder(variant) || !isStillCurrent(driver, variant)) return std::nullopt;
  const Owned<cl_context> context = newContext(driver, variant.device);
  const Owned<cl_program> twin = createProgram(driver, context.get(), variant.inputs->code);
  // PoCL has built it by the time that the call returns.
  check(driver.clBuildProgram(
            twin.get(), 0, nullptr, variant.inputs->code.options.c_str(), [](cl_program, void*) {},
            reinterpret_cast<void*>(kTwinMark)),  // NOLINT(performance-no-int-to-ptr)
        "clBuildProgram");
  View binary = binariesOf(driver, twin.get(), {variant.device}).front();
  if (binary.empty() || !isStillCurrent(driver, variant)) return std::nullopt;
  return binary;
}

bool upgradeEntry(const Driver& driver, const cache::Cache& cache, const Variant& variant,
                  const Launches& launches) {
  if (cache.options().readOnly || !twinSharesFolder(variant)) return false;
  std::optional<Compiled> stored = storedFor(cache, variant);
  for (int attempt = 0;
       attempt < 4 && stored && stored->optionsHash == variant.compiled.optionsHash; ++attempt) {
    if (!launches.empty() && std::ranges::includes(stored->launches, launches)) return true;
    // Loading it puts what other processes have added into PoCL's folder, for the twin to take.
    buildFromBinaries(driver, newContext(driver, variant.device).get(), {variant.device},
                      {stored->binary}, variant.inputs->code.options);
    const std::optional<View> binary = binaryOfTwin(driver, variant);
    if (!binary || binary->size() < stored->binary.size()) return false;

    const std::optional<Compiled> before = std::exchange(stored, storedFor(cache, variant));
    if (!stored || stored->launches != before->launches) continue;
    const bool gained = binary->size() > stored->binary.size();
    if (!gained && launches.empty()) return false;
    stored->binary = *binary;
    stored->launches.insert(launches.begin(), launches.end());
    cache.replace(variant.key.fields, [&](Writer& entry) { stored->writeTo(entry); });
    return gained;
  }
  return false;
}

}  // namespace poppack::opencl::detail
