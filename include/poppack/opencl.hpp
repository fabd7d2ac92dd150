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

// Builds OpenCL programs through the compile cache, saves and loads them in Poppack files, and
// uploads tensors to devices. Link poppack::opencl.
namespace poppack::opencl {

namespace detail {
struct ProgramState;
}  // namespace detail

/// Thrown when an OpenCL call fails. For a failed build, the message has the compiler's log.
class POPPACK_API DriverError : public Error {
 public:
  DriverError(cl_int status, const std::string& message)
      : Error(ErrorCode::Driver, message), status_(status) {}

  [[nodiscard]] cl_int status() const noexcept { return status_; }

 private:
  cl_int status_;
};

/// What to build. Set either `source` to OpenCL C, or `il` to an intermediate language such as
/// SPIR-V, but not both. `options` are the build options.
struct Code {
  std::string source{};
  std::vector<std::byte> il{};
  std::string options{};
};

/// A built cl_program, with shared ownership. Cheap to copy; safe to share among threads.
class POPPACK_API Program {
 public:
  /// The handle, which is valid while this object lives, or for longer if you call clRetainProgram.
  /// If isFromBinary(), the driver may not know the program's source, its build log or the names of
  /// its kernels' arguments.
  [[nodiscard]] cl_program get() const noexcept;
  /// True if the program was made from a binary in the cache or in a file; false if it had to be
  /// compiled from its source or IL.
  [[nodiscard]] bool isFromBinary() const noexcept;
  /// The compiler's log from the build that made the program, even after a cache hit. Empty if
  /// loadProgram() made the program from a saved binary.
  std::string buildLog(cl_device_id device) const;

  /// Some drivers compile a kernel again for each work size that it is launched with. Call this
  /// once the kernels have finished, to add that code to the program's cache entry. A failure is
  /// only logged.
  void capture() const noexcept;

 private:
  friend struct detail::ProgramState;
  explicit Program(std::shared_ptr<const detail::ProgramState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::ProgramState> state_;
};

/// Builds `code` for `devices`, or by default for all the devices of `context`. It uses binaries
/// from `cache` if it can, and stores what it compiles there. Throws DriverError if the code does
/// not compile.
POPPACK_API Program build(const cache::Cache& cache, cl_context context, const Code& code,
                          const std::vector<cl_device_id>& devices = {});

/// Describes `device` as a Target. A saved binary is given to the device only if the binary's own
/// target fits this description.
POPPACK_API Target targetOf(cl_device_id device);

/// Adds `program` to a file, under the program name `name`. It writes an executable for each kind
/// of device that the program was built for, and also the source or IL, which loadProgram() falls
/// back on. Included headers are not stored. It creates each kernel first, since some drivers
/// compile only then. The executables contain the code that the driver has compiled at kernel
/// launches, unless `program` was itself loaded from a saved binary.
POPPACK_API void saveProgram(Writer& writer, const std::string& name, const Program& program);
/// Saves a cl_program that you built yourself, with whatever the driver reports about it. So a
/// program that was made from a binary is saved without source. Throws Error(InvalidState) if the
/// program has not been built.
POPPACK_API void saveProgram(Writer& writer, const std::string& name, cl_program program);

/// Loads the saved program `name` for `devices`, or by default for all the devices of `context`. If
/// the binary for a device is missing, damaged or refused by the driver, the saved source or IL is
/// built through `cache` instead. If the file has no source or IL to fall back on, throws Error.
POPPACK_API Program loadProgram(const Reader& reader, const std::string& name, cl_context context,
                                const std::vector<cl_device_id>& devices = {},
                                const cache::Cache& cache = cache::Cache({.disabled = true}));

/// A section whose payload is to be copied to a device buffer.
struct Upload {
  Section section;
  cl_mem buffer = nullptr;
  std::size_t offset = 0;  ///< Where in `buffer` the payload starts, in bytes.
};

/// Copies each section's payload to its buffer, and returns when all the copies have finished. It
/// reads and checks one piece while the device takes another, in bounded memory. Throws
/// Error(Mismatch), before any copy, if a payload does not fit its buffer. No unchecked byte
/// reaches the device, but after any other error the buffers may be partly written.
POPPACK_API void upload(cl_command_queue queue, std::span<const Upload> uploads);
/// Copies one section's payload to a new buffer, which you must release with clReleaseMemObject.
POPPACK_API cl_mem upload(cl_command_queue queue, const Section& section,
                          cl_mem_flags flags = CL_MEM_READ_ONLY);

}  // namespace poppack::opencl
