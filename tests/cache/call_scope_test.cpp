#include <thread>

#include "cache/fixture.hpp"

namespace poppack::test {
namespace {

class CacheInScope : public CacheTest {};

TEST_F(CacheInScope, StopIsNeverTakenForDamage) {
  record("cache", {"own"});
  const Cache cache = open({.searchPath = {recordPack("pack", {"packed"})}});
  for (const std::string name : {"own", "packed"}) {
    int stops = 0;
    for (std::string found; found.empty(); ++stops) {
      const CallScope scope({.stop = [left = stops]() mutable { return left-- <= 0; }});
      try {
        found = build(cache, name);
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::Cancelled);
      }
    }
    EXPECT_GT(stops, 2);
  }
  EXPECT_EQ(compiles, 0);
  EXPECT_EQ(stats(cache).misses, 0);
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheInScope, StopEndsTheWaitForAnotherCompile) {
  const Cache cache = open({.lockTimeout = 1h});
  const cache::Claim held = cache.claim(named("a"), 1h);
  std::thread([&] {
    const CallScope scope({.stop = [polls = 0]() mutable { return ++polls > 9; }});
    EXPECT_ERROR(build(cache, "a"), Cancelled, "cancelled");
  }).join();
  EXPECT_EQ(compiles, 0);
}

TEST_F(CacheInScope, HitUsesNeitherTheAllocatorNorTheProgress) {
  const Cache cache = open({.searchPath = {recordPack("pack", {"packed"})}});
  int calls = 0;
  const CallScope scope({.onProgress = [&](std::uint64_t, std::uint64_t) { ++calls; },
                         .allocator = [&](std::size_t size) { return ++calls, Buffer(size); }});
  EXPECT_TRUE(cache.get(named("packed")));
  EXPECT_EQ(calls, 0);
}

TEST_F(CacheInScope, ContentOwnsATemporaryAndRefersToAVariable) {
  const cache::Content function = [held = std::make_unique<std::string>(99, 'f')] { return *held; };
  const cache::Content bytes = std::string(99, 'b');
  auto counting = [count = 0]() mutable { return std::to_string(++count); };
  const Cache cache = open();
  EXPECT_EQ(binaryOf(cache.getOrCompile(named("f"), function)), std::string(99, 'f'));
  EXPECT_EQ(binaryOf(cache.getOrCompile(named("b"), bytes)), std::string(99, 'b'));
  EXPECT_EQ(binaryOf(cache.getOrCompile(named("c"), counting)), "1");
  EXPECT_EQ(counting(), "2");
}

}  // namespace
}  // namespace poppack::test
