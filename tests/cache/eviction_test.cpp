#include "cache/fixture.hpp"

namespace poppack::test {
namespace {

using CacheEviction = CacheTest;

TEST_F(CacheEviction, TheLeastRecentlyUsedGoesFirstAndAPeekIsNoUse) {
  const Cache cache = open({.maxEntries = 3});
  for (const char* name : {"a", "b", "c", "a"}) build(cache, name);
  EXPECT_TRUE(cache.peek(named("b")));
  build(cache, "d");
  EXPECT_THAT(namesKept(), ElementsAre("a", "c", "d"));
  build(cache, "e");
  EXPECT_THAT(namesKept(), ElementsAre("a", "d", "e"));
}

TEST_F(CacheEviction, TheBytesStayWithinTheCapAfterEveryStore) {
  const Cache cache = open({.maxBytes = 100'000});
  for (std::size_t i = 0; i < 40; ++i) {
    ASSERT_TRUE(cache.put(named(std::to_string(i)), noise(1000 + i % 7 * 4000)));
    ASSERT_LE(stats(cache).bytes, 100'000);
    ASSERT_TRUE(cache.peek(named(std::to_string(i))));
  }
  EXPECT_GT(stats(cache).bytes, 70'000);
}

TEST_F(CacheEviction, AnEntryOverTheCapIsReturnedAndEvictsNothing) {
  const Cache cache = open({.maxBytes = 10'000});
  build(cache, "a");
  EXPECT_EQ(cache.getOrCompile(named("huge"), noise(20'000)).binary().size(), 20'000);
  EXPECT_THAT(namesKept(), ElementsAre("a"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("over the cap")));
}

TEST_F(CacheEviction, ALargeDirectoryMakesRoomToSpareButKeepsItsNewest) {
  const Cache cache = open({.maxBytes = 4 * kMiB, .maxEntries = 320});
  for (int i = 0; i <= 320; ++i) cache.put(named(std::to_string(i)), "code"sv);
  EXPECT_EQ(stats(cache).entries, 300);
  EXPECT_FALSE(cache.peek(named("20")));
  EXPECT_TRUE(cache.peek(named("21")));
  cache.put(named("huge"), noise(4 * kMiB - 20'000));
  EXPECT_THAT(namesKept(), ElementsAre("huge"));
}

TEST_F(CacheEviction, NoHitAndFewStoresListTheDirectory) {
  const Cache cache = open();
  for (int i = 0; i < 40; ++i) build(cache, std::to_string(i));
  prune(cache);
  // Any sweep would take this.
  writeFile(root / ".poppack-1.tmp", "");
  setAge(root / ".poppack-1.tmp", 2h);
  for (int i = 0; i < 49; ++i) build(cache, std::to_string(i));
  EXPECT_EQ(filesUnder(root, ".tmp").size(), 1);
  build(cache, "one too many");
  EXPECT_THAT(filesUnder(root, ".tmp"), IsEmpty());
}

TEST_F(CacheEviction, AnEntryFromAWrongClockDoesNotOutrankNewOnes) {
  const Cache cache = open({.maxEntries = 2});
  build(cache, "a");
  build(cache, "future");
  setAge(pathOf("future"), -24h * 365);
  build(cache, "b");
  EXPECT_THAT(namesKept(), ElementsAre("a", "b"));
}

TEST_F(CacheEviction, TheCapsHoldWhateverBecomesOfTheLedger) {
  const Cache cache = open({.maxEntries = 1});
  build(cache, "a");
  writeFile(root / "ledger", noise(88));
  build(cache, "b");
  EXPECT_THAT(namesKept(), ElementsAre("b"));
  fs::remove(root / "ledger");
  fs::create_directory(root / "ledger");
  build(cache, "c");
  EXPECT_THAT(namesKept(), ElementsAre("c"));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("ledger")));
}

TEST_F(CacheEviction, AnEntryThatCannotBeRemovedShieldsNoOther) {
  EXPECT_EQ(0, withoutPrivileges([&] {
              const Cache cache = open({.maxEntries = 2});
              build(cache, "stuck");
              fs::permissions(pathOf("stuck").parent_path(), fs::perms(0500));
              build(cache, "a");
              build(cache, "b");
              EXPECT_THAT(namesKept(), ElementsAre("b", "stuck"));
              EXPECT_THAT(warnings(), ElementsAre(HasSubstr("cannot remove")));
              EXPECT_ERROR(clear(cache), Io, "cannot remove", "Permission denied");
              EXPECT_THAT(namesKept(), ElementsAre("stuck"));
              fs::permissions(pathOf("stuck").parent_path(), fs::perms::owner_all);
            }));
}

TEST_F(CacheEviction, PruneTakesWhatTheDeadLeftButNotWhatIsBeingWritten) {
  record("cache", {"a", "b"});
  const fs::path shard = pathOf("a").parent_path();
  for (const fs::path& stale :
       {shard / ".poppack-1.tmp", root / ".poppack-2.tmp", shard / "my.tmp"}) {
    writeFile(stale, "half");
    setAge(stale, 2h);
  }
  writeFile(shard / ".poppack-3.tmp", "half");
  writeFile(pathOf("a", ".lock"), "");
  const std::uint64_t size = fs::file_size(pathOf("a"));
  const cache::Removed removed = prune(open({.maxEntries = 1}));
  EXPECT_EQ(removed.entries, 1);
  EXPECT_EQ(removed.bytes, size);
  EXPECT_THAT(filesUnder(shard), UnorderedElementsAre(".poppack-3.tmp", "my.tmp"));
  EXPECT_EQ(filesUnder(root, ".tmp").size(), 2);
}

}  // namespace
}  // namespace poppack::test
