#pragma once

#include <cstdint>

#include "convert/onnx/references.hpp"

namespace poppack::convert {

/// Is shown every tensor and every EPContext node of a model, in subgraphs and functions too.
class OnnxVisitor {
 public:
  OnnxVisitor() = default;
  OnnxVisitor(const OnnxVisitor&) = delete;
  OnnxVisitor& operator=(const OnnxVisitor&) = delete;
  virtual ~OnnxVisitor() = default;

  // A visitor that edits the model returns by how many bytes the message grows.

  /// `isWeight` says that it is a dense initializer of the main graph.
  virtual std::int64_t visit(const OnnxTensor& tensor, bool isWeight) = 0;
  virtual std::int64_t visit(const OnnxContext& context) = 0;
  /// The message in `field` has grown.
  virtual std::int64_t resize(const ProtoField& /*field*/, std::int64_t growth) { return growth; }
};

/// Reads no tensor's bytes. Returns the growth of the whole.
std::int64_t walkOnnx(const Region& model, OnnxVisitor& visitor);

}  // namespace poppack::convert
