#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/writer.hpp"

// Converts safetensors, GGUF, ONNX and NumPy files to Poppack and back, in bounded memory. Link
// poppack::convert. importFile() and exportFile() commit their output only if they succeed. Both
// return notes to show to your user, such as what was left out. Each note is one line, safe to
// print.
namespace poppack::convert {

enum class Format { Safetensors, Gguf, Npy, Npz, Onnx };

/// The format with this name or extension, such as "gguf" or ".GGUF", or nothing if there is none.
[[nodiscard]] POPPACK_API std::optional<Format> formatNamed(std::string_view name);

struct ImportOptions {
  /// The name for the tensor of a .npy file, whose array has no name of its own. By default, the
  /// file's name without its extension, or "arr_0" if the input is not a file's path.
  std::optional<std::string> name{};
  /// How to write the output. `writer.attributes` are added to the attributes that come from the
  /// input, and replace any with the same name.
  WriterOptions writer{};
  /// Set this to read the input's path, its shards and `files` from elsewhere than the file system,
  /// for example with remote::open().
  std::function<std::shared_ptr<const Source>(const std::filesystem::path&)> open{};
  /// Set this to import a folder through `open`: the paths of its files within it.
  std::vector<std::string> files{};
  /// For a folder: leaves out weights besides the model's, such as the same ones in another
  /// format. It must then be clear which safetensors or GGUF file is the model.
  bool leaveOutOtherWeights = false;
};

/// Converts `in` to a Poppack file. The format is recognised by its content. Given the path of a
/// sharded safetensors model's index, or of any part of a split GGUF model, it imports the whole
/// model, and likewise an ONNX model with its external data. Given a model's folder, it imports
/// every file in it that is not hidden. A shard or a link that leads outside the input's folder is
/// refused, unless it is from a snapshot in the Hub's cache to a blob. Throws Error(Truncated),
/// Error(Corrupt), Error(Unsupported) or Error(LimitExceeded) for an input that cannot be read.
POPPACK_API std::vector<std::string> importFile(const Input& in, const Output& out,
                                                const ImportOptions& options = {});

struct ExportOptions {
  /// The names of the tensors to export. By default, all the tensors that `scope` selects.
  std::vector<std::string> tensors{};
  Scope scope{};
  /// These two are as in WriterOptions.
  std::optional<bool> sync{};
  bool atomic = true;
};

/// Writes the tensors of `in` as one file in `format`. An imported safetensors, GGUF or .npy file
/// is exported to its own format byte for byte as it was, unless its tensors' names, types or
/// shapes, or its metadata, have changed. Replica groups become a tensor's first dimension. If
/// `format` cannot hold one of the tensors, throws Error(Unsupported) before it writes anything.
/// Format::Onnx writes an imported ONNX model again, unless it has external data: see
/// exportFolder().
POPPACK_API std::vector<std::string> exportFile(const Reader& in, const Output& out, Format format,
                                                const ExportOptions& options = {});

/// Writes an imported folder or ONNX model again, byte for byte, so `options.tensors` must be
/// empty. Tensors that did not come from a folder become its "model.safetensors". `folder` must be
/// new or empty, and a failure leaves it as it was. The files appear once all are complete, or
/// without `atomic` as they are written. In both cases config.json is the last.
POPPACK_API std::vector<std::string> exportFolder(const Reader& in,
                                                  const std::filesystem::path& folder,
                                                  const ExportOptions& options = {});

// The rest is for reading and writing other formats directly, with no Poppack file between.

struct NamedTensor {
  std::string name;
  TensorInfo info;
};

struct SafetensorsFile {
  struct Tensor : NamedTensor {
    std::uint64_t offset = 0;  ///< In `bytes`.
  };
  std::shared_ptr<const Source> bytes;
  std::vector<Tensor> tensors;
  /// Those that an import would write.
  Attributes attributes;
};

/// Reads and checks the header. Gives nothing if `in` does not start as a safetensors file does.
POPPACK_API std::optional<SafetensorsFile> openSafetensors(const Input& in);

struct SafetensorsLayout {
  /// The start of the file.
  std::string header;
  /// The tensors' numbers, in the order in which their bytes must follow.
  std::vector<std::size_t> order;
};

/// Throws Error(Unsupported) for a tensor that the format cannot hold.
POPPACK_API SafetensorsLayout
layOutSafetensors(const std::vector<NamedTensor>& tensors,
                  const std::optional<std::map<std::string, std::string>>& metadata = {});

/// The files that an ONNX graph needs, as paths within its folder: its tensors' external data, and
/// providers' compiled blobs. Throws Error(Unsupported) for a location that leaves the folder.
POPPACK_API std::vector<std::string> onnxFilesOf(const Input& graph);

/// Rewrites an ONNX graph so that it names no file of the file system. `files` has the bytes of
/// each of onnxFilesOf(). Those are copied into the result, except for the main graph's large
/// initializers if there is a `prefix`. Such an initializer instead refers to the file that is
/// named `prefix` and then its path, or to `graph` itself as `prefix` alone. Give those to the
/// runtime as files in memory.
POPPACK_API std::string onnxInMemory(Bytes graph, const std::map<std::string, Bytes>& files,
                                     std::string_view prefix = {});

struct ZipEntry {
  std::string name;
  std::uint64_t storedSize = 0;
  std::uint32_t crc32 = 0;
  /// Inflated as it is read, which is cheap only in order. Its last byte checks the checksum.
  std::shared_ptr<const Source> bytes;
};

/// The members of a zip archive, such as an .npz file or a wheel. They share one position in the
/// archive, so each thread needs a result of its own.
POPPACK_API std::vector<ZipEntry> openZip(const Input& in);

}  // namespace poppack::convert
