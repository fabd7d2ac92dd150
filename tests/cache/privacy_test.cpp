#include <sys/stat.h>

#include <set>

#include "c_source/compiler_log.hpp"
#include "cache/fixture.hpp"
#include "os/files/paths.hpp"

namespace poppack::test {
namespace {

using testing::Pair;

class CachePrivacy : public CacheTest {
 protected:
  ~CachePrivacy() override { ::umask(umaskBefore_); }

  static unsigned modeOf(const fs::path& path) {
    return static_cast<unsigned>(fs::status(path).permissions());
  }

  static std::set<std::string> kindsOfFileWith(const std::string& part, const fs::path& folder) {
    std::set<std::string> kinds;
    for (const fs::directory_entry& item : fs::recursive_directory_iterator(folder)) {
      if (item.is_directory() || readFile(item).find(part) == std::string::npos) continue;
      kinds.insert(item.path().has_extension() ? item.path().extension().native()
                                               : item.path().filename().native().substr(0, 4));
    }
    return kinds;
  }

  /// Every kind of file, with the lock that `claim` holds.
  std::map<std::string, unsigned> modesAfterUse() {
    const Cache cache = open({.searchPath = {recordPack("pack", {"packed"})}});
    for (const char* name : {"a", "a", "packed"}) build(cache, name);
    const cache::Claim claim = cache.claim(named("b"));
    std::map<std::string, unsigned> modes{{"folder", modeOf(root)}};
    for (const fs::directory_entry& item : fs::recursive_directory_iterator(root)) {
      const std::string kind = item.is_directory() ? "folder"
                               : item.path().has_extension()
                                   ? item.path().extension().native()
                                   : item.path().stem().native().substr(0, 4);
      EXPECT_EQ(modes.try_emplace(kind, modeOf(item)).first->second, modeOf(item)) << item;
    }
    return modes;
  }

 private:
  mode_t umaskBefore_ = ::umask(0);
};

TEST_F(CachePrivacy, TheTextOfAKeyIsOnlyInPrivateRecords) {
  const Key key{{"source", prose(5000) + "my source"},
                {"pin", "my 1234"},
                {"nested", Attributes{{"list", Attribute::List{"my item"}}}}};
  open().getOrCompile(key, "code"sv);
  cache::writePack(std::vector{directory}, dir / "pack.pop");
  for (const char* part : {"my source", "my 1234", "my item"}) {
    EXPECT_THAT(kindsOfFileWith(part, dir.path()), ElementsAre(".key", "miss")) << part;
  }
  EXPECT_TRUE(open({.directory = dir / "user", .searchPath = {dir / "pack.pop"}}).get(key));
}

TEST_F(CachePrivacy, NoFileHoldsTheValueOfAVariable) {
  setVariable("TOKEN", "hush-hush-token");
  setVariable("PIN", "hush1");
  const std::string cutThere = prose((64 << 10) - 5) + "hush-hush-token";
  const Bytes secret = "hush2"sv;
  const Cache cache = open();
  cache.getOrCompile({{"options", "-DT=hush-hush-token -O2"},
                      {"PIN", "hush1"},
                      {"flags", Attribute::List{"-O2", "hush-hush-token"}},
                      {"bytes", Attribute::Blob(secret.begin(), secret.end())},
                      {"environment", Attributes{{"SINCE_UNSET", "hush3"}}},
                      {"source", cutThere}},
                     "code"sv);
  cache.report(cache::Shortfall::Uncacheable, {}, "it uses hush-hush-token");
  EXPECT_THAT(kindsOfFileWith("hush", directory), IsEmpty());
  EXPECT_EQ(explainMisses(cache).at(0).reason, "it uses ${TOKEN}");
  cache::forEachEntry(directory, [](const cache::EntryInfo& entry) {
    EXPECT_EQ(entry.key.at("options"), Attribute("-DT=${TOKEN} -O2"));
  });
}

TEST_F(CachePrivacy, WhyNamesAVariableThatDiffers) {
  const Cache cache = open();
  for (const char* value : {"hush-hush-one", "hush-hush-two"}) {
    setVariable("TOKEN", value);
    cache.getOrCompile({{"options", value}, {"same", "-O2"}}, "code"sv);
  }
  const std::vector<cache::Difference> differences = explainMisses(cache).at(0).differences;
  ASSERT_EQ(differences.size(), 1);
  EXPECT_EQ(differences[0].field, "options");
}

TEST_F(CachePrivacy, WithoutItsRecordAnEntryStillHitsAndShowsWhichFieldDiffers) {
  const Cache cache = open();
  cache.put({{"name", "a"}}, "code"sv);
  fs::resize_file(pathOf("a", ".key"), 20);
  EXPECT_TRUE(cache.get(named("a")));
  cache.get(named("b"));
  const cache::Difference difference = explainMisses(cache).at(0).differences.at(0);
  EXPECT_EQ(difference.field + ' ' + difference.wanted, "name \"b\"");
  EXPECT_THAT(difference.found, testing::MatchesRegex(R"(\(hash [0-9a-f]{4}\))"));
}

TEST_F(CachePrivacy, AnEntryWithTheRightIdAndAnotherDigestIsNoHit) {
  const Cache cache = open();
  build(cache, "a");
  const Buffer stored = Reader(pathOf("a")).opaque("poppack.cache.key").load();
  auto parts = Attribute::fromCanonicalBytes(stored).as<Attribute::List>();
  const auto hitsWith = [&] {
    writeFile(pathOf("a"), fileOf([&](Writer& out) {
                out.addOpaque({.name = "poppack.cache.key"}, Attribute(parts).canonicalBytes());
              }));
    return cache.get(named("a")).has_value();
  };
  EXPECT_TRUE(hitsWith());
  auto digest = parts.at(1).as<Attribute::Blob>();
  digest.back() ^= std::byte{1};
  parts[1] = digest;
  EXPECT_FALSE(hitsWith());
}

TEST_F(CachePrivacy, RecordsGoWithTheirEntriesAndHaveABudget) {
  const Cache cache = open({.maxBytes = kMiB, .maxEntries = 30});
  for (int i = 0; i < 40; ++i) cache.put({{"i", i}, {"source", prose(100'000)}}, "code"sv);
  prune(cache);
  EXPECT_EQ(filesUnder(root, ".pop").size(), 30);
  EXPECT_EQ(filesUnder(root, ".key").size(), 15);
  build(cache, "a");
  fs::remove(pathOf("a"));
  prune(cache);
  EXPECT_FALSE(fs::exists(pathOf("a", ".key")));
  prune(open({.maxEntries = 1}));
  EXPECT_EQ(filesUnder(root, ".key").size(), 1);
}

TEST_F(CachePrivacy, EverythingIsPrivateEvenWhereTheFoldersWereOpen) {
  fs::create_directories(pathOf("a").parent_path());
  writeFile(pathOf("a"), "damaged");
  writeFile(root / "ledger", "damaged");
  EXPECT_THAT(modesAfterUse(),
              UnorderedElementsAre(Pair("folder", 0700), Pair(".pop", 0600), Pair(".key", 0600),
                                   Pair(".lock", 0600), Pair(".TAG", 0600), Pair("ledg", 0600),
                                   Pair("miss", 0600), Pair("tier", 0600)));
  EXPECT_EQ(modeOf(directory), 0777);
}

// Another thread would see a folder that was opened first and closed afterwards, and warn.
TEST_F(CachePrivacy, ANewFolderIsPrivateFromTheStart) {
  ::umask(0);
  EXPECT_TRUE(os::makeDirectories(root, 0700));
  EXPECT_EQ(modeOf(root), 0700);
  EXPECT_EQ(modeOf(directory), 0700);
}

TEST_F(CachePrivacy, AHitThatTakesAccessAwaySaysSoOnce) {
  build(open(), "a");
  fs::permissions(root, static_cast<fs::perms>(0755));
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(open().get(named("a")));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("other users' access")));
}

TEST_F(CachePrivacy, ADirectoryForAGroupSharesAllButTheRecordsWhateverTheUmask) {
  fs::create_directory(directory);
  fs::permissions(directory, static_cast<fs::perms>(02775));
  ::umask(077);
  EXPECT_THAT(modesAfterUse(),
              UnorderedElementsAre(Pair("folder", 02775), Pair(".pop", 0664), Pair(".key", 0600),
                                   Pair(".lock", 0664), Pair(".TAG", 0664), Pair("ledg", 0664),
                                   Pair("miss", 0600), Pair("tier", 0664)));
}

TEST(CompilerLog, LosesTheLinesThatItQuotes) {
  EXPECT_EQ(c_source::withoutQuotedSource("a.cu(1): warning: unused\n  int x;\n      ^\n\n"
                                          "a.cl:2: warning: a ^ b\n 2 | y = 1\n   | ~~^~\nend"),
            "a.cu(1): warning: unused\n\na.cl:2: warning: a ^ b\nend");
}

}  // namespace
}  // namespace poppack::test
