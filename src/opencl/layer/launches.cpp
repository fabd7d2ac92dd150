#include <algorithm>

#include "opencl/layer/launch_log.hpp"
#include "opencl/layer/registry.hpp"

// Launching kernels, and the calls that wait for them.
namespace poppack::opencl::layer {
namespace {

cl_device_id deviceOf(cl_command_queue queue) {
  return ask(next().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE).one<cl_device_id>();
}

// All that PoCL makes separate code for: the local size, or what it derives that from, whether
// there is an offset, and whether the grid is small.
Launch describeLaunch(cl_command_queue queue, const std::string& kernel, cl_uint rank,
                      const std::size_t* offset, const std::size_t* global,
                      const std::size_t* local) {
  const bool hasLocal = local != nullptr && local[0] != 0;
  std::string text = kernel + (hasLocal ? " local" : " global");
  for (cl_uint i = 0; i < 3; ++i) {
    text += ' ' + std::to_string(i >= rank ? 1 : hasLocal ? local[i] : global[i]);
  }
  if (cl_device_id device = hasLocal ? nullptr : deviceOf(queue)) {
    const Answer units = ask(next().clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS);
    text += " units " + std::to_string(units.one<cl_uint>());
  }
  const auto any = [&](const std::size_t* values, std::size_t least) {
    return values != nullptr &&
           std::any_of(values, values + rank, [&](std::size_t value) { return value >= least; });
  };
  if (any(offset, 1)) text += " offset";
  if (constexpr std::size_t kLargeGrid = 65535; any(global, kLargeGrid)) text += " large";
  return {std::move(text), !hasLocal};
}

std::shared_ptr<LaunchLog> logFor(const TrackedKernel& kernel, cl_command_queue queue) {
  if (!kernel.build || kernel.build->variants.empty()) return nullptr;
  const Build& build = *kernel.build;
  if (build.variants.size() == 1) return build.launchLogs.front();
  cl_device_id device = deviceOf(queue);
  const Variant* variant = build.variantFor(device);
  if (variant == nullptr && device != nullptr) variant = build.variantFor(rootOf(next(), device));
  return variant == nullptr
             ? nullptr
             : build.launchLogs[static_cast<std::size_t>(variant - build.variants.data())];
}

cl_int launch(cl_command_queue queue, cl_kernel handle, cl_uint rank, const std::size_t* offset,
              const std::size_t* global, const std::size_t* local, cl_event* event,
              const auto& enqueue) {
  const auto kernel = registry().find(handle);
  const auto log = kernel ? logFor(*kernel, queue) : nullptr;
  if (!log || rank < 1 || rank > 3 || global == nullptr) return enqueue(event);
  const Launch description = describeLaunch(queue, kernel->name, rank, offset, global, local);
  // An empty grid is never compiled for.
  if (!log->isNew(description) || std::count(global, global + rank, 0) > 0) return enqueue(event);

  cl_event own = nullptr;
  cl_event* launched = event == nullptr ? &own : event;
  const cl_int status = enqueue(launched);
  try {
    if (status == CL_SUCCESS) log->watch(description, *launched);
  } catch (...) {
    // The launch itself stands. The next hit reports that the entry lacks it.
  }
  if (own != nullptr) next().clReleaseEvent(own);
  return status;
}

cl_int enqueueNdRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint rank,
                            const std::size_t* offset, const std::size_t* global,
                            const std::size_t* local, cl_uint waitCount, const cl_event* waitList,
                            cl_event* event) noexcept {
  return launch(queue, handle, rank, offset, global, local, event, [&](cl_event* launched) {
    return next().clEnqueueNDRangeKernel(queue, handle, rank, offset, global, local, waitCount,
                                         waitList, launched);
  });
}

cl_int enqueueTask(cl_command_queue queue, cl_kernel handle, cl_uint waitCount,
                   const cl_event* waitList, cl_event* event) noexcept {
  constexpr std::size_t kOne = 1;
  return launch(queue, handle, 1, nullptr, &kOne, &kOne, event, [&](cl_event* launched) {
    return next().clEnqueueTask(queue, handle, waitCount, waitList, launched);
  });
}

// Makes the call in slot `Slot`, and then captures: if it has a "blocking" argument, at `Blocking`,
// only when that is set.
template <auto Slot, int Blocking, typename... Arguments>
auto callThenCapture(Arguments... arguments) noexcept {
  const auto result = (next().*Slot)(arguments...);
  if constexpr (Blocking >= 0) {
    if (std::get<Blocking>(std::tuple(arguments...)) == CL_FALSE) return result;
  }
  captureStartedLaunches();
  return result;
}

template <auto Slot, int Blocking = -1>
void captureAfter(Driver& table) {
  [&]<typename Result, typename... Arguments>(Result (*&slot)(Arguments...)) {
    intercept(slot, callThenCapture<Slot, Blocking, Arguments...>);
  }(table.*Slot);
}

}  // namespace

void interceptLaunches(Driver& table) {
  intercept(table.clEnqueueNDRangeKernel, enqueueNdRangeKernel);
  intercept(table.clEnqueueTask, enqueueTask);
  captureAfter<&Driver::clFinish>(table);
  captureAfter<&Driver::clWaitForEvents>(table);
  captureAfter<&Driver::clReleaseCommandQueue>(table);
  captureAfter<&Driver::clEnqueueReadBuffer, 2>(table);
  captureAfter<&Driver::clEnqueueReadBufferRect, 2>(table);
  captureAfter<&Driver::clEnqueueReadImage, 2>(table);
  captureAfter<&Driver::clEnqueueMapBuffer, 2>(table);
  captureAfter<&Driver::clEnqueueMapImage, 2>(table);
  captureAfter<&Driver::clEnqueueSVMMap, 1>(table);
  captureAfter<&Driver::clEnqueueSVMMemcpy, 1>(table);
}

}  // namespace poppack::opencl::layer
