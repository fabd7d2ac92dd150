#include "base/access.hpp"
#include "format/canonical.hpp"
#include "format/descriptor_codec.hpp"
#include "format/flat.hpp"

namespace poppack {
namespace detail {
namespace {

constexpr std::size_t kMaxRank = 64;
// Strings and vectors can be shared, so a small buffer could otherwise decode to a huge value.
constexpr std::uint64_t kMaxExpansion = 16;
// For what checkDescriptor() has already passed.
constexpr Limits kAlreadyChecked{.maxNesting = UINT64_MAX};

// Turns a verified FlatBuffer into values, and enforces the rules on them as it goes.
class Decoder {
 public:
  explicit Decoder(Bytes bytes)
      : root_(*flatbuffers::GetRoot<schema::Descriptor>(bytes.data())),
        budget_(bytes.size() * kMaxExpansion) {}
  explicit Decoder(const SectionInfo& info) : Decoder(Access::descriptor(info)) {}

  const schema::Descriptor& root() const { return root_; }

  FullDescriptor full(const Limits& limits) {
    FullDescriptor result{static_cast<Kind>(root_.kind()), common(limits)};
    if (root_.tensor() != nullptr) result.tensor = tensor(*root_.tensor());
    if (root_.metadata() != nullptr) result.metadata = metadata(*root_.metadata());
    return result;
  }

  Descriptor common(const Limits& limits) {
    return {text(root_.name()),
            text(root_.program()),
            text(root_.format()),
            target(),
            hash(),
            root_.replica_groups(),
            decodeAttributes(elementsOf<std::byte>(root_.attributes()), limits)};
  }

  std::optional<Hash> hash() const {
    if (root_.hash() == nullptr) return std::nullopt;
    return Hash(root_.hash()->high(), root_.hash()->low());
  }

  Target target() {
    Target result;
    if (root_.target() == nullptr) return result;
    for (auto& [key, value] : pairs(root_.target()->properties())) {
      require(result.properties.empty() || result.properties.rbegin()->first < key,
              "a target's properties are out of order");
      result.properties.emplace(std::move(key), std::move(value));
    }
    each(root_.target()->features(), [&](const flatbuffers::String& flat) {
      std::string feature = text(&flat);
      require(result.features.empty() || *result.features.rbegin() < feature,
              "a target's features are out of order");
      result.features.insert(std::move(feature));
    });
    return result;
  }

  TensorInfo tensor(const schema::TensorInfo& flat) {
    return recoding(ErrorCode::InvalidArgument, ErrorCode::Corrupt, [&] {
      TensorInfo info{ElementType(text(flat.type()), flat.block_elements(), flat.block_bytes()),
                      numbers(flat.shape())};
      require(info.shape.size() <= kMaxRank, "rank ", info.shape.size(), " is over ", kMaxRank);
      info.byteSize();  // Throws if it overflows.
      return info;
    });
  }

  Metadata metadata(const schema::Metadata& flat) {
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
    each(flat.anchors(), [&](const auto& item) { result.anchors.push_back(anchor(item)); });
    auto& names = result.flow.names;
    each(flat.program_names(), [&](const schema::ProgramName& item) {
      require(names.empty() || names.rbegin()->first < item.number(),
              "program names are out of order");
      names.emplace(item.number(), text(item.name()));
    });
    return result;
  }

 private:
  void spend(std::uint64_t bytes) {
    require(bytes <= budget_, "the descriptor repeats its own contents too often");
    budget_ -= bytes;
  }

  std::string text(const flatbuffers::String* flat) {
    const std::string_view value = textOf(flat);
    spend(value.size());
    if (!isUtf8(value)) fail(ErrorCode::Corrupt, quote(value.substr(0, 100)), " is not UTF-8");
    return std::string(value);
  }

  template <typename T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* flat) {
    const auto values = elementsOf<T>(flat);
    spend(values.size_bytes());
    return {values.begin(), values.end()};
  }

  static void each(const auto* flat, const auto& visit) {
    if (flat == nullptr) return;
    for (const auto* item : *flat) visit(*item);
  }

  Metadata::Options pairs(const flatbuffers::Vector<flatbuffers::Offset<schema::Pair>>* flat) {
    Metadata::Options result;
    each(flat,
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

std::uint64_t tensorSize(const TensorInfo& info, std::uint32_t replicaGroups) {
  std::uint64_t size = 0;
  require(!__builtin_mul_overflow(info.byteSize(), replicaGroups, &size),
          "the tensor's size does not fit in 64 bits");
  return size;
}

// `info` and `groups` are those of a tensor or a feed.
void checkSize(Kind kind, const TensorInfo& info, std::uint32_t groups, std::uint64_t size,
               ErrorCode code) {
  if (kind == Kind::Tensor && size != tensorSize(info, groups)) {
    fail(code, "the payload has ", size, " bytes, but ", info.toString(),
         groups == 1 ? "" : concat(" in ", groups, " replica groups"), " takes ",
         tensorSize(info, groups));
  }
  if (kind == Kind::Feed && size % info.byteSize() != 0) {
    fail(code, "the payload has ", size, " bytes, which is not a whole number of ", info.toString(),
         " items");
  }
}

void checkKindRules(const FullDescriptor& full) {
  const auto& [kind, common, tensor, metadata] = full;
  require(kind != Kind{}, "the section has no kind");
  require(kind != Kind::Executable || !common.name.empty(), "an executable needs a name");
  require(!common.hash || !common.program.empty(), "a hash needs a program to belong to");
  require(common.replicaGroups != 0, "there are 0 replica groups");
  if (kind > Kind::Feed) return;
  require(tensor.has_value() == (kind == Kind::Tensor || kind == Kind::Feed),
          "tensors and feeds, and nothing else, have a type and a shape");
  require(metadata.has_value() == (kind == Kind::Metadata),
          "metadata sections, and nothing else, have metadata");
  require(common.replicaGroups == 1 || kind == Kind::Tensor, "only tensors have replica groups");
  if (kind == Kind::Executable) {
    require(common.program == common.name, "an executable's program must be its own name");
  }
  if (kind == Kind::Metadata) require(!common.program.empty(), "metadata needs a program");
  if (kind == Kind::Tensor) tensorSize(*tensor, common.replicaGroups);
  if (kind == Kind::Feed) require(tensor->byteSize() != 0, "a feed's items cannot be empty");
}

}  // namespace

SectionInfo checkDescriptor(View bytes, const Limits& limits,
                            std::optional<std::uint64_t> payloadSize) {
  checkLimit(bytes.size(), limits.maxDescriptorSize, "the descriptor's size", "maxDescriptorSize");
  const auto& root = verifiedRoot<schema::Descriptor>(bytes, "the descriptor");
  checkLimit(std::max(textOf(root.name()).size(), textOf(root.program()).size()),
             limits.maxNameLength, "the length of a name", "maxNameLength");
  const FullDescriptor full = Decoder(bytes).full(limits);
  checkKindRules(full);
  if (payloadSize && full.tensor) {
    checkSize(full.kind, *full.tensor, full.common.replicaGroups, *payloadSize, ErrorCode::Corrupt);
  }
  return Access::make<SectionInfo>(std::move(bytes));
}

FullDescriptor decodeDescriptor(const SectionInfo& info) {
  return Decoder(info).full(kAlreadyChecked);
}

Target targetOf(const SectionInfo& info) { return Decoder(info).target(); }

std::optional<Hash> statedHashOf(const SectionInfo& info) { return Decoder(info).hash(); }

std::optional<std::uint64_t> requiredSize(const SectionInfo& info) {
  if (info.kind() != Kind::Tensor) return std::nullopt;
  return tensorSize(info.tensorInfo(), Decoder(info).root().replica_groups());
}

void checkPayloadSize(const SectionInfo& info, std::uint64_t size, ErrorCode code) {
  const auto& root = Decoder(info).root();
  if (root.tensor() != nullptr)
    checkSize(info.kind(), info.tensorInfo(), root.replica_groups(), size, code);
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
  Decoder decoder(*this);
  const auto* flat = decoder.root().tensor();
  if (flat == nullptr) detail::fail(ErrorCode::Mismatch, toString(), " has no type and shape");
  return decoder.tensor(*flat);
}

Metadata SectionInfo::metadata() const {
  Decoder decoder(*this);
  const auto* flat = decoder.root().metadata();
  if (flat == nullptr) detail::fail(ErrorCode::Mismatch, toString(), " is not metadata");
  return decoder.metadata(*flat);
}

}  // namespace poppack
