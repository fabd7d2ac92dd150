#include "opencl/layer/launch_log.hpp"
#include "opencl/layer/registry.hpp"

// Making, retaining and releasing programs and kernels.
namespace poppack::opencl::layer {
namespace {

void track(cl_program handle, cl_context context, Code code) {
  const auto program = std::make_shared<TrackedProgram>();
  program->handle = handle;
  program->context = context;
  program->devices = ask(next().clGetProgramInfo, handle, CL_PROGRAM_DEVICES).items<cl_device_id>();
  program->inputs.code = std::move(code);
  registry().add(program);
}

cl_program createProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                   const std::size_t* lengths, cl_int* status) noexcept {
  cl_program handle = next().clCreateProgramWithSource(context, count, strings, lengths, status);
  if (handle == nullptr) return nullptr;
  Code code;
  for (cl_uint i = 0; i < count; ++i) {
    const bool endsWithZero = lengths == nullptr || lengths[i] == 0;
    code.source.append(strings[i], endsWithZero ? std::strlen(strings[i]) : lengths[i]);
  }
  track(handle, context, std::move(code));
  return handle;
}

cl_program createProgramWithIl(cl_context context, const void* il, std::size_t size,
                               cl_int* status) noexcept {
  cl_program handle = next().clCreateProgramWithIL(context, il, size, status);
  const Bytes bytes(il, size);
  if (handle != nullptr) track(handle, context, {.il = {bytes.begin(), bytes.end()}});
  return handle;
}

cl_int setSpecializationConstant(cl_program handle, cl_uint number, std::size_t size,
                                 const void* value) noexcept {
  const cl_int status = next().clSetProgramSpecializationConstant(handle, number, size, value);
  if (const auto program = registry().find(handle); program && status == CL_SUCCESS) {
    const Bytes bytes(value, size);
    const std::lock_guard lock(program->mutex);
    program->inputs.constants[std::to_string(number)] = Attribute::Blob(bytes.begin(), bytes.end());
  }
  return status;
}

cl_int retainProgram(cl_program handle) noexcept {
  const cl_int status = next().clRetainProgram(handle);
  if (status == CL_SUCCESS) registry().retain(handle);
  return status;
}

// Launches that were put off for a fuller batch have no later chance once the program is gone.
void captureIfGone(cl_program handle, const std::shared_ptr<const Build>& build) {
  if (!build || registry().find(handle)) return;
  for (const auto& log : build->launchLogs) {
    if (log) log->capture();
  }
}

cl_int releaseProgram(cl_program handle) noexcept {
  captureStartedLaunches();
  {
    const auto build = registry().buildOf(handle);
    registry().release(handle);
    captureIfGone(handle, build);
  }
  return next().clReleaseProgram(handle);
}

void track(cl_kernel handle, const std::shared_ptr<TrackedProgram>& program,
           const std::shared_ptr<const Build>& build) {
  // A kernel keeps its program alive, and this one's is the stand-in.
  if (build && build->standIn) next().clRetainProgram(program->handle);
  registry().add(handle, {program, build,
                          ask(next().clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME).text()});
}

cl_program kernelMaker(cl_program handle, const std::shared_ptr<const Build>& build) {
  return build && build->standIn ? build->standIn.get() : handle;
}

cl_kernel createKernel(cl_program handle, const char* name, cl_int* status) noexcept {
  const auto program = registry().find(handle);
  if (!program) return next().clCreateKernel(handle, name, status);
  const std::lock_guard lock(program->mutex);
  const auto build = registry().buildOf(handle);
  cl_kernel kernel = next().clCreateKernel(kernelMaker(handle, build), name, status);
  if (kernel != nullptr) track(kernel, program, build);
  return kernel;
}

cl_int createKernelsInProgram(cl_program handle, cl_uint room, cl_kernel* kernels,
                              cl_uint* countReturned) noexcept {
  const auto program = registry().find(handle);
  if (!program) return next().clCreateKernelsInProgram(handle, room, kernels, countReturned);
  const std::lock_guard lock(program->mutex);
  const auto build = registry().buildOf(handle);
  cl_uint own = 0;
  cl_uint* count = countReturned == nullptr ? &own : countReturned;
  const cl_int status =
      next().clCreateKernelsInProgram(kernelMaker(handle, build), room, kernels, count);
  if (status != CL_SUCCESS || kernels == nullptr) return status;
  for (cl_uint i = 0; i < std::min(*count, room); ++i) track(kernels[i], program, build);
  return status;
}

cl_kernel cloneKernel(cl_kernel handle, cl_int* status) noexcept {
  cl_kernel clone = next().clCloneKernel(handle, status);
  if (const auto original = registry().find(handle); original && clone != nullptr) {
    track(clone, original->program, original->build);
  }
  return clone;
}

cl_int retainKernel(cl_kernel handle) noexcept {
  const cl_int status = next().clRetainKernel(handle);
  if (status == CL_SUCCESS) registry().retain(handle);
  return status;
}

cl_int releaseKernel(cl_kernel handle) noexcept {
  const auto dead = registry().release(handle);
  if (dead) captureIfGone(dead->program->handle, dead->build);
  const cl_int status = next().clReleaseKernel(handle);
  if (dead && dead->build && dead->build->standIn) next().clReleaseProgram(dead->program->handle);
  return status;
}

}  // namespace

void interceptObjects(Driver& table) {
  intercept(table.clCreateProgramWithSource, createProgramWithSource);
  intercept(table.clCreateProgramWithIL, createProgramWithIl);
  intercept(table.clSetProgramSpecializationConstant, setSpecializationConstant);
  intercept(table.clRetainProgram, retainProgram);
  intercept(table.clReleaseProgram, releaseProgram);
  intercept(table.clCreateKernel, createKernel);
  intercept(table.clCreateKernelsInProgram, createKernelsInProgram);
  intercept(table.clCloneKernel, cloneKernel);
  intercept(table.clRetainKernel, retainKernel);
  intercept(table.clReleaseKernel, releaseKernel);
}

}  // namespace poppack::opencl::layer
