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
#include "poppack/sign.hpp"

namespace poppack::cache::detail {
namespace {

using Complain = std::function<void(const std::string&)>;

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// A set-uid program must not take its code from wherever its caller says.
std::optional<std::string> variable(const char* name) {
  const char* value = ::secure_getenv(name);
  if (value == nullptr) return std::nullopt;
  // A file of settings that was saved on Windows leaves its line ends in them.
  const std::string_view text = value;
  return std::string(text.substr(0, text.find_last_not_of("\r\n") + 1));
}

std::string lowerCaseWithoutSpaces(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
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

fs::path expandedIfPossible(const fs::path& path) {
  const fs::path result = expanded(path);
  return result.empty() ? path : result;
}

std::vector<fs::path> splitPath(const std::string& list) {
  std::vector<fs::path> paths;
  std::istringstream parts(list);
  parts.exceptions(std::ios::badbit);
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
  if (isOneOf(word, {"", "0", "false", "no", "n", "off"})) return false;
  if (!isOneOf(word, {"1", "true", "yes", "y", "on"})) {
    complain(name + (" is " + inQuotes(value)) + ", which is neither 0 nor 1: taking it as 1");
  }
  return true;
}

enum class Amount { Size, Count };

// K is 1024 in a size and 1000 in a count. Only a size has Ki and KiB, 1024, and KB, 1000.
std::optional<double> valueOfUnit(std::string_view unit, Amount kind) {
  const bool isSize = kind == Amount::Size;
  if (unit.empty() || (isSize && unit == "b")) return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view tail = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!tail.empty() && !(isSize && isOneOf(tail, {"b", "i", "ib"}))) return std::nullopt;
  return std::pow(isSize && tail != "b" ? 1024 : 1000, power + 1);
}

std::optional<std::uint64_t> parseAmount(const std::string& word, Amount kind) {
  if (word == "unlimited") return kUnlimited;
  double amount = 0;
  const char* end = word.data() + word.size();
  const auto [rest, error] = std::from_chars(word.data(), end, amount);
  if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
  const std::optional<double> unit = valueOfUnit({rest, end}, kind);
  // Half a byte, or 100.000 with a thousands separator.
  if (!unit || (*unit == 1 && word.find_first_of(".-") != std::string::npos)) return std::nullopt;
  amount = std::round(amount * *unit);
  return amount >= 0x1p64 ? kUnlimited : static_cast<std::uint64_t>(amount);
}

std::uint64_t cap(const char* name, Amount kind, std::uint64_t otherwise,
                  const Complain& complain) {
  const std::string value = variable(name).value_or("");
  const std::string word = lowerCaseWithoutSpaces(value);
  if (word.empty()) return otherwise;
  if (const auto amount = parseAmount(word, kind)) return *amount;
  complain(name + (" is " + inQuotes(value)) +
           (kind == Amount::Size ? ", which is not a size such as 500M, 1.5G or unlimited"
                                 : ", which is not a count such as 2000, 50K or unlimited"));
  return otherwise;
}

// With a list that cannot be read, less is trusted, and never more.
Trust trustedKeysOfEnvironment(const Complain& complain) {
  const std::string list = variable("POPPACK_CACHE_TRUSTED_KEYS").value_or("");
  if (list.empty()) return nullptr;
  sign::TrustedKeys keys;
  for (const fs::path& file : splitPath(list)) {
    try {
      keys.addFile(expandedIfPossible(file));
    } catch (const Error& error) {
      complain(std::string("cannot use a trusted key: ") + error.what());
    }
  }
  return keys;
}

void resolveSharing(CacheOptions& options, const Complain& complain) {
  if (options.remote.empty()) options.remote = variable("POPPACK_CACHE_REMOTE").value_or("");
  options.remoteReadOnly =
      options.remoteReadOnly || switchedOn("POPPACK_CACHE_REMOTE_READ_ONLY", complain);
  if (!options.trustedKeys) options.trustedKeys = trustedKeysOfEnvironment(complain);
  if (options.signingKey.empty()) {
    options.signingKey = variable("POPPACK_CACHE_SIGNING_KEY").value_or("");
  }
  options.signingKey = expandedIfPossible(options.signingKey);
}

}  // namespace

CacheOptions resolveOptions(CacheOptions options, const Complain& complain) {
  options.directory = expanded(options.directory.empty() ? defaultDirectory() : options.directory);
  for (fs::path& path : defaultSearchPath()) options.searchPath.push_back(std::move(path));
  for (fs::path& path : options.searchPath) {
    const fs::path given = std::exchange(path, expanded(path));
    if (path.empty() && given.native().starts_with('~')) {
      complain("cannot search " + inQuotes(given.native()) + ": there is no such home directory");
    }
  }
  std::erase(options.searchPath, fs::path());
  if (!options.maxBytes) {
    options.maxBytes = cap("POPPACK_CACHE_MAX_SIZE", Amount::Size, 5ULL << 30, complain);
  }
  if (!options.maxEntries) {
    options.maxEntries = cap("POPPACK_CACHE_MAX_ENTRIES", Amount::Count, 1'000'000, complain);
  }
  options.readOnly = options.readOnly || switchedOn("POPPACK_CACHE_READ_ONLY", complain);
  options.disabled = options.disabled || switchedOn("POPPACK_CACHE_DISABLE", complain);
  resolveSharing(options, complain);
  return options;
}

fs::path reportDirectory() { return variable("POPPACK_CACHE_REPORT_DIR").value_or(""); }

}  // namespace poppack::cache::detail
