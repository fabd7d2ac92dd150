#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convert/onnx/protobuf.hpp"

// The two things in an ONNX model that can name a file: a tensor, and a provider's compiled blob.
namespace poppack::convert {

namespace onnx_field {
inline constexpr std::uint32_t kDims = 1, kDataType = 2, kRawData = 9, kExternalData = 13,
                               kDataLocation = 14;
inline constexpr std::uint32_t kKey = 1, kValue = 2;
inline constexpr std::uint32_t kOpType = 4, kAttribute = 5;
inline constexpr std::uint32_t kName = 1, kInteger = 3, kText = 4, kComment = 13;
}  // namespace onnx_field

struct OnnxReference {
  /// A path within the model's folder, with no empty level and no ".".
  std::string file;
  std::uint64_t offset = 0;
  /// Without one, it goes to the end of the file.
  std::optional<std::uint64_t> size{};

  /// Throws Error(Truncated) if a file of that size does not hold it.
  ProtoSpan within(std::uint64_t fileSize) const;
};

struct OnnxTensor {
  /// The fields that hold its bytes, or say where they are.
  std::vector<ProtoSpan> dataFields{};
  std::optional<ProtoSpan> rawData{};
  std::optional<OnnxReference> external{};
  /// Whether it is a list of integers, whose values may decide a shape.
  bool mayBeAShape = false;
};

/// A node of ONNX Runtime's operator EPContext.
struct OnnxContext {
  /// Its attributes `embed_mode` and `ep_cache_context`. None of these three holds a tensor.
  std::optional<ProtoField> mode{}, blob{};
  /// Its attribute `onnx_model_filename`, from which a provider may read weights.
  std::optional<ProtoField> sourceModel{};
  bool isEmbedded = true;
  /// Unset if it is embedded, or shares another node's blob.
  std::optional<OnnxReference> external{};
};

/// Both refuse a location that leaves the folder.
OnnxTensor readOnnxTensor(ProtoReader& in, ProtoSpan tensor);
std::optional<OnnxContext> readOnnxContext(ProtoReader& in, ProtoSpan node);

}  // namespace poppack::convert
