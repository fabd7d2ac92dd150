#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/writer.hpp"

// From safetensors, GGUF and NumPy files to Poppack and back, in bounded memory. Link
// poppack::convert. Both functions commit their output only if all went well, and return what the
// user should be told, such as what was left out: a line each, safe to print.
namespace poppack::convert {

enum class Format { Safetensors, Gguf, Npy, Npz };

/// The format with this name or extension, such as "gguf" or ".GGUF".
POPPACK_API std::optional<Format> formatNamed(std::string_view name);

/// Told how many bytes are done, on the calling thread. `total` is 0 until it is known, and may be
/// corrected later. Throw to give up.
using OnProgress = std::function<void(std::uint64_t done, std::uint64_t total)>;

struct ImportOptions {
  /// For the array of a .npy file, which has no name. By default the file's, less its extension.
  std::optional<std::string> name{};
  /// Its `attributes` are laid over those of the input.
  WriterOptions writer{};
  OnProgress onProgress{};
};

/// Imports a file or a pipe, whose format is known by its content. A safetensors index, or any part
/// of a split GGUF model, brings in the whole model. Throws Error(Truncated), Error(Corrupt),
/// Error(Unsupported) or Error(LimitExceeded) for an input that cannot be read.
POPPACK_API std::vector<std::string> importFile(const std::filesystem::path& in, const Output& out,
                                                const ImportOptions& options = {});

struct ExportOptions {
  /// Which tensors; by default all within `scope`.
  std::vector<std::string> tensors{};
  Scope scope{};
  OnProgress onProgress{};
};

/// Writes one file to `out`, such as `*Sink::toFile(path)`. A safetensors, GGUF or .npy file that
/// was imported comes back byte for byte. Throws Error(Unsupported) before it writes anything if
/// `format` cannot hold one of the tensors.
POPPACK_API std::vector<std::string> exportFile(const Reader& in, Sink& out, Format format,
                                                const ExportOptions& options = {});

}  // namespace poppack::convert
