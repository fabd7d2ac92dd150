#include <pwd.h>

#include "cache/fixture.hpp"

namespace poppack::test {
namespace {

class CacheSettings : public CacheTest {
 protected:
  CacheOptions optionsWith(const char* variable, const char* value) {
    setVariable(variable, value);
    return openByEnvironment().options();
  }
};

TEST_F(CacheSettings, TheDirectoryFollowsXdgUnlessOneIsChosen) {
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "").directory, dir / "home/.cache/poppack");
  EXPECT_EQ(optionsWith("XDG_CACHE_HOME", "relative").directory, dir / "home/.cache/poppack");
  EXPECT_EQ(optionsWith("XDG_CACHE_HOME", (dir / "xdg").c_str()).directory, dir / "xdg/poppack");
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "here").directory, fs::current_path() / "here");
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "here\r").directory, fs::current_path() / "here");
  EXPECT_EQ(open().options().directory, directory);
  EXPECT_THAT(dir.list(), ElementsAre("home"));
}

TEST_F(CacheSettings, ALeadingTildeIsAHomeDirectory) {
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "~").directory, dir / "home");
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "~root/c").directory,
            fs::path(::getpwnam("root")->pw_dir) / "c");
  EXPECT_EQ(optionsWith("POPPACK_CACHE_DIR", "~/my cache/~").directory, dir / "home/my cache/~");
  build(openByEnvironment(), "a");
  EXPECT_EQ(filesUnder(dir / "home/my cache/~", ".pop").size(), 1);
  EXPECT_EQ(open({.directory = "~/c"}).options().directory, dir / "home/c");
}

TEST_F(CacheSettings, ATildeThatStandsForNothingIsReported) {
  setVariable("POPPACK_CACHE_PATH", "~no-such-user/packs");
  const Cache cache = open({.directory = "~no-such-user/c"});
  EXPECT_EQ(build(cache, "a"), "code of a");
  EXPECT_EQ(cache.options().directory, "");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("~no-such-user/packs"), HasSubstr("without ~")));
}

TEST_F(CacheSettings, TheSearchPathFollowsXdgUnlessOneIsChosen) {
  fs::create_directories(dir / "share/poppack/cache");
  fs::rename(recordPack("system", {"a"}), dir / "share/poppack/cache/app.pop");
  EXPECT_EQ(build(open(), "a"), "system a");
  EXPECT_THAT(optionsWith("POPPACK_CACHE_PATH", "").searchPath, IsEmpty());
  EXPECT_THAT(optionsWith("POPPACK_CACHE_PATH", ":~/a::b:").searchPath,
              ElementsAre(dir / "home/a", fs::current_path() / "b"));
}

TEST_F(CacheSettings, CapsAreReadAsPeopleWriteThem) {
  const std::map<std::string, std::uint64_t> sizes{{"", 5ULL << 30},
                                                   {"0", 0},
                                                   {"123", 123},
                                                   {"123B", 123},
                                                   {"2k", 2048},
                                                   {"2 KB", 2000},
                                                   {"2Ki", 2048},
                                                   {" 500 MiB\r", 500 * kMiB},
                                                   {"1.5G", 1536 * kMiB},
                                                   {"4.1GB", 4'100'000'000},
                                                   {"1T", 1ULL << 40},
                                                   {"Unlimited", UINT64_MAX},
                                                   {"99999999999T", UINT64_MAX}};
  for (const auto& [typed, size] : sizes) {
    EXPECT_EQ(optionsWith("POPPACK_CACHE_MAX_SIZE", typed.c_str()).maxBytes, size) << typed;
  }
  const std::map<std::string, std::uint64_t> counts{
      {"", 1'000'000}, {"7", 7}, {"50K", 50'000}, {"100 000", 100'000}, {"1e5", 100'000}};
  for (const auto& [typed, count] : counts) {
    EXPECT_EQ(optionsWith("POPPACK_CACHE_MAX_ENTRIES", typed.c_str()).maxEntries, count) << typed;
  }
  EXPECT_EQ(open({.maxEntries = 3}).options().maxEntries, 3);
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheSettings, ACapThatMakesNoSenseIsNamedAndNotGuessedAt) {
  for (const char* typed : {"big", "-1", "1,5G", "100.000", "1e-3", "5X", "nan", "0x10"}) {
    EXPECT_EQ(optionsWith("POPPACK_CACHE_MAX_SIZE", typed).maxBytes, 5ULL << 30);
    ASSERT_THAT(warnings(), Not(IsEmpty()));
    EXPECT_THAT(warnings().back(), AllOf(HasSubstr("POPPACK_CACHE_MAX_SIZE"), HasSubstr(typed)));
  }
  setVariable("POPPACK_CACHE_MAX_SIZE", nullptr);
  for (const char* typed : {"1B", "10MB", "100,000"}) {
    EXPECT_EQ(optionsWith("POPPACK_CACHE_MAX_ENTRIES", typed).maxEntries, 1'000'000);
    EXPECT_THAT(warnings().back(), AllOf(HasSubstr("not a count"), HasSubstr(typed)));
  }
}

TEST_F(CacheSettings, SwitchesAreReadAsPeopleWriteThem) {
  for (const char* on : {"1", "TRUE", "Yes", "y", "on\r"}) {
    EXPECT_TRUE(optionsWith("POPPACK_CACHE_READ_ONLY", on).readOnly) << on;
    EXPECT_TRUE(optionsWith("POPPACK_CACHE_DISABLE", on).disabled) << on;
  }
  for (const char* off : {"", " 0 ", "False", "no", "N", "OFF"}) {
    EXPECT_FALSE(optionsWith("POPPACK_CACHE_READ_ONLY", off).readOnly) << off;
    EXPECT_FALSE(optionsWith("POPPACK_CACHE_DISABLE", off).disabled) << off;
  }
  EXPECT_TRUE(optionsWith("POPPACK_CACHE_DISABLE", "please").disabled);
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("POPPACK_CACHE_DISABLE is \"please\"")));
}

TEST_F(CacheSettings, AReadOnlyCacheHitsAndWritesNothing) {
  record("cache", {"a"});
  const auto lastUsed = fs::last_write_time(pathOf("a"));
  const auto files = filesUnder(root);
  const Cache cache = open({.readOnly = true});
  EXPECT_EQ(build(cache, "a"), "cache a");
  EXPECT_EQ(build(cache, "b"), "code of b");
  EXPECT_FALSE(cache.replace(named("a"), "new"sv));
  EXPECT_ERROR(clear(cache), InvalidState, "read-only");
  EXPECT_ERROR(prune(cache), InvalidState, "read-only");
  EXPECT_EQ(filesUnder(root), files);
  EXPECT_TRUE(fs::last_write_time(pathOf("a")) == lastUsed);
  EXPECT_EQ(stats(cache).hits, 0);
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheSettings, ADisabledCacheAlwaysCompiles) {
  record("cache", {"a"});
  const Cache cache = open({.searchPath = {recordPack("pack", {"a"})}, .disabled = true});
  EXPECT_EQ(build(cache, "a"), "code of a");
  EXPECT_FALSE(cache.put(named("b"), "new"sv));
  EXPECT_THAT(namesKept(), ElementsAre("a"));
  EXPECT_EQ(build(open(), "a"), "cache a");
  EXPECT_THAT(warnings(), IsEmpty());
}

}  // namespace
}  // namespace poppack::test
