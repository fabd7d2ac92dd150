#include <sys/stat.h>

#include "cache/fixture.hpp"
#include "poppack/rewrite.hpp"
#include "support/doubles.hpp"

namespace poppack::test {
namespace {

using CacheTiers = CacheTest;

// Works until it is broken.
class BreakableSource final : public Source {
 public:
  explicit BreakableSource(std::string bytes) : inner_(memory(std::move(bytes))) {}

  std::string name() const override { return "breakable"; }
  std::uint64_t size() const override { return inner_->size(); }
  void read(std::span<const ReadRequest> requests) const override {
    if (failure) std::rethrow_exception(failure);
    inner_->read(requests);
  }

  std::exception_ptr failure;

 private:
  std::shared_ptr<const Source> inner_;
};

TEST_F(CacheTiers, AreReadInOrder) {
  const fs::path own = record("own", {"a"});
  const auto embedded = memory(readFile(recordPack("embedded", {"a", "b"})));
  const fs::path system = record("system", {"a", "b", "c"});
  fs::rename(recordPack("within", {"a", "b", "c", "d"}), system / "within.pop");
  setVariable("POPPACK_CACHE_PATH", recordPack("variable", {"a", "b", "c", "d", "e"}).c_str());
  const Cache cache = open({.directory = own, .searchPath = {system}, .packs = {embedded}});
  EXPECT_EQ(build(cache, "a"), "own a");
  EXPECT_EQ(build(cache, "b"), "embedded b");
  EXPECT_EQ(build(cache, "c"), "system c");
  EXPECT_EQ(build(cache, "d"), "within d");
  EXPECT_EQ(build(cache, "e"), "variable e");
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheTiers, OnlyTheOwnDirectoryIsWritten) {
  const fs::path system = record("system", {"a"});
  const auto state = [&] {
    std::map<fs::path, fs::file_time_type> times;
    for (const auto& item : fs::recursive_directory_iterator(system)) {
      times[item.path()] = item.last_write_time();
    }
    return std::pair(times, readFile(system / "poppack-v1/ledger"));
  };
  const auto before = state();
  const Cache cache = open({.searchPath = {system}});
  build(cache, "a");
  build(cache, "b");
  EXPECT_THAT(namesKept(), ElementsAre("b"));
  EXPECT_FALSE(cache.put(named("a"), "ignored"sv));
  EXPECT_TRUE(cache.replace(named("a"), "better"sv));
  EXPECT_EQ(build(cache, "a"), "better");
  EXPECT_TRUE(state() == before);
}

TEST_F(CacheTiers, APackGivesOnlyHitsWhereverItIsMoved) {
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    fs::create_directories(dir / "opt/my app");
    const fs::path moved = dir / "opt/my app/kernels";
    fs::rename(recordPack("pack", {"a", "b"}, {.compression = compression}), moved);
    const Cache cache = open({.searchPath = {moved}, .readOnly = true});
    EXPECT_EQ(build(cache, "a"), "pack a");
    EXPECT_EQ(build(cache, "b"), "pack b");
  }
  EXPECT_FALSE(fs::exists(directory));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheTiers, AnEmbeddedPackNeedsNoAlignmentAndNoHome) {
  const std::string image = "x" + readFile(recordPack("pack", {"a"}));
  setVariable("HOME", nullptr);
  const auto pack = Source::fromMemory(Bytes(std::string_view(image).substr(1)));
  EXPECT_EQ(build(openByEnvironment({.packs = {pack}}), "a"), "pack a");
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheTiers, AHitReadsNoMoreOfALargePackThanOfASmallOne) {
  const auto bytesForAHit = [&](int entries) {
    std::vector<std::string> names{"warm"};
    for (int i = 1; i < entries; ++i) names.push_back(std::to_string(i));
    const auto pack = std::make_shared<CountingSource>(memory(readFile(recordPack("pack", names))));
    const Cache cache = open({.packs = {pack}});
    build(cache, "warm");
    pack->reset();
    EXPECT_EQ(build(cache, "1"), "pack 1");
    return pack->bytes.load();
  };
  EXPECT_EQ(bytesForAHit(2), bytesForAHit(200));
}

TEST_F(CacheTiers, PacksMergeAndJoinAndTheFirstEntryOfAKeyWins) {
  const std::vector places{recordPack("x", {"a", "b"}), recordPack("y", {"b", "c"})};
  EXPECT_EQ(cache::writePack(places, dir / "merged.pop"), 3);
  writeFile(dir / "joined.pop", readFile(places[0]) + readFile(places[1]));
  for (const char* name : {"merged.pop", "joined.pop"}) {
    const Cache cache = open({.searchPath = {dir / name}});
    EXPECT_EQ(build(cache, "b"), "x b");
    EXPECT_EQ(build(cache, "c"), "y c");
  }
  EXPECT_EQ(cache::writePack(std::vector{dir / "joined.pop"}, dir / "again.pop"), 3);
  EXPECT_TRUE(sameBytes(readFile(dir / "again.pop"), readFile(dir / "merged.pop")));
}

TEST_F(CacheTiers, EachEntryOfAPackKeepsItsCompressionUnlessToldOtherwise) {
  const std::string large = prose(50'000);
  open().put(named("a"), large);
  cache::writePack(std::vector{directory}, dir / "small.pop", {.compression = Compression::Zstd});
  open().put(named("b"), large);
  const auto sizeWith = [&](const WriterOptions& options) {
    cache::writePack(std::vector{dir / "small.pop", directory}, dir / "both.pop", options);
    return fs::file_size(dir / "both.pop") / large.size();
  };
  EXPECT_EQ(sizeWith({}), 1);
  EXPECT_EQ(sizeWith({.compression = Compression::None}), 2);
  EXPECT_EQ(sizeWith({.compression = Compression::Zstd}), 0);
}

TEST_F(CacheTiers, AnyNumberOfPacksHitWithFewDescriptors) {
  std::vector<fs::path> packs;
  packs.reserve(30);
  for (int i = 0; i < 30; ++i)
    packs.push_back(recordPack("p" + std::to_string(i), {std::to_string(i)}));
  const auto descriptors = [] {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  const std::array caches{open({.searchPath = packs}), open({.searchPath = {dir.path()}})};
  for (const Cache& cache : caches) {
    for (int i = 0; i < 30; ++i) EXPECT_TRUE(cache.get(named(std::to_string(i)))) << i;
  }
  EXPECT_LE(descriptors() - before, 8);

  // The last one is not held open, and its index no longer fits the file.
  fs::rename(recordPack("upgraded", {"more", "29"}), packs.back());
  EXPECT_EQ(binaryOf(caches[0].get(named("29"))), "upgraded 29");
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheTiers, AnEntryCanBeRepackedAndMerged) {
  const Cache cache = open({.searchPath = {recordPack("pack", {"packed"})}});
  for (const char* name : {"packed", "own", "own"}) {
    const cache::Entry entry = cache.getOrCompile(named(name), "code"sv);
    for (const auto rewrite : {repack, merge}) {
      rewrite(entry.reader(), dir / "copy", {});
      EXPECT_EQ(Reader(dir / "copy").executable().loadText(), binaryOf(entry));
    }
  }
}

TEST_F(CacheTiers, PackingLeavesOutDamageAndRefusesToMakeAnEmptyPack) {
  const CapturedLog log;
  record("cache", {"a", "b"});
  fs::resize_file(pathOf("a"), 100);
  EXPECT_EQ(cache::writePack(std::vector{directory}, dir / "one.pop"), 1);
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr(pathOf("a").native())));
  fs::remove(pathOf("b"));
  EXPECT_ERROR(cache::writePack(std::vector{directory}, dir / "none.pop"), NotFound, "no entries");
  EXPECT_FALSE(fs::exists(dir / "none.pop"));
}

TEST_F(CacheTiers, WhatIsNoPackIsSkippedWithAWarningThatSaysWhy) {
  const fs::path good = recordPack("good", {"a"});
  writeFile(dir / "cut", readFile(good).substr(0, 300));
  writeFile(dir / "plain", fileOf([](Writer&) {}));
  writeFile(dir / "future", fileOf([](Writer&) {}, {.attributes = {{"poppack.cache.pack", 2U}}}));
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0600), 0);
  for (const char* name : {"missing", "cut", "plain", "future", "fifo"}) {
    EXPECT_EQ(build(open({.searchPath = {dir / name, dir / name, good}}), "a"), "good a");
  }
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("No such file"), HasSubstr("truncated"),
                                      HasSubstr("not a pack"), HasSubstr("unknown version"),
                                      HasSubstr("/fifo")));
}

TEST_F(CacheTiers, DamageInAPackCostsOnlyTheEntryThatItIsIn) {
  std::string pack = readFile(recordPack("pack", {"a", "b"}));
  pack.at(pack.find("pack a")) = 'P';
  const Cache cache = open({.packs = {memory(pack)}});
  EXPECT_EQ(build(cache, "a"), "code of a");
  EXPECT_EQ(build(cache, "b"), "pack b");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("checksum")));
}

TEST_F(CacheTiers, APackThatIsCutWhileOpenIsAMiss) {
  const fs::path pack = recordPack("pack", {"a", "b"});
  const Cache cache = open({.searchPath = {pack}});
  EXPECT_EQ(build(cache, "a"), "pack a");
  fs::resize_file(pack, 0);
  EXPECT_EQ(build(cache, "b"), "code of b");
  EXPECT_EQ(warnings().size(), 1);
}

TEST_F(CacheTiers, APacksSourceMayThrowAnything) {
  const auto pack = std::make_shared<BreakableSource>(readFile(recordPack("pack", {"a", "b"})));
  for (const auto& failure :
       {std::make_exception_ptr(std::domain_error("gone")), std::make_exception_ptr(7)}) {
    pack->failure = nullptr;
    const Cache opened = open({.packs = {pack}, .readOnly = true});
    EXPECT_EQ(build(opened, "a"), "pack a");
    pack->failure = failure;
    EXPECT_EQ(build(opened, "b"), "code of b");
    EXPECT_EQ(build(open({.packs = {pack, nullptr}, .readOnly = true}), "b"), "code of b");
  }
  EXPECT_EQ(warnings().size(), 4);
}

TEST_F(CacheTiers, ADamagedEntryIsReplacedByTheOneInAPack) {
  const fs::path pack = recordPack("pack", {"a"});
  build(open(), "a");
  fs::resize_file(pathOf("a"), 0);
  EXPECT_EQ(build(open({.searchPath = {pack}}), "a"), "pack a");
  EXPECT_EQ(build(open(), "a"), "pack a");
  EXPECT_EQ(warnings().size(), 1);
}

}  // namespace
}  // namespace poppack::test
