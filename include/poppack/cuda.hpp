#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "poppack/cache.hpp"

// What cuda.h calls CUmodule and CUfunction are pointers to these.
struct CUmod_st;   // NOLINT(readability-identifier-naming)
struct CUfunc_st;  // NOLINT(readability-identifier-naming)

// Compiles CUDA C++ through the compile cache, and saves and loads the modules. Link poppack::cuda.
// It needs no CUDA toolkit to build. NVRTC and the driver are opened when they are first needed,
// and Error(Unsupported) is thrown if they are missing. Their own failures are Error(Driver).
namespace poppack::cuda {

/// What to compile.
struct Code {
  std::string source{};
  /// Such as "sm_90" for a cubin, or "compute_90" for PTX. By default, a cubin for the current GPU.
  std::string arch{};
  /// NVRTC's options, such as "-I/usr/local/cuda/include", but not the architecture.
  std::vector<std::string> options{};
  /// Headers that are not files: the text for each name that #include may give.
  std::map<std::string, std::string> headers{};
  /// Templates to instantiate and C++ names to look up, such as "fill<int>".
  std::vector<std::string> nameExpressions{};
  /// What the compiler's messages call the source.
  std::string name = "kernel.cu";
};

class Compiled;

/// Compiles with NVRTC, unless `cache` has the result. No GPU is needed if `code.arch` is set. If
/// the code does not compile, the error has the compiler's log.
POPPACK_API Compiled compile(const cache::Cache& cache, const Code& code);

/// A cubin or PTX. Cheap to copy; safe to share among threads.
class POPPACK_API Compiled {
 public:
  /// The code, with its format and target. It is in memory.
  [[nodiscard]] const Section& executable() const noexcept { return executable_; }
  /// The compiler's warnings, also after a hit, without the lines of source that they quote.
  [[nodiscard]] const std::string& log() const noexcept POPPACK_BORROWED { return log_; }
  [[nodiscard]] bool wasHit() const noexcept { return wasHit_; }

 private:
  friend Compiled compile(const cache::Cache& cache, const Code& code);
  Compiled(const Reader& entry, bool wasHit);

  Section executable_;
  std::string log_;
  bool wasHit_;
};

/// Adds `compiled` to a file as an executable. Its format, its architecture and the symbols of its
/// name expressions are added to `descriptor`. Give each architecture the same name.
POPPACK_API SectionId saveModule(Writer& writer, Descriptor descriptor, const Compiled& compiled);

/// The targets of the GPU whose context is current on this thread: see targetsOf().
POPPACK_API Targets currentTargets();

/// Code that is loaded into the context that was current on this thread. Cheap to copy; safe to
/// share among threads. It is unloaded with its last copy, which must not outlive the context.
class POPPACK_API Module {
 public:
  /// Checks and loads a cubin, a fatbin or PTX.
  explicit Module(const Section& executable);
  /// Loads the best variant of the executable `name` for the current GPU. If the driver cannot use
  /// that one, it warns and tries the next, down to the oldest PTX. Damage is always an error.
  Module(const Reader& reader, const std::string& name);

  [[nodiscard]] CUmod_st* get() const noexcept;
  /// The kernel with this symbol or name expression. Throws Error(NotFound) if there is none.
  CUfunc_st* function(const std::string& name) const;
  /// The variant that was loaded.
  [[nodiscard]] const Section& executable() const noexcept;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace poppack::cuda
