#include <fmt/format.h>

#include "common/console.hpp"
#include "common/text.hpp"
#include "popcache/times.hpp"
#include "popcache/verbs.hpp"
#include "poppack/json.hpp"

namespace poppack::tools {
namespace {

Attribute missAsJson(const cache::Miss& miss) {
  Attribute::List differences;
  for (const auto& [field, wanted, found, first] : miss.differences) {
    Attributes one{{"field", quotedIfUnsafe(field)},
                   {"wanted", quotedIfUnsafe(wanted)},
                   {"found", quotedIfUnsafe(found)}};
    if (!first.empty()) one["first_difference"] = first;
    differences.emplace_back(std::move(one));
  }
  return Attributes{{"id", miss.id.toHex()},
                    {"time", isoTime(miss.time)},
                    {"reason", quotedIfUnsafe(miss.reason)},
                    {"nearest", miss.nearest ? miss.nearest->toHex() : Attribute()},
                    {"differences", differences}};
}

}  // namespace

std::string describeMisses(const std::vector<cache::Miss>& misses) {
  std::string text;
  for (const cache::Miss& miss : misses) {
    text += fmt::format("{} {}: {}\n", isoTime(miss.time), miss.id.toHex(),
                        quotedIfUnsafe(miss.reason));
    if (miss.nearest)
      text += fmt::format("  the nearest, {}, differs in:\n", miss.nearest->toHex());
    for (const auto& [field, wanted, found, first] : miss.differences) {
      text += fmt::format("    {}: wanted {}, found {}\n", quotedIfUnsafe(field),
                          quotedIfUnsafe(wanted), quotedIfUnsafe(found));
      if (!first.empty()) text += fmt::format("      first at {}\n", first);
    }
  }
  return text;
}

Exit why(const cache::Cache& cache, std::size_t count, bool json) {
  std::vector<cache::Miss> misses = cache::explainMisses(cache);
  misses.resize(std::min(misses.size(), count));
  if (json) {
    Attribute::List items;
    for (const cache::Miss& miss : misses) items.push_back(missAsJson(miss));
    print("{}\n", toJson(Attributes{{"misses", items}}, 2));
  } else {
    print("{}", misses.empty() ? "no miss is on record\n" : describeMisses(misses));
  }
  return Exit::Fine;
}

}  // namespace poppack::tools
