#include "cache/fixture.hpp"

namespace poppack::test {
namespace {

using CacheUpkeep = CacheTest;

std::vector<std::string> differencesOf(const cache::Miss& miss) {
  std::vector<std::string> lines;
  lines.reserve(miss.differences.size());
  for (const cache::Difference& each : miss.differences) {
    lines.push_back(each.field + ": " + each.wanted + ", not " + each.found);
  }
  return lines;
}

TEST_F(CacheUpkeep, StatsAddUpOverCaches) {
  for (const char* name : {"a", "b", "a", "a", "a"}) build(open(), name);
  const Cache cache = open();
  cache.peek(named("a"));
  cache.peek(named("c"));
  cache.report(cache::Shortfall::Uncacheable, named("c"), "it reads the clock");
  const cache::Stats counted = stats(cache);
  EXPECT_THAT((std::vector{counted.hits, counted.misses, counted.uncacheable, counted.incomplete,
                           counted.entries}),
              ElementsAre(3, 2, 1, 0, 2));
  EXPECT_EQ(counted.bytes, fs::file_size(pathOf("a")) + fs::file_size(pathOf("b")));
}

TEST_F(CacheUpkeep, AReportDirectoryHearsOfEveryCompileEvenIfTheCacheWritesNothing) {
  record("cache", {"a"});
  const Cache report = open({.directory = dir / "report"});
  setVariable("POPPACK_CACHE_REPORT_DIR", (dir / "report").c_str());
  build(open({.readOnly = true}), "a");
  build(open({.readOnly = true}), "b");
  build(open({.disabled = true}), "a");
  EXPECT_EQ(stats(report).hits, 1);
  EXPECT_EQ(stats(report).misses, 2);
  EXPECT_EQ(explainMisses(report).at(0).reason, "the cache was disabled");
}

TEST_F(CacheUpkeep, AStopIsNotTakenForDamage) {
  build(open(), "a");
  const CallScope scope({.stop = [] { return true; }});
  EXPECT_ERROR(cache::forEachEntry(directory, [](const auto&) { ADD_FAILURE(); }), Cancelled,
               "cancelled");
  EXPECT_ERROR(cache::writePack(std::vector{directory}, dir / "pack.pop"), Cancelled, "cancelled");
}

TEST_F(CacheUpkeep, LookingAfterADirectoryDoesNotMakeIt) {
  const Cache cache = open();
  EXPECT_EQ(stats(cache).entries + prune(cache).entries + clear(cache).entries, 0);
  EXPECT_TRUE(explainMisses(cache).empty());
  EXPECT_FALSE(fs::exists(directory));
}

TEST_F(CacheUpkeep, ClearLeavesNothingOfItsOwn) {
  const Cache cache = open();
  build(cache, "a");
  build(cache, "b");
  writeFile(pathOf("a", ".lock"), "");
  EXPECT_EQ(clear(cache).entries, 2);
  EXPECT_TRUE(fs::is_empty(directory));
}

TEST_F(CacheUpkeep, ClearRemovesNothingElse) {
  const Cache cache = open();
  build(cache, "a");
  const fs::path shard = pathOf("a").parent_path();
  fs::create_directories(root / "notes");
  fs::create_directories(pathOf("b"));
  const std::vector mine{directory / "model.pop", directory / "ledger",
                         root / "miss-you",       root / "notes" / pathOf("a").filename(),
                         shard / "model.pop",     shard / pathOf("c").filename(),
                         pathOf("a", ".pop.bak"), pathOf("b") / "mine"};
  for (const fs::path& path : mine) writeFile(path, "mine");
  EXPECT_EQ(clear(cache).entries, 1);
  for (const fs::path& path : mine) EXPECT_EQ(readFile(path), "mine") << path;
  EXPECT_EQ(filesUnder(directory).size(), mine.size());
  build(cache, "a");
  EXPECT_TRUE(fs::exists(root / "CACHEDIR.TAG"));
}

TEST_F(CacheUpkeep, ListsKeysAndDamageWithoutCountingAsAUse) {
  const Key key{{"source", "x\xff"}, {"scale", 0.5}};
  open({.version = "1.2"}).put(key, "code"sv);
  build(open(), "a");
  fs::resize_file(pathOf("a"), 10);
  const auto list = [&] {
    std::map<std::string, cache::EntryInfo> byVersion;
    cache::forEachEntry(directory, [&](const auto& entry) { byVersion[entry.version] = entry; });
    return byVersion;
  };
  const auto entries = list();
  EXPECT_TRUE(entries.at("1.2").key == key);
  EXPECT_EQ(entries.at("1.2").damage, "");
  EXPECT_TRUE(entries.at("1.2").lastUsed.value() == list().at("1.2").lastUsed);
  EXPECT_THAT(entries.at("").damage, HasSubstr(pathOf("a").native()));
}

TEST_F(CacheUpkeep, AMissIsComparedWithTheNearestEntryThatWasThereBefore) {
  const Cache cache = open();
  const std::string source = prose(5000);
  cache.put({{"source", source}, {"options", "-O1"}, {"map", Attributes{{"A", "1"}}}}, "code"sv);
  cache.put({{"source", source + "x"}, {"options", "-O2"}}, "code"sv);
  cache.getOrCompile({{"source", source}, {"options", "-O2"}}, "code"sv);
  cache.getOrCompile({{"source", source}, {"options", "-O3"}}, "code"sv);
  const std::vector<cache::Miss> misses = explainMisses(cache);
  ASSERT_EQ(misses.size(), 2);
  EXPECT_EQ(misses[0].nearest, misses[1].id);
  EXPECT_THAT(differencesOf(misses[0]), ElementsAre(R"(options: "-O3", not "-O2")"));
  EXPECT_THAT(differencesOf(misses[1]),
              ElementsAre(R"(map.A: (absent), not "1")", R"(options: "-O2", not "-O1")"));
}

TEST_F(CacheUpkeep, AMissNamesAnotherVersionInAPack) {
  const Cache cache = open({.version = "2", .searchPath = {recordPack("pack", {"a"})}});
  build(cache, "a");
  EXPECT_THAT(differencesOf(explainMisses(cache).at(0)), ElementsAre(R"((version): "2", not "")"));
}

TEST_F(CacheUpkeep, AMissNamesAFieldThatDiffersOnlyInType) {
  const Cache cache = open();
  cache.put({{"n", 1}}, "code"sv);
  for (const Attribute& value : Attribute::List{1U, 1.0, 1.0F, "1", true})
    cache.get({{"n", value}});
  const std::vector<cache::Miss> misses = explainMisses(cache);
  ASSERT_EQ(misses.size(), 5);
  for (const cache::Miss& miss : misses) {
    EXPECT_THAT(differencesOf(miss), ElementsAre(testing::StartsWith("n: ")));
  }
}

TEST_F(CacheUpkeep, TheLatestReasonsAreKeptAndACutRecordIsSkipped) {
  const Cache cache = open();
  for (int i = 0; i < 40; ++i) cache.report(cache::Shortfall::Incomplete, {}, std::to_string(i));
  cache.put(named("a"), "code"sv);
  fs::resize_file(pathOf("a"), 0);
  build(cache, "a");
  const std::vector<cache::Miss> misses = explainMisses(cache);
  ASSERT_EQ(misses.size(), 32);
  EXPECT_THAT(misses[0].reason, HasSubstr("could not be used"));
  EXPECT_EQ(misses[1].reason, "39");
  EXPECT_EQ(misses[31].reason, "9");
  fs::resize_file(root / "miss-0", 9);
  EXPECT_EQ(explainMisses(cache).size(), 31);
}

}  // namespace
}  // namespace poppack::test
