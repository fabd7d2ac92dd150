#include <algorithm>

#include "opencl/layer/registry.hpp"

// After a hit, each answer comes from whoever gives the one that a real build would have: the
// program's own object, its stand-in, or the record of the build that made the entry.
namespace poppack::opencl::layer {
namespace {

// Null unless the program has a stand-in.
std::shared_ptr<const Build> hitOf(cl_program handle) {
  std::shared_ptr<const Build> build = registry().buildOf(handle);
  return build && build->standIn ? build : nullptr;
}

std::shared_ptr<const TrackedKernel> kernelOfHit(cl_kernel handle) {
  std::shared_ptr<const TrackedKernel> kernel = registry().find(handle);
  return kernel && kernel->build && kernel->build->standIn ? kernel : nullptr;
}

const Answers& answersOf(const Build& build) { return build.variants.front().compiled.answers; }

// All false if it was built for all its devices.
PartialBuild partialBuildOf(const Build& build) {
  return build.variants.front().inputs->someDevicesOnly ? answersOf(build).partialBuild()
                                                        : PartialBuild();
}

// These two have an item for each of the program's devices, and the stand-in may have fewer.
cl_int replyPerDevice(cl_program handle, const Build& build, cl_program_info what, std::size_t size,
                      void* value, std::size_t* sizeReturned) {
  const Devices devices = registry().find(handle)->devices;
  static_assert(sizeof(std::size_t) == sizeof(void*));
  const std::size_t needed = devices.size() * sizeof(std::size_t);
  if (value != nullptr) {
    if (size < needed) return CL_INVALID_VALUE;
    const std::vector<View> binaries = binariesOf(next(), build.standIn.get(), devices);
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (what == CL_PROGRAM_BINARY_SIZES) {
        static_cast<std::size_t*>(value)[i] = binaries[i].size();
      } else if (std::byte* out = static_cast<std::byte**>(value)[i]) {
        std::ranges::copy(binaries[i], out);
      }
    }
  }
  if (sizeReturned != nullptr) *sizeReturned = needed;
  return CL_SUCCESS;
}

cl_int getProgramInfo(cl_program handle, cl_program_info what, std::size_t size, void* value,
                      std::size_t* sizeReturned) noexcept {
  const auto from = [&](cl_program program) {
    return next().clGetProgramInfo(program, what, size, value, sizeReturned);
  };
  const auto build = hitOf(handle);
  if (!build) return from(handle);
  switch (what) {
    case CL_PROGRAM_REFERENCE_COUNT:
    case CL_PROGRAM_CONTEXT:
    case CL_PROGRAM_SOURCE:
    case CL_PROGRAM_IL: return from(handle);
    case CL_PROGRAM_NUM_DEVICES:
    case CL_PROGRAM_DEVICES:
      return from(partialBuildOf(*build).listsBuiltDevicesOnly ? build->standIn.get() : handle);
    case CL_PROGRAM_BINARY_SIZES:
    case CL_PROGRAM_BINARIES:
      return partialBuildOf(*build).hasBinariesOfBuiltDevicesOnly
                 ? from(build->standIn.get())
                 : replyPerDevice(handle, *build, what, size, value, sizeReturned);
    default: return from(build->standIn.get());
  }
}

cl_int getProgramBuildInfo(cl_program handle, cl_device_id device, cl_program_build_info what,
                           std::size_t size, void* value, std::size_t* sizeReturned) noexcept {
  const auto from = [&](cl_program program, cl_device_id about) {
    return next().clGetProgramBuildInfo(program, about, what, size, value, sizeReturned);
  };
  const auto build = hitOf(handle);
  if (!build) return from(handle, device);
  const Variant* variant = build->variantFor(device);
  if (variant == nullptr && device != nullptr) variant = build->variantFor(rootOf(next(), device));
  if (variant == nullptr) {
    const PartialBuild partial = partialBuildOf(*build);
    if (partial.listsBuiltDevicesOnly) return from(build->standIn.get(), device);
    const bool isListed = std::ranges::count(registry().find(handle)->devices, device) > 0;
    if (!partial.allDevicesSeemBuilt || !isListed) return from(handle, device);
    variant = &build->variants.front();
  }
  const std::optional<Answer> recorded = variant->compiled.answers.aboutBuild(what);
  return recorded ? reply(*recorded, size, value, sizeReturned)
                  : from(build->standIn.get(), variant->device);
}

cl_int getKernelInfo(cl_kernel handle, cl_kernel_info what, std::size_t size, void* value,
                     std::size_t* sizeReturned) noexcept {
  const auto kernel = kernelOfHit(handle);
  if (const auto recorded =
          kernel ? answersOf(*kernel->build).aboutKernel(kernel->name, what) : std::nullopt) {
    return reply(*recorded, size, value, sizeReturned);
  }
  const cl_int status = next().clGetKernelInfo(handle, what, size, value, sizeReturned);
  if (kernel && what == CL_KERNEL_PROGRAM && status == CL_SUCCESS && value != nullptr) {
    std::memcpy(value, &kernel->program->handle, sizeof(void*));
  }
  return status;
}

cl_int getKernelArgInfo(cl_kernel handle, cl_uint index, cl_kernel_arg_info what, std::size_t size,
                        void* value, std::size_t* sizeReturned) noexcept {
  const auto kernel = kernelOfHit(handle);
  const auto recorded =
      kernel ? answersOf(*kernel->build).aboutArgument(kernel->name, index, what) : std::nullopt;
  return recorded ? reply(*recorded, size, value, sizeReturned)
                  : next().clGetKernelArgInfo(handle, index, what, size, value, sizeReturned);
}

cl_int getContextInfo(cl_context context, cl_context_info what, std::size_t size, void* value,
                      std::size_t* sizeReturned) noexcept {
  const cl_int status = next().clGetContextInfo(context, what, size, value, sizeReturned);
  if (what == CL_CONTEXT_REFERENCE_COUNT && status == CL_SUCCESS && value != nullptr) {
    auto& count = *static_cast<cl_uint*>(value);
    count -= std::min(count, registry().hiddenReferences(context));
  }
  return status;
}

}  // namespace

void interceptQueries(Driver& table) {
  intercept(table.clGetProgramInfo, getProgramInfo);
  intercept(table.clGetProgramBuildInfo, getProgramBuildInfo);
  intercept(table.clGetKernelInfo, getKernelInfo);
  intercept(table.clGetKernelArgInfo, getKernelArgInfo);
  intercept(table.clGetContextInfo, getContextInfo);
}

}  // namespace poppack::opencl::layer
