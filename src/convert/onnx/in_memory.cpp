// Rewrites an ONNX model so that a runtime needs no file for it.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "convert/common/messages.hpp"
#include "convert/onnx/walk.hpp"
#include "poppack/convert.hpp"

namespace poppack::convert {
namespace {

// A runtime reads the values of smaller tensors while it infers shapes, before it looks at files.
constexpr std::uint64_t kSmallestReferenced = 1024;
constexpr std::int64_t kLargestMessage = 0x7fffffff;

class OnnxEditor final : public OnnxVisitor {
 public:
  OnnxEditor(Bytes graph, const std::map<std::string, Bytes>& files, std::string_view prefix)
      : graph_(graph), files_(files), prefix_(prefix) {}

  std::int64_t visit(const OnnxTensor& tensor, bool isWeight) override {
    if (!tensor.external && !tensor.rawData) return 0;
    const std::string file = tensor.external ? tensor.external->file : "";
    const Bytes whole = tensor.external ? contentOf(file) : graph_;
    const ProtoSpan span =
        tensor.external ? tensor.external->within(whole.size()) : tensor.rawData.value();
    const bool isReferenced =
        !prefix_.empty() && isWeight && !tensor.mayBeAShape && span.size() >= kSmallestReferenced;
    if (!isReferenced && !tensor.external) return 0;

    std::int64_t growth = 0;
    for (std::size_t i = 1; i < tensor.dataFields.size(); ++i) {
      growth += replace(tensor.dataFields[i], "");
    }
    const ProtoSpan first = tensor.dataFields.front();
    if (isReferenced) return growth + replace(first, referenceTo(file, span));
    return growth + replace(first, protoHead(onnx_field::kRawData, span.size()),
                            whole.subspan(span.begin, span.size()));
  }

  std::int64_t visit(const OnnxContext& context) override {
    using namespace onnx_field;
    std::int64_t growth = context.sourceModel ? replace(context.sourceModel->whole, "") : 0;
    if (context.isEmbedded) return growth;
    constexpr std::uint32_t kType = 20;
    constexpr std::uint64_t kIntegerType = 2;
    constexpr std::uint64_t kTextType = 3;
    const std::string mode = protoText(kName, "embed_mode") + protoNumber(kType, kIntegerType) +
                             protoNumber(kInteger, 1);
    growth += replace(context.mode.value().whole, protoText(kAttribute, mode));
    if (!context.blob) return growth;
    const Bytes blob = context.external ? contentOf(context.external->file) : Bytes();
    const std::string head = protoText(kName, "ep_cache_context") + protoNumber(kType, kTextType) +
                             protoHead(kText, blob.size());
    return growth + replace(context.blob->whole,
                            protoHead(kAttribute, head.size() + blob.size()) + head, blob);
  }

  std::int64_t resize(const ProtoField& field, std::int64_t growth) override {
    const std::uint64_t size = field.content.size() + static_cast<std::uint64_t>(growth);
    return growth + replace({field.whole.begin, field.content.begin}, protoHead(field.id, size));
  }

  std::string apply(std::int64_t growth) {
    const std::int64_t size = static_cast<std::int64_t>(graph_.size()) + growth;
    requireRoom(size);
    std::string out;
    out.reserve(static_cast<std::size_t>(size));
    const auto append = [&](Bytes bytes) {
      out.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    std::ranges::sort(edits_, {}, [](const Edit& edit) { return edit.old.begin; });
    std::uint64_t done = 0;
    for (const Edit& edit : edits_) {
      append(graph_.subspan(done, edit.old.begin - done));
      out += edit.head;
      append(edit.body);
      done = edit.old.end;
    }
    append(graph_.subspan(done));
    return out;
  }

 private:
  struct Edit {
    ProtoSpan old;
    std::string head;
    Bytes body;
  };

  static void requireRoom(std::int64_t size) {
    if (size <= kLargestMessage) return;
    fail(ErrorCode::LimitExceeded,
         "with the data that must be copied into it, the graph is over ONNX's limit of 2 GiB");
  }

  Bytes contentOf(const std::string& file) const {
    const auto found = files_.find(file);
    if (found == files_.end()) fail(ErrorCode::NotFound, "it needs the file {}", quote(file));
    return found->second;
  }

  std::string referenceTo(const std::string& file, ProtoSpan span) const {
    using namespace onnx_field;
    const auto entry = [](std::string_view key, std::string_view value) {
      return protoText(kExternalData, protoText(kKey, key) + protoText(kValue, value));
    };
    return entry("location", prefix_ + file) + entry("offset", std::to_string(span.begin)) +
           entry("length", std::to_string(span.size())) + protoNumber(kDataLocation, 1);
  }

  std::int64_t replace(ProtoSpan old, std::string head, Bytes body = {}) {
    const auto size = static_cast<std::int64_t>(head.size() + body.size());
    requireRoom(added_ += size);
    edits_.push_back({old, std::move(head), body});
    return size - static_cast<std::int64_t>(old.size());
  }

  Bytes graph_;
  const std::map<std::string, Bytes>& files_;
  std::string prefix_;
  std::vector<Edit> edits_;
  std::int64_t added_ = 0;
};

}  // namespace

std::string onnxInMemory(Bytes graph, const std::map<std::string, Bytes>& files,
                         std::string_view prefix) {
  OnnxEditor editor(graph, files, prefix);
  return editor.apply(walkOnnx(Region(Source::fromMemory(graph)), editor));
}

}  // namespace poppack::convert
