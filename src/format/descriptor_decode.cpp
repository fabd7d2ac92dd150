#include "format/canonical.hpp"
#include "format/descriptor_codec.hpp"
#include "format/flat.hpp"
#include "format/tensor_rules.hpp"
#include "io/buffer.hpp"
#include "support/access.hpp"

namespace poppack {
namespace detail {
namespace {

constexpr std::size_t kMaxRank = 64;
// Strings and vectors can be shared, so a small buffer could otherwise decode to a huge value.
constexpr std::uint64_t kMaxExpansion = 16;
// For what checkDescriptor() has already passed.
constexpr Limits kAlreadyChecked{.maxNesting = UINT64_MAX};

[[gnu::noinline]] TensorInfo valueOf(const schema::TensorInfo& flat) {
  const auto shape = elementsOf<std::uint64_t>(flat.shape());
  return {ElementType(std::string(textOf(flat.type())), flat.block_elements(), flat.block_bytes()),
          {shape.begin(), shape.end()}};
}

std::uint64_t byteSize(const schema::TensorInfo& flat) {
  const auto size = byteSizeOf(elementsOf<std::uint64_t>(flat.shape()), flat.block_elements(),
                               flat.block_bytes());
  return size ? *size : valueOf(flat).byteSize();  // Which throws.
}

// Turns a verified FlatBuffer into values, and enforces the rules on them as it goes.
class Decoder {
 public:
  explicit Decoder(Bytes bytes)
      : root_(*flatbuffers::GetRoot<schema::Descriptor>(bytes.data())),
        budget_(bytes.size() * kMaxExpansion) {}
  explicit Decoder(const SectionInfo& info) : Decoder(Access::descriptor(info)) {}

  const schema::Descriptor& root() const { return root_; }

  // Enforces what full() does. It builds values only for the parts that few descriptors have.
  void check(const Limits& limits) {
    for (const auto* flat : {root_.name(), root_.program(), root_.format()}) textInPlace(flat);
    if (root_.target() != nullptr) checkTarget(*root_.target());
    if (root_.attributes() != nullptr) attributes(limits);
    if (root_.tensor() != nullptr) checkTensor(*root_.tensor());
    if (root_.metadata() != nullptr) checkMetadata(*root_.metadata());
  }

  FullDescriptor full(const Limits& limits) {
    FullDescriptor result{static_cast<Kind>(root_.kind()), common(limits)};
    if (root_.tensor() != nullptr) result.tensor = tensor(*root_.tensor());
    if (root_.metadata() != nullptr) result.metadata = metadata(*root_.metadata());
    return result;
  }

  Descriptor common(const Limits& limits) {
    return {text(root_.name()),     text(root_.program()), text(root_.format()), target(), hash(),
            root_.replica_groups(), attributes(limits)};
  }

  Attributes attributes(const Limits& limits) const {
    return decodeAttributes(elementsOf<std::byte>(root_.attributes()), limits);
  }

  std::optional<Hash> hash() const {
    if (root_.hash() == nullptr) return std::nullopt;
    return Hash(root_.hash()->high(), root_.hash()->low());
  }

  Target target() {
    Target result;
    if (root_.target() == nullptr) return result;
    checkTarget(*root_.target());
    forEachIn(root_.target()->properties(), [&](const schema::Pair& pair) {
      result.properties.emplace(textOf(pair.key()), textOf(pair.value()));
    });
    forEachIn(root_.target()->features(),
              [&](const flatbuffers::String& flat) { result.features.emplace(textOf(&flat)); });
    return result;
  }

  TensorInfo tensor(const schema::TensorInfo& flat) {
    checkTensor(flat);
    return valueOf(flat);
  }

  Metadata metadata(const schema::Metadata& flat) {
    Metadata result = metadataButAnchors(flat);
    reserveMore(result.anchors, flatbuffers::VectorLength(flat.anchors()));
    forEachIn(flat.anchors(), [&](const auto& item) { result.anchors.push_back(anchor(item)); });
    return result;
  }

 private:
  [[gnu::noinline]] void checkTarget(const schema::Target& flat) {
    std::optional<std::string_view> last;
    const auto followsLast = [&](const flatbuffers::String* next) {
      const std::string_view name = textInPlace(next);
      return std::exchange(last, name) < name;
    };
    forEachIn(flat.properties(), [&](const schema::Pair& pair) {
      textInPlace(pair.value());
      require(followsLast(pair.key()), "a target's properties are out of order");
    });
    last.reset();
    forEachIn(flat.features(), [&](const flatbuffers::String& feature) {
      require(followsLast(&feature), "a target's features are out of order");
    });
  }

  [[gnu::noinline]] void checkMetadata(const schema::Metadata& flat) {
    metadataButAnchors(flat);
    forEachIn(flat.anchors(), [&](const auto& item) { anchor(item); });
  }

  Metadata metadataButAnchors(const schema::Metadata& flat) {
    Metadata result{.flow = {numbers(flat.load()), numbers(flat.main()), numbers(flat.save())},
                    .replicationFactor = flat.replication_factor(),
                    .deviceCount = flat.device_count(),
                    .processCount = flat.process_count(),
                    .training = flat.training(),
                    .iterations = flat.iterations(),
                    .seedHandle = text(flat.seed_handle()),
                    .engineOptions = pairs(flat.engine_options()),
                    .deviceOptions = pairs(flat.device_options())};
    require(result.replicationFactor != 0, "the replication factor is 0");
    auto& names = result.flow.names;
    forEachIn(flat.program_names(), [&](const schema::ProgramName& item) {
      require(names.empty() || names.rbegin()->first < item.number(),
              "program names are out of order");
      names.emplace(item.number(), text(item.name()));
    });
    return result;
  }

  void spend(std::uint64_t bytes) {
    require(bytes <= budget_, "the descriptor repeats its own contents too often");
    budget_ -= bytes;
  }

  void checkTensor(const schema::TensorInfo& flat) {
    recoding(ErrorCode::InvalidArgument, ErrorCode::Corrupt, [&] {
      checkElementType(textInPlace(flat.type()), flat.block_elements(), flat.block_bytes());
      const auto shape = elementsOf<std::uint64_t>(flat.shape());
      spend(shape.size_bytes());
      require(shape.size() <= kMaxRank, "rank {} is over {}", shape.size(), kMaxRank);
      byteSize(flat);  // Throws if it overflows.
    });
  }

  std::string text(const flatbuffers::String* flat) { return std::string(textInPlace(flat)); }

  std::string_view textInPlace(const flatbuffers::String* flat) {
    const std::string_view value = textOf(flat);
    spend(value.size());
    if (!isUtf8(value)) fail(ErrorCode::Corrupt, "{} is not UTF-8", quote(value.substr(0, 100)));
    return value;
  }

  template <typename T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* flat) {
    const auto values = elementsOf<T>(flat);
    spend(values.size_bytes());
    return {values.begin(), values.end()};
  }

  Metadata::Options pairs(const flatbuffers::Vector<flatbuffers::Offset<schema::Pair>>* flat) {
    Metadata::Options result;
    forEachIn(flat,
              [&](const auto& pair) { result.emplace_back(text(pair.key()), text(pair.value())); });
    return result;
  }

  Anchor anchor(const schema::Anchor& flat) {
    require(flat.direction() <= static_cast<int>(Direction::Output),
            "an anchor has an unknown direction");
    return {text(flat.name()),      text(flat.handle()),
            tensor(*flat.tensor()), static_cast<Direction>(flat.direction()),
            flat.per_replica(),     numbers(flat.programs())};
  }

  const schema::Descriptor& root_;
  std::uint64_t budget_;
};

std::uint64_t tensorSize(const schema::Descriptor& root) {
  std::uint64_t size = 0;
  require(!__builtin_mul_overflow(byteSize(*root.tensor()), root.replica_groups(), &size),
          "the tensor's size does not fit in 64 bits");
  return size;
}

void checkSize(const schema::Descriptor& root, std::uint64_t size, ErrorCode code) {
  const auto kind = static_cast<Kind>(root.kind());
  const std::uint32_t groups = root.replica_groups();
  if (kind == Kind::Tensor && size != tensorSize(root)) {
    fail(code, "the payload has {} bytes, but {}{} takes {}", size,
         valueOf(*root.tensor()).toString(),
         groups == 1 ? "" : fmt::format(" in {} replica groups", groups), tensorSize(root));
  }
  if (kind == Kind::Feed && size % byteSize(*root.tensor()) != 0) {
    fail(code, "the payload has {} bytes, which is not a whole number of {} items", size,
         valueOf(*root.tensor()).toString());
  }
}

void checkKindRules(const schema::Descriptor& root) {
  const auto kind = static_cast<Kind>(root.kind());
  const std::string_view name = textOf(root.name());
  const std::string_view program = textOf(root.program());
  require(kind != Kind{}, "the section has no kind");
  require(kind != Kind::Executable || !name.empty(), "an executable needs a name");
  require(root.hash() == nullptr || !program.empty(), "a hash needs a program to belong to");
  require(root.replica_groups() != 0, "there are 0 replica groups");
  if (kind > Kind::Feed) return;
  require((root.tensor() != nullptr) == (kind == Kind::Tensor || kind == Kind::Feed),
          "tensors and feeds, and nothing else, have a type and a shape");
  require((root.metadata() != nullptr) == (kind == Kind::Metadata),
          "metadata sections, and nothing else, have metadata");
  require(root.replica_groups() == 1 || kind == Kind::Tensor, "only tensors have replica groups");
  if (kind == Kind::Executable) {
    require(program == name, "an executable's program must be its own name");
  }
  if (kind == Kind::Metadata) require(!program.empty(), "metadata needs a program");
  if (kind == Kind::Tensor) tensorSize(root);
  if (kind == Kind::Feed) require(byteSize(*root.tensor()) != 0, "a feed's items cannot be empty");
}

}  // namespace

SectionInfo checkDescriptor(View bytes, const Limits& limits,
                            std::optional<std::uint64_t> payloadSize) {
  checkLimit(bytes.size(), limits.maxDescriptorSize, "the descriptor's size", "maxDescriptorSize");
  const auto& root = verifiedRoot<schema::Descriptor>(bytes, "the descriptor");
  checkDescriptorValues(bytes, limits);
  if (payloadSize) checkSize(root, *payloadSize, ErrorCode::Corrupt);
  return Access::make<SectionInfo>(std::move(bytes));
}

// Flattened, as a file may have millions. The parts that few descriptors have are kept out of line.
[[gnu::flatten]] void checkDescriptorValues(Bytes bytes, const Limits& limits) {
  const auto& root = Decoder(bytes).root();
  checkLimit(std::max(textOf(root.name()).size(), textOf(root.program()).size()),
             limits.maxNameLength, "the length of a name", "maxNameLength");
  Decoder(bytes).check(limits);
  checkKindRules(root);
}

FullDescriptor decodeDescriptor(const SectionInfo& info) {
  return Decoder(info).full(kAlreadyChecked);
}

Target targetOf(const SectionInfo& info) {
  Decoder decoder(info);
  return decoder.root().target() == nullptr ? Target() : decoder.target();
}

std::optional<Hash> statedHashOf(const SectionInfo& info) { return Decoder(info).hash(); }

std::optional<std::uint64_t> requiredSize(const SectionInfo& info) {
  if (info.kind() != Kind::Tensor) return std::nullopt;
  return tensorSize(Decoder(info).root());
}

void checkPayloadSize(const SectionInfo& info, std::uint64_t size, ErrorCode code) {
  checkSize(Decoder(info).root(), size, code);
}

}  // namespace detail

using detail::Decoder;

Kind SectionInfo::kind() const noexcept { return static_cast<Kind>(Decoder(*this).root().kind()); }

std::string_view SectionInfo::name() const noexcept {
  return detail::textOf(Decoder(*this).root().name());
}

std::string_view SectionInfo::program() const noexcept {
  return detail::textOf(Decoder(*this).root().program());
}

Descriptor SectionInfo::descriptor() const {
  return Decoder(*this).common(detail::kAlreadyChecked);
}

TensorInfo SectionInfo::tensorInfo() const {
  const auto* flat = Decoder(*this).root().tensor();
  if (flat == nullptr) detail::fail(ErrorCode::Mismatch, "{} has no type and shape", toString());
  return detail::valueOf(*flat);
}

Metadata SectionInfo::metadata() const {
  Decoder decoder(*this);
  const auto* flat = decoder.root().metadata();
  if (flat == nullptr) detail::fail(ErrorCode::Mismatch, "{} is not metadata", toString());
  return decoder.metadata(*flat);
}

}  // namespace poppack
