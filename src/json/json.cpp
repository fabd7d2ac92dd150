#include "poppack/json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>

#include "support/json_tree.hpp"

namespace poppack {
namespace {

using Json = nlohmann::json;

// Room for the deepest attribute with every map escaped, inside some other structure.
constexpr int kMaxDepth = 256;

template <typename F>
using BitsOf = std::conditional_t<sizeof(F) == 4, std::uint32_t, std::uint64_t>;

bool isTag(std::string_view key) {
  return key == "$unsigned" || key == "$float" || key == "$double" || key == "$bytes" ||
         key == "$map";
}

template <typename F>
Json encodeNumber(F number) {
  if (std::isfinite(number)) {
    // A float's shortest digits read better than those of the double that equals it.
    const std::string digits = fmt::to_string(number);
    double shortest = number;
    std::from_chars(digits.data(), digits.data() + digits.size(), shortest);
    return static_cast<F>(shortest) == number ? shortest : static_cast<double>(number);
  }
  if (std::isinf(number)) return number < 0 ? "-inf" : "inf";
  const auto bits = std::bit_cast<BitsOf<F>>(number);
  const bool usual = bits == std::bit_cast<BitsOf<F>>(std::numeric_limits<F>::quiet_NaN());
  return usual ? "nan" : fmt::format("{:#x}", bits);
}

Json tagged(const char* tag, Json value) { return Json::object({{tag, std::move(value)}}); }

struct Encode {
  Json operator()(std::monostate /*null*/) const { return nullptr; }
  Json operator()(bool truth) const { return truth; }
  Json operator()(std::int64_t number) const { return number; }
  Json operator()(std::uint64_t number) const {
    return number > INT64_MAX ? Json(number) : tagged("$unsigned", number);
  }
  Json operator()(float number) const { return tagged("$float", encodeNumber(number)); }
  Json operator()(double number) const {
    return std::isfinite(number) ? Json(number) : tagged("$double", encodeNumber(number));
  }
  Json operator()(const std::string& text) const { return text; }
  Json operator()(const Attribute::Blob& blob) const {
    const auto* octets = reinterpret_cast<const unsigned char*>(blob.data());
    return tagged("$bytes", fmt::format("{:02x}", fmt::join(octets, octets + blob.size(), "")));
  }
  Json operator()(const Attribute::List& list) const {
    Json array = Json::array();
    for (const Attribute& item : list) array.push_back(std::visit(*this, item.value()));
    return array;
  }
  Json operator()(const Attributes& map) const {
    Json object = Json::object();
    for (const auto& [key, item] : map) object[key] = std::visit(*this, item.value());
    if (map.size() == 1 && isTag(map.begin()->first)) return tagged("$map", std::move(object));
    return object;
  }
};

// The message may quote the input, so all but plain ASCII is escaped.
[[noreturn]] void refuse(const std::string& field, const std::string& cause) {
  const std::string text = field.empty() ? cause : field + ": " + cause;
  std::string message;
  for (const char c : text) {
    message += c >= ' ' && c <= '~' ? std::string(1, c)
                                    : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  throw Error(ErrorCode::InvalidArgument, message);
}

template <typename T>
bool parseHex(std::string_view digits, T& value) {
  const auto [end, problem] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return problem == std::errc() && end == digits.data() + digits.size();
}

template <typename F>
F decodeNumber(const Json& json, const std::string& field) {
  using Limits = std::numeric_limits<F>;
  if (json.is_number() && std::isfinite(json.get<F>())) return json.get<F>();
  const std::string text = json.is_string() ? json.get<std::string>() : "";
  if (text == "nan") return Limits::quiet_NaN();
  if (text == "inf") return Limits::infinity();
  if (text == "-inf") return -Limits::infinity();
  BitsOf<F> bits = 0;
  if (text.starts_with("0x") && parseHex(text.substr(2), bits)) return std::bit_cast<F>(bits);
  refuse(field, R"(expected a number in range, "nan", "inf", "-inf" or bits as "0x...")");
}

Attribute::Blob decodeBytes(const Json& json, const std::string& field) {
  const std::string text = json.is_string() ? json.get<std::string>() : "?";
  Attribute::Blob blob;
  for (std::size_t at = 0; at < text.size(); at += 2) {
    std::uint8_t byte = 0;
    if (text.size() % 2 != 0 || !parseHex(text.substr(at, 2), byte)) {
      refuse(field, "expected two hex digits for each byte");
    }
    blob.push_back(std::byte{byte});
  }
  return blob;
}

Attribute decode(const Json& json, const std::string& field);

Attributes decodeMap(const Json& json, const std::string& field) {
  if (!json.is_object()) refuse(field, "expected an object");
  Attributes map;
  for (auto entry = json.begin(); entry != json.end(); ++entry) {
    const std::string inner = field.empty() ? entry.key() : field + '.' + entry.key();
    map.emplace(entry.key(), decode(entry.value(), inner));
  }
  return map;
}

Attribute decodeTagged(const std::string& tag, const Json& json, const std::string& field) {
  if (tag == "$float") return decodeNumber<float>(json, field);
  if (tag == "$double") return decodeNumber<double>(json, field);
  if (tag == "$bytes") return decodeBytes(json, field);
  if (tag == "$map") return decodeMap(json, field);
  if (!json.is_number_unsigned()) refuse(field, "expected a whole number, 0 or more");
  return json.get<std::uint64_t>();
}

Attribute decode(const Json& json, const std::string& field) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX) {
    return json.get<std::uint64_t>();
  }
  if (json.is_number()) return json.get<std::int64_t>();
  if (json.is_array()) {
    Attribute::List list;
    for (const Json& item : json) {
      list.push_back(decode(item, fmt::format("{}[{}]", field, list.size())));
    }
    return list;
  }
  if (json.size() == 1 && isTag(json.begin().key())) {
    return decodeTagged(json.begin().key(), json.begin().value(), field);
  }
  return decodeMap(json, field);
}

// Looks for what the parser would let pass: repeated keys, integers that it would round, and
// nesting that would exhaust the stack.
class StrictCheck final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return next(); }
  bool boolean(bool /*value*/) override { return next(); }
  bool number_integer(number_integer_t /*value*/) override { return next(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return next(); }
  bool string(string_t& /*value*/) override { return next(); }
  bool binary(binary_t& /*value*/) override { return next(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool end_array() override { return leave(); }
  bool end_object() override { return leave(); }

  bool number_float(number_float_t /*value*/, const string_t& text) override {
    if (text.find_first_not_of("-0123456789") == std::string::npos) {
      refuse(field(), text + " does not fit in 64 bits");
    }
    return next();
  }
  bool key(string_t& name) override {
    levels_.back().key = name;
    if (!levels_.back().keys.insert(name).second) refuse(field(), "this key is given twice");
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string message = error.what();
    refuse("not valid JSON", message.substr(message.find(' ') + 1));  // Without the library's id.
  }

 private:
  // An object if it has keys, and otherwise a list.
  struct Level {
    std::set<std::string> keys;
    std::string key;
    std::size_t items = 0;
  };

  bool next() {
    if (!levels_.empty()) ++levels_.back().items;
    return true;
  }
  bool enter() {
    if (levels_.size() == kMaxDepth) refuse("", "it is nested too deeply");
    levels_.emplace_back();
    return true;
  }
  bool leave() {
    levels_.pop_back();
    return next();
  }
  std::string field() const {
    std::string path;
    for (const Level& level : levels_) {
      path += level.keys.empty() ? fmt::format("[{}]", level.items)
                                 : (path.empty() ? "" : ".") + level.key;
    }
    return path;
  }

  std::vector<Level> levels_;
};

}  // namespace

std::string toJson(const Attribute& value, unsigned indent) {
  try {
    return detail::JsonTree(std::visit(Encode(), value.value()))
        .root.dump(indent == 0 ? -1 : static_cast<int>(indent), ' ', /*ensure_ascii=*/true);
  } catch (const Json::type_error&) {
    refuse("", "text that is not UTF-8 cannot be written as JSON");
  }
}

Attribute fromJson(std::string_view text) {
  // The parser would take it for the end.
  if (text.find('\0') != std::string_view::npos) refuse("not valid JSON", "it has a zero byte");
  StrictCheck check;
  Json::sax_parse(text, &check);
  return decode(detail::JsonTree::parse(text).root, "");
}

}  // namespace poppack
