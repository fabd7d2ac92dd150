#include "cache/settings.hpp"

#include <pwd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <sstream>

#include "cache/posix.hpp"

namespace poppack::cache::detail {
namespace {

using Complain = std::function<void(const std::string&)>;

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// A set-uid program must not take its code from wherever its caller says.
std::optional<std::string> variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string lowerCaseWithoutSpaces(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

fs::path homeOf(const std::string& user) {
  if (user.empty()) return variable("HOME").value_or("");
  passwd record{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  ::getpwnam_r(user.c_str(), &record, storage.data(), storage.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

// Absolute, so that the program may change directory. Empty if `~` stands for nothing.
fs::path expanded(const fs::path& path) {
  fs::path result = path;
  if (const std::string& text = path.native(); text.starts_with('~')) {
    const std::size_t slash = std::min(text.find('/'), text.size());
    const fs::path home = homeOf(text.substr(1, slash - 1));
    if (home.empty()) return {};
    result = home.native() + text.substr(slash);
  }
  std::error_code error;
  return fs::absolute(result, error);
}

std::vector<fs::path> splitPath(const std::string& list) {
  std::vector<fs::path> paths;
  std::istringstream parts(list);
  for (std::string part; std::getline(parts, part, ':');) {
    if (!part.empty()) paths.emplace_back(part);
  }
  return paths;
}

// XDG says to ignore a relative path.
fs::path defaultDirectory() {
  if (const auto chosen = variable("POPPACK_CACHE_DIR"); chosen && !chosen->empty()) return *chosen;
  const fs::path xdg = variable("XDG_CACHE_HOME").value_or("");
  if (xdg.is_absolute()) return xdg / "poppack";
  std::error_code error;
  return fs::is_directory(homeOf(""), error) ? "~/.cache/poppack" : "";
}

std::vector<fs::path> defaultSearchPath() {
  if (const auto chosen = variable("POPPACK_CACHE_PATH")) return splitPath(*chosen);
  const std::string xdg = variable("XDG_DATA_DIRS").value_or("");
  std::vector<fs::path> paths;
  for (const fs::path& data : splitPath(xdg.empty() ? "/usr/local/share:/usr/share" : xdg)) {
    const fs::path path = data / "poppack/cache";
    if (std::error_code error; data.is_absolute() && fs::exists(path, error)) paths.push_back(path);
  }
  return paths;
}

bool switchedOn(const char* name, const Complain& complain) {
  const std::string value = variable(name).value_or("");
  const std::string word = lowerCaseWithoutSpaces(value);
  if (word.empty() || word == "0" || word == "false" || word == "no" || word == "off") return false;
  if (word != "1" && word != "true" && word != "yes" && word != "on") {
    complain(name + (" is " + inQuotes(value)) + ", which is neither 0 nor 1: taking it as 1");
  }
  return true;
}

// K is 1024 in a size and 1000 in a count. KiB is always 1024, and KB 1000.
std::optional<std::uint64_t> parseAmount(const std::string& word, double plainUnit) {
  if (word == "unlimited") return kUnlimited;
  double amount = 0;
  const char* end = word.data() + word.size();
  const auto [rest, error] = std::from_chars(word.data(), end, amount);
  if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
  if (const std::string_view unit(rest, end); !unit.empty() && unit != "b") {
    const std::size_t power = std::string_view("kmgt").find(unit.front());
    const std::string_view tail = unit.substr(1);
    if (power == std::string_view::npos || (!tail.empty() && tail != "b" && tail != "ib")) {
      return std::nullopt;
    }
    amount *= std::pow(tail.empty() ? plainUnit : tail == "b" ? 1000 : 1024, power + 1);
  } else if (word.find('.') != std::string::npos) {
    return std::nullopt;  // Half a byte, or 100.000 with a thousands separator.
  }
  return amount >= 0x1p64 ? kUnlimited : static_cast<std::uint64_t>(amount);
}

std::uint64_t cap(const char* name, double plainUnit, std::uint64_t otherwise,
                  const Complain& complain) {
  const std::string value = variable(name).value_or("");
  const std::string word = lowerCaseWithoutSpaces(value);
  if (word.empty()) return otherwise;
  if (const auto amount = parseAmount(word, plainUnit)) return *amount;
  complain(name + (" is " + inQuotes(value)) +
           ", which is not an amount such as 2000, 500M, 1.5G or unlimited");
  return otherwise;
}

}  // namespace

CacheOptions resolveOptions(CacheOptions options, const Complain& complain) {
  options.directory = expanded(options.directory.empty() ? defaultDirectory() : options.directory);
  for (fs::path& path : defaultSearchPath()) options.searchPath.push_back(std::move(path));
  for (fs::path& path : options.searchPath) path = expanded(path);
  std::erase(options.searchPath, fs::path());
  if (!options.maxBytes)
    options.maxBytes = cap("POPPACK_CACHE_MAX_SIZE", 1024, 5ULL << 30, complain);
  if (!options.maxEntries) {
    options.maxEntries = cap("POPPACK_CACHE_MAX_ENTRIES", 1000, 1'000'000, complain);
  }
  options.readOnly = options.readOnly || switchedOn("POPPACK_CACHE_READ_ONLY", complain);
  options.disabled = options.disabled || switchedOn("POPPACK_CACHE_DISABLE", complain);
  return options;
}

fs::path reportDirectory() { return variable("POPPACK_CACHE_REPORT_DIR").value_or(""); }

}  // namespace poppack::cache::detail
