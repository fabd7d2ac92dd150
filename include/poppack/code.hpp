#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/section.hpp"
#include "poppack/sink.hpp"
#include "poppack/source.hpp"

// Tells what compiled code is, trims fatbins, and loads shared objects. Link poppack::code.
namespace poppack::code {

/// One kernel in one image.
struct Kernel {
  std::string name{};
  /// The decoded bytes that it has to itself: its instructions, constants and tables.
  std::uint64_t size = 0;
  /// For each thread; on AMD's GPUs, the vector registers. PTX and SPIR-V do not state them.
  std::optional<std::uint64_t> registers{};
  /// In bytes, without what a launch adds.
  std::optional<std::uint64_t> sharedMemory{};
  /// Of its instructions and constants, if MeasureOptions::withDigests is set.
  Hash digest{};
};

/// What compiled code says of itself. Its text comes from the code, and may not be safe to print.
struct Description {
  /// "elf", "cubin", "ptx", "fatbin", "spirv", "hsaco" or "offload-bundle", as in spec/registry.md.
  /// An image may also be "lto-ir", or "unknown". Only measure() knows "archive".
  std::string format{};
  /// What the code needs of a device, as far as it says. A processor that this release does not
  /// know gets an "arch" from its number, such as "elf-machine-8", which fits no device.
  Target target{};
  /// The version of PTX or SPIR-V, such as "8.7". Empty for other formats.
  std::string version{};
  /// From describe(): the kernels of device code, or the exported functions of a CPU's code,
  /// sorted.
  std::vector<std::string> entryPoints{};
  /// The code inside a fatbin, a bundle or an archive. A CPU's code has a fatbin or a bundle here
  /// for each of its sections of device code. Within those, describe() gives one image for each
  /// format and architecture that their tables list, and no entry points.
  std::vector<Description> images{};

  /// Of an archive's member, or of the ELF section that holds this.
  std::string name{};
  /// The bytes of this code, and the bytes that it takes in what holds it. Images that are
  /// compressed together share those in proportion.
  std::uint64_t size = 0;
  std::uint64_t storedSize = 0;
  /// Where several fatbins or bundles follow each other, the number of this image's, from 0.
  std::uint64_t group = 0;
  /// From measure(): this image's kernels, and the sizes of a CPU's own ELF sections, with such as
  /// ".text.main" counted under ".text".
  std::vector<Kernel> kernels{};
  std::map<std::string, std::uint64_t> sections{};
};

/// Reads only the headers and tables that it needs. Gives nothing if the bytes are of no format
/// that it knows. Throws Error(Corrupt) if they are malformed, or Error(LimitExceeded) if it would
/// have to read or decompress over 512 MiB at once, or in all over 2 GiB plus 64 times their size.
POPPACK_API std::optional<Description> describe(const Section& section);
POPPACK_API std::optional<Description> describe(const Source& source);

struct MeasureOptions {
  /// As in ReaderOptions.
  unsigned threads = 0;
  bool withDigests = false;
};

/// Like describe(), but decodes every image, even within a CPU's code or a static archive, and
/// gives `kernels` in place of `entryPoints`. Throws Error(Unsupported) for a thin archive.
POPPACK_API std::optional<Description> measure(const Section& section,
                                               const MeasureOptions& options = {});
POPPACK_API std::optional<Description> measure(const Source& source,
                                               const MeasureOptions& options = {});

/// For each image of a fatbin or a bundle, whether `device` may load it. That is the best of each
/// group, the best LTO-IR, and whatever is for no particular GPU.
[[nodiscard]] POPPACK_API std::vector<bool> imagesLoadedBy(const Description& code,
                                                           const Targets& device);

/// Copies a fatbin or a bundle with only the images that one of `devices` may load. A compressed
/// bundle is written uncompressed. Throws Error(NotFound) if it has nothing for one of the devices,
/// or Error(Unsupported) for any other code, and then writes nothing.
POPPACK_API void trim(const Source& in, const Output& out, const std::vector<Targets>& devices);

/// A shared object that was loaded from a section. Cheap to copy; safe to share among threads. It
/// is unloaded with its last copy, and its symbols must not be used after that.
class POPPACK_API Library {
 public:
  /// Checks the payload, and loads it from memory. That runs its constructors, so open a file that
  /// you do not trust with `trustedKeys`. Throws Error(Mismatch) if this CPU cannot run it, or
  /// Error(Unsupported) with the words of the system's loader.
  explicit Library(const Section& section);

  /// The function or variable with this name. Throws Error(NotFound) if there is none.
  template <typename T = void>
  T* symbol(const std::string& name) const {
    return reinterpret_cast<T*>(address(name));
  }

 private:
  struct State;
  void* address(const std::string& name) const;

  std::shared_ptr<const State> state_;
};

}  // namespace poppack::code
