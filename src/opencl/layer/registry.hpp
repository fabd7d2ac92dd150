#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "opencl/layer/layer.hpp"
#include "opencl/shared/cached_build.hpp"

namespace poppack::opencl::layer {

class LaunchLog;

/// A build that went through the cache. It never changes.
struct Build {
  /// Null after a miss: the program's own object is built then.
  Owned<cl_program> standIn;
  std::vector<Variant> variants;
  /// One for each variant: null where the driver compiles nothing at a launch.
  std::vector<std::shared_ptr<LaunchLog>> launchLogs{};

  const Variant* variantFor(cl_device_id device) const;
};

/// A program that was made from source or IL.
struct TrackedProgram {
  cl_program handle = nullptr;
  cl_context context = nullptr;
  Devices devices{};

  /// Held while it is built and while kernels are made from it, and guards the next three.
  std::mutex mutex{};
  Inputs inputs{};
  Devices builtFor{};
  bool wasCompiledSeparately = false;
};

struct TrackedKernel {
  std::shared_ptr<TrackedProgram> program;
  std::shared_ptr<const Build> build;
  std::string name;
};

/// What the layer knows of the driver's objects. It counts the program's references itself, to know
/// when a handle dies and its address may be used again. Safe to share among threads; it calls the
/// driver only without its lock.
class Registry {
 public:
  void add(const std::shared_ptr<TrackedProgram>& program);
  std::shared_ptr<TrackedProgram> find(cl_program handle) const;
  void retain(cl_program handle);
  void release(cl_program handle);

  std::shared_ptr<const Build> buildOf(cl_program handle) const;
  void setBuild(cl_program handle, std::shared_ptr<const Build> build);
  bool hasKernels(cl_program handle) const;

  void add(cl_kernel handle, TrackedKernel kernel);
  std::shared_ptr<const TrackedKernel> find(cl_kernel handle) const;
  void retain(cl_kernel handle);
  /// Gives the kernel if that was its last reference.
  std::shared_ptr<const TrackedKernel> release(cl_kernel handle);

  /// The references to a context that are the layer's doing.
  void addHiddenReferences(cl_context context, int count);
  cl_uint hiddenReferences(cl_context context) const;

 private:
  struct ProgramRecord {
    std::shared_ptr<TrackedProgram> program;
    std::shared_ptr<const Build> build{};
    std::size_t references = 1;
    std::size_t kernels = 0;
  };
  struct KernelRecord {
    std::shared_ptr<const TrackedKernel> kernel;
    std::size_t references = 1;
  };

  /// Gives what must be destroyed without the lock.
  std::shared_ptr<const Build> dropIfUnused(cl_program handle);

  mutable std::mutex mutex_;
  std::unordered_map<cl_program, ProgramRecord> programs_;
  std::unordered_map<cl_kernel, KernelRecord> kernels_;
  std::unordered_map<cl_context, int> hiddenReferences_;
};

Registry& registry();

}  // namespace poppack::opencl::layer
