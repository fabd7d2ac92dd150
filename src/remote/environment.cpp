#include "remote/environment.hpp"

#include <charconv>
#include <cstdlib>

#include "remote/failure.hpp"
#include "remote/url_text.hpp"

namespace poppack::remote::detail {
namespace {

bool parsesAs(std::string_view text, auto& number) {
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && rest == end;
}

}  // namespace

std::string firstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = ::secure_getenv(name);
    if (value != nullptr && !trimmed(value).empty()) return std::string(trimmed(value));
  }
  return {};
}

std::chrono::milliseconds secondsVariable(const char* name, std::chrono::milliseconds otherwise) {
  const std::string text = firstVariable({name});
  if (text.empty()) return otherwise;
  double seconds = 0;
  if (!parsesAs(text, seconds) || !(seconds > 0 && seconds <= 1e6)) {
    refuse(fmt::format("{} is {}, which is not a number of seconds such as 10 or 0.5", name,
                       inQuotes(text)));
  }
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

unsigned countVariable(const char* name, unsigned otherwise) {
  const std::string text = firstVariable({name});
  unsigned count = otherwise;
  if (!text.empty() && !parsesAs(text, count)) {
    refuse(fmt::format("{} is {}, which is not a count such as 0 or 4", name, inQuotes(text)));
  }
  return count;
}

}  // namespace poppack::remote::detail
