#include "poppack/cache.hpp"

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

// Opens the cache anew for each hit, as a new process would.
Contender thousandHits(const ScratchFile& directory, std::uint64_t entries) {
  const cache::CacheOptions options{.directory = directory.path()};
  const cache::Cache cache(options);
  const std::string binary(10'000, 'x');
  for (std::uint64_t i = 0; i < entries; ++i) cache.put({{"number", i}}, binary);
  // A virtual machine may have dropped the first from its page cache by now.
  for (std::uint64_t i = 0; i < entries; ++i) std::ignore = cache.get({{"number", i}});
  return timed([options, entries, next = std::uint64_t{0}]() mutable {
    for (int i = 0; i < 1000; ++i) {
      next = (next + 7919) % entries;
      if (!cache::Cache(options).get({{"number", next}})) throw std::runtime_error("a miss");
    }
    return nullptr;
  });
}

}  // namespace

void addCacheBenchmarks() {
  addComparison("cache/hits", 21, [](benchmark::State& state) {
    const ScratchFile large;
    const ScratchFile small;
    compare(state, thousandHits(large, 100'000), thousandHits(small, 100));
  });
}

}  // namespace poppack::bench
