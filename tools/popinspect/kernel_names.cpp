#include "popinspect/kernel_names.hpp"

#include <charconv>

#include "common/demangle.hpp"

namespace poppack::tools {
namespace {

// The number that `text` starts with, together with so many further characters and `extra` more.
// Empty if there is no such thing.
std::string_view countedTextAt(std::string_view text, std::size_t extra = 0) {
  unsigned length = 0;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), length).ptr;
  const std::size_t size = static_cast<std::size_t>(rest - text.data()) + length + extra;
  return length == 0 || size > text.size() ? std::string_view() : text.substr(0, size);
}

// For separate compilation, nvcc puts an id of the object before a static kernel's symbol.
std::string_view withoutObjectId(std::string_view symbol) {
  constexpr std::string_view kStart = "__nv_static_";
  if (!symbol.starts_with(kStart)) return symbol;
  const std::string_view id = countedTextAt(symbol.substr(kStart.size()), 2);
  return id.empty() ? symbol : symbol.substr(kStart.size() + id.size());
}

}  // namespace

std::string kernelNameOf(std::string_view symbol) { return demangled(withoutObjectId(symbol)); }

// A kernel is a function in a namespace, so its name is a series of counted identifiers.
std::string templateSymbolOf(std::string_view symbol) {
  symbol = withoutObjectId(symbol);
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  const bool isNested = symbol.starts_with("_ZN");
  std::string_view rest = symbol.substr(isNested ? 3 : 2);
  std::string names;
  std::string_view name;
  do {
    if (rest.starts_with('L')) rest.remove_prefix(1);  // It is static.
    name = countedTextAt(rest);
    names += name;
    rest.remove_prefix(name.size());
  } while (isNested && !name.empty());
  return names.empty() ? std::string(symbol) : "_ZN" + names + 'E';
}

}  // namespace poppack::tools
