#include "convert/common/json_text.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "convert/common/messages.hpp"

namespace poppack::convert {
namespace {

// A pass of its own, because the library's parser with a callback takes quadratic time.
class JsonChecker final : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonChecker(std::string_view what, std::size_t size) : what_(what), size_(size) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t /*count*/) override { return enter(); }
  bool start_object(std::size_t /*count*/) override { return enter(); }
  bool end_array() override { return leave(); }
  bool end_object() override { return leave(); }

  bool key(string_t& name) override {
    if (keys_.back().insert(name).second) return true;
    fail(ErrorCode::Corrupt, "{} has the key {} twice", what_, quote(name));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    if (position > size_) {
      fail(ErrorCode::Truncated, "truncated: the JSON of {} is unfinished after its {} bytes",
           what_, size_);
    }
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    cause.remove_prefix(cause.find("] ") + 2);
    fail(ErrorCode::Corrupt, "{} is not valid JSON: {}", what_, printable(cause.substr(0, 400)));
  }

 private:
  bool enter() {
    constexpr std::size_t kDeepest = 64;
    if (keys_.size() == kDeepest) {
      fail(ErrorCode::LimitExceeded, "{} is nested more than {} deep", what_, kDeepest);
    }
    keys_.emplace_back();
    return true;
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view what_;
  std::size_t size_;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

detail::JsonTree parseJsonObject(std::string_view text, std::string_view what) {
  JsonChecker checker(what, text.size());
  nlohmann::json::sax_parse(text, &checker);
  detail::JsonTree object = detail::JsonTree::parse(text);
  if (!object.root.is_object()) fail(ErrorCode::Corrupt, "{} is not a JSON object", what);
  return object;
}

std::string jsonString(std::string_view text) { return nlohmann::json(text).dump(); }

}  // namespace poppack::convert
