#include "opencl/layer/registry.hpp"

#include <algorithm>

namespace poppack::opencl::layer {
namespace {

template <typename Map, typename Handle>
auto* recordOf(Map& records, Handle handle) {
  const auto found = records.find(handle);
  return found == records.end() ? nullptr : &found->second;
}

}  // namespace

const Variant* Build::variantFor(cl_device_id device) const {
  const auto found = std::ranges::find(variants, device, &Variant::device);
  return found == variants.end() ? nullptr : &*found;
}

void Registry::add(const std::shared_ptr<TrackedProgram>& program) {
  const std::lock_guard lock(mutex_);
  programs_.emplace(program->handle, ProgramRecord{program});
}

std::shared_ptr<TrackedProgram> Registry::find(cl_program handle) const {
  const std::lock_guard lock(mutex_);
  const ProgramRecord* record = recordOf(programs_, handle);
  return record == nullptr ? nullptr : record->program;
}

void Registry::retain(cl_program handle) {
  const std::lock_guard lock(mutex_);
  if (ProgramRecord* record = recordOf(programs_, handle)) ++record->references;
}

void Registry::release(cl_program handle) {
  std::shared_ptr<const Build> unused;
  const std::lock_guard lock(mutex_);
  ProgramRecord* record = recordOf(programs_, handle);
  if (record == nullptr || record->references == 0) return;
  --record->references;
  unused = dropIfUnused(handle);
}

std::shared_ptr<const Build> Registry::dropIfUnused(cl_program handle) {
  const ProgramRecord& record = programs_.at(handle);
  if (record.references > 0 || record.kernels > 0) return nullptr;
  return programs_.extract(handle).mapped().build;
}

std::shared_ptr<const Build> Registry::buildOf(cl_program handle) const {
  const std::lock_guard lock(mutex_);
  const ProgramRecord* record = recordOf(programs_, handle);
  return record == nullptr ? nullptr : record->build;
}

void Registry::setBuild(cl_program handle, std::shared_ptr<const Build> build) {
  const std::lock_guard lock(mutex_);
  if (ProgramRecord* record = recordOf(programs_, handle)) record->build.swap(build);
}

bool Registry::hasKernels(cl_program handle) const {
  const std::lock_guard lock(mutex_);
  const ProgramRecord* record = recordOf(programs_, handle);
  return record != nullptr && record->kernels > 0;
}

void Registry::add(cl_kernel handle, TrackedKernel kernel) {
  const auto shared = std::make_shared<const TrackedKernel>(std::move(kernel));
  const std::lock_guard lock(mutex_);
  ProgramRecord* program = recordOf(programs_, shared->program->handle);
  if (program != nullptr && kernels_.emplace(handle, KernelRecord{shared}).second)
    ++program->kernels;
}

std::shared_ptr<const TrackedKernel> Registry::find(cl_kernel handle) const {
  const std::lock_guard lock(mutex_);
  const KernelRecord* record = recordOf(kernels_, handle);
  return record == nullptr ? nullptr : record->kernel;
}

void Registry::retain(cl_kernel handle) {
  const std::lock_guard lock(mutex_);
  if (KernelRecord* record = recordOf(kernels_, handle)) ++record->references;
}

std::shared_ptr<const TrackedKernel> Registry::release(cl_kernel handle) {
  std::shared_ptr<const Build> unused;
  const std::lock_guard lock(mutex_);
  KernelRecord* record = recordOf(kernels_, handle);
  if (record == nullptr || --record->references > 0) return nullptr;
  std::shared_ptr<const TrackedKernel> kernel = kernels_.extract(handle).mapped().kernel;
  --programs_.at(kernel->program->handle).kernels;
  unused = dropIfUnused(kernel->program->handle);
  return kernel;
}

void Registry::addHiddenReferences(cl_context context, int count) {
  const std::lock_guard lock(mutex_);
  if ((hiddenReferences_[context] += count) == 0) hiddenReferences_.erase(context);
}

cl_uint Registry::hiddenReferences(cl_context context) const {
  const std::lock_guard lock(mutex_);
  const int* count = recordOf(hiddenReferences_, context);
  return count == nullptr ? 0 : static_cast<cl_uint>(*count);
}

Registry& registry() {
  // Never destroyed: programs release their objects while they exit.
  static auto& instance = *new Registry();
  return instance;
}

}  // namespace poppack::opencl::layer
