#include "convert/onnx/walk.hpp"

#include <algorithm>
#include <array>

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

enum class OnnxMessage { Model, Training, Function, Graph, Node, Attribute, Sparse, Tensor };

struct OnnxNesting {
  OnnxMessage parent;
  std::uint32_t id;
  OnnxMessage child;
};

constexpr std::uint32_t kIrVersionField = 1;
constexpr std::uint32_t kGraphField = 7;
constexpr std::uint32_t kOpsetField = 8;

// Every field of onnx.proto that can lead to a tensor.
constexpr std::array kOnnxNestings{
    OnnxNesting{OnnxMessage::Model, kGraphField, OnnxMessage::Graph},
    OnnxNesting{OnnxMessage::Model, 20, OnnxMessage::Training},
    OnnxNesting{OnnxMessage::Model, 25, OnnxMessage::Function},
    OnnxNesting{OnnxMessage::Training, 1, OnnxMessage::Graph},
    OnnxNesting{OnnxMessage::Training, 2, OnnxMessage::Graph},
    OnnxNesting{OnnxMessage::Function, 7, OnnxMessage::Node},
    OnnxNesting{OnnxMessage::Function, 11, OnnxMessage::Attribute},
    OnnxNesting{OnnxMessage::Graph, 1, OnnxMessage::Node},
    OnnxNesting{OnnxMessage::Graph, 5, OnnxMessage::Tensor},
    OnnxNesting{OnnxMessage::Graph, 15, OnnxMessage::Sparse},
    OnnxNesting{OnnxMessage::Node, onnx_field::kAttribute, OnnxMessage::Attribute},
    OnnxNesting{OnnxMessage::Attribute, 5, OnnxMessage::Tensor},
    OnnxNesting{OnnxMessage::Attribute, 6, OnnxMessage::Graph},
    OnnxNesting{OnnxMessage::Attribute, 10, OnnxMessage::Tensor},
    OnnxNesting{OnnxMessage::Attribute, 11, OnnxMessage::Graph},
    OnnxNesting{OnnxMessage::Attribute, 22, OnnxMessage::Sparse},
    OnnxNesting{OnnxMessage::Attribute, 23, OnnxMessage::Sparse},
    OnnxNesting{OnnxMessage::Sparse, 1, OnnxMessage::Tensor},
    OnnxNesting{OnnxMessage::Sparse, 2, OnnxMessage::Tensor}};

// As deep as Protocol Buffers' own parsers go.
constexpr unsigned kDeepestOnnx = 100;

struct OnnxWalk {
  // The model has depth 0.
  std::int64_t enter(OnnxMessage kind, ProtoSpan message, unsigned depth) {
    if (depth > kDeepestOnnx) {
      fail(ErrorCode::LimitExceeded, "its messages are nested over {} deep", kDeepestOnnx);
    }
    if (kind == OnnxMessage::Tensor) return visitor.visit(readOnnxTensor(in, message), depth == 2);
    std::int64_t growth = 0;
    if (kind == OnnxMessage::Node) {
      if (const auto context = readOnnxContext(in, message)) growth = visitor.visit(*context);
    }
    in.forEachField(message, [&](const ProtoField& field) {
      const auto nesting = std::ranges::find_if(kOnnxNestings, [&](const OnnxNesting& one) {
        return one.parent == kind && field.isSized(one.id);
      });
      if (nesting == kOnnxNestings.end()) return;
      const std::int64_t own = enter(nesting->child, field.content, depth + 1);
      if (own != 0) growth += visitor.resize(field, own);
    });
    return growth;
  }

  // A file that is cut between two fields is still a message. The operator sets follow the graph.
  void requireWhole(ProtoSpan model) {
    bool hasGraph = false;
    bool hasOpset = false;
    bool needsOpset = false;
    in.forEachField(model, [&](const ProtoField& field) {
      if (field.isNumber(kIrVersionField)) needsOpset = field.number >= 3;
      hasGraph = hasGraph || field.isSized(kGraphField);
      hasOpset = hasOpset || field.isSized(kOpsetField);
    });
    if (hasGraph && (hasOpset || !needsOpset)) return;
    fail(ErrorCode::Truncated, "truncated, or not an ONNX model: it has no {}",
         hasGraph ? "operator set" : "graph");
  }

  ProtoReader in;
  OnnxVisitor& visitor;
};

}  // namespace

std::int64_t walkOnnx(const Region& model, OnnxVisitor& visitor) {
  OnnxWalk walk{ProtoReader(model), visitor};
  walk.requireWhole({0, model.size()});
  return walk.enter(OnnxMessage::Model, {0, model.size()}, 0);
}

}  // namespace poppack::convert
