#include "cache/shelf.hpp"

#include <set>

#include "cache/directory.hpp"
#include "cache/warnings.hpp"
#include "io/listing.hpp"

namespace poppack::cache::detail {
namespace {

std::set<fs::path> packsWithin(const fs::path& place) {
  std::set<fs::path> packs;
  for (const fs::path& path : poppack::detail::listDirectory(place).paths) {
    if (path.extension() == ".pop") packs.insert(path);
  }
  return packs;
}

}  // namespace

std::optional<Hash> parseId(std::string_view text) {
  if (text.size() != 32 || text.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return std::nullopt;
  }
  return Hash::fromHex(text);
}

std::shared_ptr<const Shelf> openShelf(const fs::path& place, const Trust& trust) {
  std::error_code error;
  if (fs::is_directory(place, error)) return std::make_shared<Directory>(place);
  return openPack(place, trust);
}

Shelves openReadOnlyTiers(const CacheOptions& options, const Trust& trust,
                          const std::function<void(const std::string&)>& complain) {
  Shelves shelves;
  const auto add = [&](const auto& open) {
    try {
      shelves.push_back(open());
    } catch (...) {
      complain(currentFailure());
    }
  };
  for (const auto& pack : options.packs) add([&] { return openPack(pack, trust); });
  for (const fs::path& place : options.searchPath) {
    add([&] { return openShelf(place, trust); });
    for (const fs::path& pack : packsWithin(place)) add([&] { return openPack(pack, trust); });
  }
  return shelves;
}

}  // namespace poppack::cache::detail
