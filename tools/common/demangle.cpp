#include "common/demangle.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace poppack::tools {
namespace {

// The reference to an earlier type ("S1_") or to a template's argument ("T_") that `text` starts
// with, or nothing.
std::string_view backReferenceAt(std::string_view text) {
  if (text.front() != 'S' && text.front() != 'T') return {};
  const std::size_t number = text.find_first_not_of('0', 1);
  const std::size_t end = text.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1);
  const bool isReference = end != std::string_view::npos && text[end] == '_' && end - number <= 2;
  return isReference ? text.substr(0, end + 1) : std::string_view();
}

// A symbol of 200 bytes can stand for gigabytes, and the demangler cannot be stopped. Each
// reference may repeat all the rest, and a pack does so for each element. Text that only looks
// like either makes the estimate higher.
double mostExpandedSize(std::string_view symbol) {
  const auto length = static_cast<double>(symbol.size());
  const auto has = [&](std::string_view part) {
    return symbol.find(part) != std::string_view::npos;
  };
  const bool hasExpressions = has("X") || has("DT") || has("Dt");
  std::map<std::pair<std::string_view, int>, int> uses;
  int function = 0;  // Each nested function has template arguments of its own.
  bool hasArguments = false;
  double packs = 1;
  for (std::string_view rest = symbol; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.front() == 'Z') ++function;
    if (rest.starts_with("Dp") || (hasExpressions && rest.starts_with("sp"))) packs *= length;
    const std::string_view reference = backReferenceAt(rest);
    if (reference.empty()) continue;
    const bool isArgument = reference.front() == 'T';
    hasArguments |= isArgument;
    ++uses[{reference, isArgument ? function : 0}];
  }
  double size = hasArguments ? length * packs : length;
  for (const auto& [reference, count] : uses) size *= 1 + count;
  return size;
}

}  // namespace

std::string demangled(std::string_view symbol) {
  constexpr std::size_t kLongest = 1024;   // Bounds the stack. GCC's demangler has the same limit.
  constexpr std::size_t kMostGrowth = 64;  // The names of all of a library are kept at once.
  constexpr std::int64_t kMostWastedMilliseconds = 1000;
  // A file may have a million symbols that each stay just within the limit. Once they have wasted
  // some time, only those that cannot grow much are tried.
  static std::atomic<std::int64_t> wastedMilliseconds = 0;
  const double mostExpanded = wastedMilliseconds < kMostWastedMilliseconds ? 16 << 20 : 16 << 10;
  std::string name(symbol);
  if (!symbol.starts_with("_Z") || symbol.size() > kLongest ||
      std::ranges::count(symbol, '\0') != 0 || mostExpandedSize(symbol) > mostExpanded) {
    return name;
  }
  const auto start = std::chrono::steady_clock::now();
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (text && std::strlen(text.get()) <= kMostGrowth * symbol.size()) return text.get();
  wastedMilliseconds += (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
  return name;
}

}  // namespace poppack::tools
