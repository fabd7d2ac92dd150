#include "opencl/shared/options.hpp"

#include "c_source/uncacheable.hpp"
#include "poppack/attribute.hpp"
#include "support/text.hpp"

namespace poppack::opencl::detail {
namespace {

using c_source::Uncacheable;

constexpr std::string_view kSpace = " \t\r\n\f\v";

// Space within double quotes does not part words. The words are parts of `options`.
std::vector<std::string_view> splitWords(std::string_view options) {
  std::vector<std::string_view> words;
  for (std::size_t begin = options.find_first_not_of(kSpace); begin != std::string_view::npos;) {
    std::size_t end = begin;
    bool inQuotes = false;
    for (; end < options.size() && (inQuotes || kSpace.find(options[end]) == kSpace.npos); ++end) {
      inQuotes = inQuotes != (options[end] == '"');
    }
    if (inQuotes) throw Uncacheable("the options have a quote that is not closed");
    words.push_back(options.substr(begin, end - begin));
    begin = options.find_first_not_of(kSpace, end);
  }
  return words;
}

bool readsNoFile(std::string_view word) {
  if (word == "-w" || word == "-g" || word.starts_with("-cl-") || word.starts_with("-O"))
    return true;
  if (word.starts_with("-nv-") || word.starts_with("-ze-")) return true;
  // -Wp, passes options on, and a value may be a path, as in -fprofile-use=.
  if (word.starts_with("-W")) return word.find(',') == std::string_view::npos;
  const bool isSwitch = word.starts_with("-f") || (word.starts_with("-m") && word != "-mllvm");
  return isSwitch && word.find('=') == std::string_view::npos && !word.starts_with("-fmodule") &&
         !word.starts_with("-fprofile");
}

std::string directoryIn(std::string_view value) {
  std::string directory(value);
  std::erase(directory, '"');
  // Drivers trim, unescape and expand these in their own ways.
  if (directory.empty() || directory.find_first_of("\\'") != std::string::npos ||
      directory.find_first_of("-=$ ") == 0) {
    throw Uncacheable("drivers differ on the directory " + poppack::detail::quote(value));
  }
  return directory;
}

}  // namespace

ParsedOptions parseOptions(std::string_view options) {
  ParsedOptions parsed;
  const std::vector<std::string_view> words = splitWords(options);
  const char* copiedUpTo = options.data();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view flag = words[i].substr(0, 2);
    if (flag != "-D" && flag != "-U" && flag != "-I") {
      if (!readsNoFile(words[i])) {
        throw Uncacheable("the option " + poppack::detail::quote(words[i]) + " may read a file");
      }
      parsed.debugInfo = parsed.debugInfo || words[i] == "-g";
      continue;
    }
    const std::string_view value =
        words[i].size() == 2 && i + 1 < words.size() ? words[++i] : words[i].substr(2);
    if (flag == "-D") {
      // Some drivers drop the quotes.
      parsed.definitions.emplace_back(value);
      std::erase(parsed.definitions.emplace_back(value), '"');
    } else if (flag == "-I") {
      parsed.includeDirectories.push_back(directoryIn(value));
      parsed.withoutDirectories.append(copiedUpTo, value.data())
          .append("<" + std::to_string(parsed.includeDirectories.size()) + ">");
      copiedUpTo = value.data() + value.size();
    }
  }
  parsed.withoutDirectories.append(copiedUpTo, options.data() + options.size());
  return parsed;
}

}  // namespace poppack::opencl::detail
