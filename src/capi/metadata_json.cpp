#include "capi/metadata_json.hpp"

#include <limits>

#include "poppack/json.hpp"
#include "support/fail.hpp"

namespace poppack::capi {
namespace {

using detail::fail;

Attribute withPlainNumbers(const Attribute& value) {
  const auto* number = std::get_if<std::uint64_t>(&value.value());
  if (number != nullptr && *number <= INT64_MAX) return static_cast<std::int64_t>(*number);
  if (const auto* list = std::get_if<Attribute::List>(&value.value())) {
    Attribute::List plain;
    for (const Attribute& item : *list) plain.push_back(withPlainNumbers(item));
    return plain;
  }
  const auto* map = std::get_if<Attributes>(&value.value());
  if (map == nullptr) return value;
  Attributes plain;
  for (const auto& [key, item] : *map) plain.emplace(key, withPlainNumbers(item));
  return plain;
}

// Each of these sets its second argument from its first.
void decode(const Attribute& from, bool& to) { to = from.as<bool>(); }
void decode(const Attribute& from, std::string& to) { to = from.as<std::string>(); }
void decode(const Attribute& from, TensorInfo& to) { to = tensorInfoFrom(from.as<Attributes>()); }
void decode(const Attribute& from, Anchor& to);

template <std::unsigned_integral T>
void decode(const Attribute& from, T& to) {
  const auto* plain = std::get_if<std::int64_t>(&from.value());
  const auto number =
      plain != nullptr ? static_cast<std::uint64_t>(*plain) : from.as<std::uint64_t>();
  if ((plain != nullptr && *plain < 0) || number > std::numeric_limits<T>::max()) {
    fail(ErrorCode::InvalidArgument, "{} is out of range", from.toString());
  }
  to = static_cast<T>(number);
}

template <typename First>
void decode(const Attribute& from, std::pair<First, std::string>& to) {
  const auto& items = from.as<Attribute::List>();
  if (items.size() != 2) fail(ErrorCode::InvalidArgument, "expected a list of two");
  decode(items[0], to.first);
  decode(items[1], to.second);
}

template <typename T>
void decode(const Attribute& from, std::vector<T>& to) {
  for (const Attribute& item : from.as<Attribute::List>()) decode(item, to.emplace_back());
}

class UnreadFields {
 public:
  explicit UnreadFields(Attributes fields) : fields_(std::move(fields)) {}

  UnreadFields& take(const char* key, auto& to) {
    if (const auto field = fields_.extract(key)) {
      detail::withContext(key, [&] {
        detail::recoding(ErrorCode::Mismatch, ErrorCode::InvalidArgument,
                         [&] { decode(field.mapped(), to); });
      });
    }
    return *this;
  }

  void requireNoMore() const {
    if (fields_.empty()) return;
    fail(ErrorCode::InvalidArgument, "there is no field {}", detail::quote(fields_.begin()->first));
  }

 private:
  Attributes fields_;
};

void decode(const Attribute& from, Anchor& to) {
  std::uint8_t direction = 0;
  UnreadFields(from.as<Attributes>())
      .take("name", to.name)
      .take("handle", to.handle)
      .take("tensor", to.info)
      .take("direction", direction)
      .take("per_replica", to.perReplica)
      .take("programs", to.programs)
      .requireNoMore();
  to.direction = static_cast<Direction>(direction);
}

}  // namespace

std::string metadataJsonOf(const Attribute& canonical) {
  return toJson(withPlainNumbers(canonical));
}

TensorInfo tensorInfoFrom(const Attributes& fields) {
  std::string type;
  std::uint32_t blockElements = 0;
  std::uint32_t blockBytes = 0;
  std::vector<std::uint64_t> shape;
  UnreadFields(fields)
      .take("type", type)
      .take("block_elements", blockElements)
      .take("block_bytes", blockBytes)
      .take("shape", shape)
      .requireNoMore();
  if (blockElements == 0 && blockBytes == 0) return {ElementType::fromName(type), shape};
  return {ElementType(type, blockElements, blockBytes), shape};
}

Metadata metadataFrom(const Attributes& fields) {
  Metadata metadata;
  std::vector<std::pair<std::uint32_t, std::string>> names;
  UnreadFields(fields)
      .take("anchors", metadata.anchors)
      .take("load", metadata.flow.load)
      .take("main", metadata.flow.main)
      .take("save", metadata.flow.save)
      .take("program_names", names)
      .take("replication_factor", metadata.replicationFactor)
      .take("device_count", metadata.deviceCount)
      .take("process_count", metadata.processCount)
      .take("training", metadata.training)
      .take("iterations", metadata.iterations)
      .take("seed_handle", metadata.seedHandle)
      .take("engine_options", metadata.engineOptions)
      .take("device_options", metadata.deviceOptions)
      .requireNoMore();
  metadata.flow.names = {names.begin(), names.end()};
  if (metadata.flow.names.size() != names.size()) {
    fail(ErrorCode::InvalidArgument, "program_names: a number comes twice");
  }
  return metadata;
}

}  // namespace poppack::capi
