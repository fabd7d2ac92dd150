#include <algorithm>

#include "opencl/layer/launch_log.hpp"
#include "opencl/layer/registry.hpp"
#include "opencl/shared/capture.hpp"

// Building, compiling and linking.
namespace poppack::opencl::layer {
namespace {

using Notify = void(CL_CALLBACK*)(cl_program, void*);

bool isSubset(const Devices& part, const Devices& whole) {
  return std::ranges::all_of(
      part, [&](cl_device_id device) { return std::ranges::find(whole, device) != whole.end(); });
}

bool isWellFormed(cl_uint count, const cl_device_id* list, Notify notify, void* userData) {
  return (count == 0) == (list == nullptr) && (notify != nullptr || userData == nullptr);
}

Devices devicesMeant(const TrackedProgram& program, cl_uint count, const cl_device_id* list) {
  Devices meant = count == 0 ? program.devices : Devices(list, list + count);
  for (cl_device_id& device : meant) {
    // PoCL lists, and builds for, the whole device in place of a part of it.
    if (device == nullptr || isSubset({device}, program.devices)) continue;
    cl_device_id whole = rootOf(next(), device);
    if (isSubset({whole}, program.devices)) device = whole;
  }
  return inOrderOf(program.devices, meant);
}

void reportUncacheable(const TrackedProgram& program, const char* reason) {
  sharedCache().report(cache::Shortfall::Uncacheable, {{"source", program.inputs.code.source}},
                       reason);
}

// The driver sees no kernels on the program's own object. It is given a call that it must refuse,
// so that it calls the callback if it does that after a refusal.
cl_int refuseForLiveKernels(cl_program handle, Notify notify, void* userData) {
  if (notify != nullptr) next().clBuildProgram(handle, 1, nullptr, nullptr, notify, userData);
  return CL_INVALID_OPERATION;
}

// Before the driver builds the program's own object for `devices`, that must have all else that the
// stand-in had.
void dismissStandIn(TrackedProgram& program, const Devices& devices) {
  const auto build = registry().buildOf(program.handle);
  if (build && build->standIn && !isSubset(program.builtFor, devices)) {
    next().clBuildProgram(program.handle, static_cast<cl_uint>(program.builtFor.size()),
                          program.builtFor.data(), program.inputs.code.options.c_str(), nullptr,
                          nullptr);
  }
  registry().setBuild(program.handle, nullptr);
  program.builtFor.insert(program.builtFor.end(), devices.begin(), devices.end());
  program.builtFor = inOrderOf(program.devices, program.builtFor);
}

cl_uint referencesTo(cl_context context) {
  return ask(next().clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT).one<cl_uint>();
}

// Some drivers count a program among its context's references. This one must not show.
Owned<cl_program> hidingItsReference(const Owned<cl_program>& standIn, cl_context context) {
  const cl_uint before = referencesTo(context);
  const Owned<cl_program> trial = createProgram(next(), context, {.source = ";"});
  if (referencesTo(context) <= before) return standIn;
  registry().addHiddenReferences(context, 1);
  return {standIn.get(),
          [standIn, context](cl_program) { registry().addHiddenReferences(context, -1); }};
}

cl_int buildCached(TrackedProgram& program, const Devices& devices, const char* options) {
  program.inputs.code.options = options == nullptr ? "" : options;
  program.inputs.someDevicesOnly = devices.size() < program.devices.size();
  program.builtFor = devices;
  BuildOutcome outcome = buildThroughCache(next(), sharedCache(), program.handle, devices,
                                           std::make_shared<const Inputs>(program.inputs));
  const auto build = std::make_shared<Build>(Build{nullptr, std::move(outcome.variants)});
  if (outcome.fromBinaries)
    build->standIn = hidingItsReference(outcome.fromBinaries, program.context);
  for (const Variant& variant : build->variants) {
    build->launchLogs.push_back(
        compilesAtLaunch(next(), variant.device)
            ? std::make_shared<LaunchLog>(variant, build->standIn != nullptr)
            : nullptr);
  }
  registry().setBuild(program.handle, build);
  return outcome.status;
}

cl_int buildProgram(cl_program handle, cl_uint count, const cl_device_id* list, const char* options,
                    Notify notify, void* userData) noexcept {
  const auto passOn = [&] {
    return next().clBuildProgram(handle, count, list, options, notify, userData);
  };
  const auto program = registry().find(handle);
  if (!program || !isWellFormed(count, list, notify, userData) ||
      reinterpret_cast<std::uintptr_t>(userData) == kTwinMark) {
    return passOn();
  }

  // The callback may use the program, so it never runs under this lock.
  std::unique_lock lock(program->mutex);
  if (registry().hasKernels(handle)) {
    const auto build = registry().buildOf(handle);
    lock.unlock();
    return build && build->standIn ? refuseForLiveKernels(handle, notify, userData) : passOn();
  }
  const Devices devices = devicesMeant(*program, count, list);
  const char* obstacle =
      program->wasCompiledSeparately          ? "it had been through clCompileProgram"
      : !isSubset(program->builtFor, devices) ? "it was built for its devices one after another"
      : !isSubset(devices, program->devices)  ? "it was built for a device that it does not list"
                                              : nullptr;
  if (obstacle != nullptr) {
    reportUncacheable(*program, obstacle);
    dismissStandIn(*program, devices);
    lock.unlock();
    return passOn();
  }

  cl_int status = CL_OUT_OF_HOST_MEMORY;
  try {
    status = buildCached(*program, devices, options);
  } catch (const std::exception&) {
    // Out of memory, in the layer or the driver.
    registry().setBuild(handle, nullptr);
  }
  lock.unlock();
  if (notify != nullptr) notify(handle, userData);
  return status;
}

cl_int compileProgram(cl_program handle, cl_uint count, const cl_device_id* list,
                      const char* options, cl_uint headerCount, const cl_program* headers,
                      const char** headerNames, Notify notify, void* userData) noexcept {
  const auto program = registry().find(handle);
  if (program && isWellFormed(count, list, notify, userData)) {
    std::unique_lock lock(program->mutex);
    if (!registry().hasKernels(handle)) {
      reportUncacheable(*program, "clCompileProgram is passed on");
      dismissStandIn(*program, devicesMeant(*program, count, list));
      program->wasCompiledSeparately = true;
    } else if (const auto build = registry().buildOf(handle); build && build->standIn) {
      lock.unlock();
      return refuseForLiveKernels(handle, notify, userData);
    }
  }
  return next().clCompileProgram(handle, count, list, options, headerCount, headers, headerNames,
                                 notify, userData);
}

// Its inputs may all be binaries, which no other call has reported.
cl_program linkProgram(cl_context context, cl_uint count, const cl_device_id* list,
                       const char* options, cl_uint inputCount, const cl_program* inputs,
                       Notify notify, void* userData, cl_int* status) noexcept {
  sharedCache().report(cache::Shortfall::Uncacheable,
                       {{"options", options == nullptr ? "" : options}},
                       "clLinkProgram is passed on");
  return next().clLinkProgram(context, count, list, options, inputCount, inputs, notify, userData,
                              status);
}

}  // namespace

void interceptBuilds(Driver& table) {
  intercept(table.clBuildProgram, buildProgram);
  intercept(table.clCompileProgram, compileProgram);
  intercept(table.clLinkProgram, linkProgram);
}

}  // namespace poppack::opencl::layer
