#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "cache/fixture.hpp"

namespace poppack::test {
namespace {

// Another process has the ledger's lock, and has been stopped.
class HeldLedger : public CacheTest {
 protected:
  HeldLedger() {
    build(cache, "a");
    held = ::open((root / "ledger").c_str(), O_RDONLY);
    EXPECT_EQ(::flock(held, LOCK_EX), 0);
  }
  ~HeldLedger() override { ::close(held); }

  const Cache cache = open();
  int held = -1;
};

TEST_F(HeldLedger, HitsAreCountedWithoutIt) {
  for (int i = 0; i < 3; ++i) build(cache, "a");
  EXPECT_EQ(fs::file_size(root / "hits"), 3U);
  EXPECT_EQ(stats(cache).hits, 3U);
  ::flock(held, LOCK_UN);
  build(cache, "a");
  EXPECT_EQ(stats(cache).hits, 4U);
  clear(cache);
  EXPECT_FALSE(fs::exists(root));
}

TEST_F(HeldLedger, MissesAreCountedWithoutIt) {
  build(cache, "a");
  build(cache, "b");
  build(cache, "c");
  EXPECT_EQ(stats(cache).hits, 1U);
  EXPECT_EQ(stats(cache).misses, 3U);
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(HeldLedger, StoresDoNotSweepForItsSake) {
  ::flock(held, LOCK_UN);
  for (int i = 0; i < 40; ++i) build(cache, std::to_string(i));
  prune(cache);
  ASSERT_EQ(::flock(held, LOCK_EX), 0);
  const fs::path leftover = root / ".poppack-1.tmp";
  writeFile(leftover, "");
  setAge(leftover, 2h);
  for (const char* name : {"b", "c", "d"}) build(cache, name);
  EXPECT_TRUE(fs::exists(leftover));
  prune(cache);
  EXPECT_FALSE(fs::exists(leftover));
}

TEST_F(HeldLedger, NoHitIsLostAmongThreads) {
  ::flock(held, LOCK_UN);
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 100; ++i) cache.get(named("a"));
      });
    }
  }
  EXPECT_EQ(stats(cache).hits, 400U);
}

}  // namespace
}  // namespace poppack::test
