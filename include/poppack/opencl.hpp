#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "poppack/cache.hpp"
#include "poppack/reader.hpp"
#include "poppack/writer.hpp"

// OpenCL programs in the cache and in files, and tensors on devices. Link poppack::opencl.
namespace poppack::opencl {

namespace detail {
struct ProgramState;
}  // namespace detail

/// A failed OpenCL call. If it was a build, the message has the compiler's log.
class POPPACK_API DriverError : public Error {
 public:
  DriverError(cl_int status, const std::string& message)
      : Error(ErrorCode::Driver, message), status_(status) {}

  cl_int status() const noexcept { return status_; }

 private:
  cl_int status_;
};

/// What to build: OpenCL C, or else an intermediate language such as SPIR-V.
struct Code {
  std::string source{};
  std::vector<std::byte> il{};
  std::string options{};
};

/// A share in a built cl_program. Cheap to copy; safe to share among threads.
class POPPACK_API Program {
 public:
  /// Valid while this object lives, or for longer if you retain it. If it was made from a binary,
  /// the driver may not know its source, its log or the names of its kernels' arguments.
  cl_program get() const noexcept;
  /// False if it was compiled from its source or IL just now.
  bool isFromBinary() const noexcept;
  /// What the compiler said when it was compiled. Empty if it came from a saved file's binary.
  std::string buildLog(cl_device_id device) const;

  /// Some drivers compile each kernel again for each work size that it runs with. Call this once
  /// the kernels have finished, and the cache's entry gains that code too. It never fails.
  void capture() const noexcept;

 private:
  friend struct detail::ProgramState;
  explicit Program(std::shared_ptr<const detail::ProgramState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::ProgramState> state_;
};

/// Builds `code` through the cache, for `devices` or else for all of the context's. Throws
/// DriverError if it does not compile.
POPPACK_API Program build(const cache::Cache& cache, cl_context context, const Code& code,
                          const std::vector<cl_device_id>& devices = {});

/// What a binary must have been built for, to be given to this device.
POPPACK_API Target targetOf(cl_device_id device);

/// Adds the program `name`: an executable for each kind of device that it was built for, with all
/// that its kernels' runs have added unless it came from a file's binary, and its code to fall back
/// on. Headers are not stored.
POPPACK_API void saveProgram(Writer& writer, const std::string& name, const Program& program);
/// The same with whatever the driver tells of `program`: one made from a binary has no source.
POPPACK_API void saveProgram(Writer& writer, const std::string& name, cl_program program);

/// Loads the program `name` for `devices`, or else for all of the context's. If a device has no
/// binary, or one that is damaged or that its driver refuses, the stored code is built through
/// `cache` instead. Without stored code, that is an Error.
POPPACK_API Program loadProgram(const Reader& reader, const std::string& name, cl_context context,
                                const std::vector<cl_device_id>& devices = {},
                                const cache::Cache& cache = cache::Cache({.disabled = true}));

struct Upload {
  Section section;
  cl_mem buffer = nullptr;
  std::size_t offset = 0;  ///< In the buffer.
};

/// Copies payloads into buffers, reading and checking one piece while the device takes another, in
/// bounded memory. Returns when all have arrived. No unchecked byte reaches the device, but after
/// an error the buffers are partly written.
POPPACK_API void upload(cl_command_queue queue, std::span<const Upload> uploads);
/// The same into a new buffer, which the caller must release.
POPPACK_API cl_mem upload(cl_command_queue queue, const Section& section,
                          cl_mem_flags flags = CL_MEM_READ_ONLY);

}  // namespace poppack::opencl
