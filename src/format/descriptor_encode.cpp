#include "format/canonical.hpp"
#include "format/descriptor_codec.hpp"
#include "format/flat.hpp"
#include "io/buffer.hpp"
#include "support/access.hpp"

namespace poppack::detail {

using flatbuffers::Offset;
using flatbuffers::Vector;

// Children are built in statements of their own: the order of a call's arguments is unspecified,
// and the bytes must not depend on the compiler.
class DescriptorEncoder::Builder {
 public:
  explicit Builder(const Limits& limits)
      : builder_(256), maxSize_(std::min(limits.maxDescriptorSize, kMaxFlatBufferSize)) {}

  [[gnu::flatten]] View encode(const DescriptorParts& full) {
    const Descriptor& common = full.common;
    builder_.Clear();
    const auto name = optionalText(common.name);
    const auto program = optionalText(
        full.kind == Kind::Executable && common.program.empty() ? common.name : common.program);
    const auto format = optionalText(common.format);
    const auto fit = target(common.target);
    const auto attributes =
        common.attributes.empty() ? 0 : bytes(encodeAttributes(common.attributes));
    const auto info = full.tensor != nullptr ? tensor(*full.tensor) : 0;
    const auto more = full.metadata != nullptr ? metadata(*full.metadata) : 0;
    const Hash hash = common.hash.value_or(Hash());
    const schema::Hash storedHash(hash.low, hash.high);
    builder_.Finish(schema::CreateDescriptor(
        builder_, static_cast<std::uint16_t>(full.kind), name, program, format, fit,
        common.hash ? &storedHash : nullptr, attributes, info, common.replicaGroups, more));
    makeRoom(0);
    return alignedCopyOf({builder_.GetBufferPointer(), builder_.GetSize()});
  }

 private:
  void makeRoom(std::uint64_t size) const {
    checkLimit(builder_.GetSize() + size, maxSize_, "the descriptor's size", "maxDescriptorSize");
  }

  Offset<flatbuffers::String> text(const std::string& value) {
    makeRoom(value.size());
    return builder_.CreateString(value);
  }

  Offset<flatbuffers::String> optionalText(const std::string& value) {
    return value.empty() ? 0 : text(value);
  }

  template <typename T>
  Offset<Vector<T>> numbers(std::span<const T> values) {
    makeRoom(values.size_bytes());
    return values.empty() ? 0 : builder_.CreateVector(values.data(), values.size());
  }

  Offset<Vector<std::uint8_t>> bytes(Bytes values) {
    return numbers<std::uint8_t>(
        {reinterpret_cast<const std::uint8_t*>(values.data()), values.size()});
  }

  template <typename Flat>
  Offset<Vector<Offset<Flat>>> each(const auto& items, const auto& build) {
    std::vector<Offset<Flat>> built;
    built.reserve(items.size());
    for (const auto& item : items) built.push_back(build(item));
    return numbers<Offset<Flat>>(built);
  }

  auto pairs(const auto& items) {
    return each<schema::Pair>(items, [this](const auto& item) {
      const auto key = text(item.first);
      return schema::CreatePair(builder_, key, text(item.second));
    });
  }

  Offset<schema::Target> target(const Target& value) {
    if (value.properties.empty() && value.features.empty()) return 0;
    const auto properties = pairs(value.properties);
    const auto features = each<flatbuffers::String>(
        value.features, [this](const std::string& feature) { return text(feature); });
    return schema::CreateTarget(builder_, properties, features);
  }

  Offset<schema::TensorInfo> tensor(const TensorInfo& info) {
    const auto type = text(info.type.name());
    const auto shape = numbers<std::uint64_t>(info.shape);
    return schema::CreateTensorInfo(builder_, type, info.type.blockElements(),
                                    info.type.blockBytes(), shape);
  }

  Offset<schema::Anchor> anchor(const Anchor& value) {
    const auto name = optionalText(value.name);
    const auto handle = optionalText(value.handle);
    const auto info = tensor(value.info);
    const auto programs = numbers<std::uint32_t>(value.programs);
    return schema::CreateAnchor(builder_, name, handle, info,
                                static_cast<std::uint8_t>(value.direction), value.perReplica,
                                programs);
  }

  [[gnu::noinline]] Offset<schema::Metadata> metadata(const Metadata& value) {
    const auto anchors =
        each<schema::Anchor>(value.anchors, [this](const Anchor& item) { return anchor(item); });
    const auto load = numbers<std::uint32_t>(value.flow.load);
    const auto main = numbers<std::uint32_t>(value.flow.main);
    const auto save = numbers<std::uint32_t>(value.flow.save);
    const auto names = each<schema::ProgramName>(value.flow.names, [this](const auto& item) {
      return schema::CreateProgramName(builder_, item.first, text(item.second));
    });
    const auto seedHandle = optionalText(value.seedHandle);
    const auto engineOptions = pairs(value.engineOptions);
    const auto deviceOptions = pairs(value.deviceOptions);
    return schema::CreateMetadata(builder_, anchors, load, main, save, names,
                                  value.replicationFactor, value.deviceCount, value.processCount,
                                  value.training, value.iterations, seedHandle, engineOptions,
                                  deviceOptions);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::uint64_t maxSize_;
};

DescriptorEncoder::DescriptorEncoder(const Limits& limits)
    : limits_(limits), builder_(std::make_unique<Builder>(limits)) {}

DescriptorEncoder::~DescriptorEncoder() = default;

SectionInfo DescriptorEncoder::encode(const DescriptorParts& parts) {
  View bytes = builder_->encode(parts);
  recoding(ErrorCode::Corrupt, ErrorCode::InvalidArgument,
           [&] { checkDescriptorValues(bytes, limits_); });
  return Access::make<SectionInfo>(std::move(bytes));
}

}  // namespace poppack::detail
