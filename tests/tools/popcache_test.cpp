#include "poppack/cache_upkeep.hpp"
#include "support/shell.hpp"

// What needs no OpenCL. The entries are made through the library.
namespace poppack::test {
namespace {

using testing::AllOf;

class Popcache : public Shell {
 protected:
  Popcache() {
    for (char** each = environ; *each != nullptr; ++each) {
      const std::string_view setting = *each;
      if (setting.starts_with("POPPACK_CACHE_")) saved_.emplace_back(setting);
    }
    for (const std::string& setting : saved_) ::unsetenv(nameIn(setting).c_str());
    fs::create_directory(dir / "home");
  }
  ~Popcache() override {
    for (const std::string& setting : saved_) {
      ::setenv(nameIn(setting).c_str(), &setting[setting.find('=') + 1], 1);
    }
  }

  /// `command`, for a user whose default cache is "home/.cache/poppack".
  static std::string atHome(const std::string& command) {
    return "export HOME=$PWD/home XDG_CACHE_HOME= XDG_DATA_DIRS=$PWD/share\n" + command;
  }
  std::string says(const std::string& command) const { return output(atHome(command)); }
  std::string objects(const std::string& command, int status = 1) const {
    return complaint(atHome(command), status);
  }
  Attributes json(const std::string& command) const {
    return fromJson(says(command + " --json")).as<Attributes>();
  }
  Attribute::List items(const std::string& command, const char* name) const {
    return json(command).at(name).as<Attribute::List>();
  }

  void compile(const std::string& options, const char* place = "home/.cache/poppack") const {
    cache::Cache({.version = "app 1", .directory = dir / place})
        .getOrCompile({{"source", prose(1000)}, {"options", options}}, prose(20'000));
  }

 private:
  static std::string nameIn(const std::string& setting) {
    return setting.substr(0, setting.find('='));
  }

  std::vector<std::string> saved_;
};

TEST_F(Popcache, StatsCountsAndShowsTheCaps) {
  for (const char* options : {"-O1", "-O2", "-O1"}) compile(options);
  const Attributes stats = json("POPPACK_CACHE_MAX_SIZE=unlimited popcache stats");
  EXPECT_EQ(stats.at("hits"), Attribute(1));
  EXPECT_EQ(stats.at("misses"), Attribute(2));
  EXPECT_EQ(stats.at("entries"), Attribute(2));
  EXPECT_EQ(stats.at("max_bytes"), Attribute());
  EXPECT_THAT(says("popcache stats --dir '~/.cache/poppack'"),
              AllOf(HasSubstr("2 of 1000000"), HasSubstr("of 5.0 GiB")));
}

TEST_F(Popcache, VerbsWorkBeforeThereIsACacheAndMakeNone) {
  EXPECT_EQ(says("popcache list; popcache verify; popcache why; popcache prune; popcache clear"),
            "0 entries, 0 damaged\nno miss is on record\n"
            "removed 0 entries, 0 B\nremoved 0 entries, 0 B\n");
  EXPECT_THAT(objects("popcache pack -o k.pop"), HasSubstr("no entries"));
  EXPECT_TRUE(fs::is_empty(dir / "home"));
  for (const std::string verb : {"stats", "prune", "clear"}) {
    EXPECT_THAT(objects("env -u HOME popcache " + verb), HasSubstr("no home directory"));
  }
}

TEST_F(Popcache, ListShowsKeysWithLongValuesCutDown) {
  compile("-O1");
  EXPECT_THAT(says("popcache list"),
              HasSubstr("app 1: options=\"-O1\" source=\"(1000 bytes, hash "));
  const auto entry = items("popcache list", "entries").at(0).as<Attributes>();
  EXPECT_EQ(entry.at("version"), Attribute("app 1"));
  EXPECT_EQ(entry.at("key").as<Attributes>().at("options"), Attribute("-O1"));
}

TEST_F(Popcache, TextInAKeyStaysText) {
  const std::string hostile = "\x1b[2J\n\xff\"";
  const cache::Cache cache({.version = hostile, .directory = dir / "c"});
  cache.put({{hostile, hostile}}, "code"sv);
  cache.get({{hostile, hostile + "2"}});
  cache.report(cache::Shortfall::Uncacheable, {}, hostile);
  EXPECT_THAT(says("popcache list --dir c; popcache why --dir c"),
              AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xff"))));
  EXPECT_EQ(items("popcache list c", "entries").size(), 1);
  EXPECT_EQ(items("popcache why --dir c", "misses").size(), 2);
}

TEST_F(Popcache, VerifyNamesTheDamagedEntry) {
  compile("-O1", "c");
  compile("-O2", "c");
  EXPECT_EQ(says("popcache verify c"), "2 entries, 0 damaged\n");
  const std::string cut = says("set -- c/*/*/*.pop; truncate -s 100 $1; printf $1");
  const Outcome outcome = run(atHome("popcache verify c"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(cut), HasSubstr("2 entries, 1 damaged")));
  EXPECT_THAT(says("popcache list c"), HasSubstr("(damaged)"));
}

TEST_F(Popcache, VerifyPassesNothingThatItDidNotRead) {
  EXPECT_THAT(objects("popcache verify typo"), HasSubstr("typo"));
  EXPECT_THAT(objects("popcache verify --dir typo"), HasSubstr("no directory \"typo\""));
  compile("-O1");
  EXPECT_EQ(says("mkdir app; popcache pack -o - > app/k.pop; popcache verify app"),
            "1 entry, 0 damaged\n");
  EXPECT_THAT(objects("truncate -s 300 app/k.pop; popcache verify app"), HasSubstr("truncated"));
}

TEST_F(Popcache, PruneKeepsTheLatestUsed) {
  for (const char* options : {"-O1", "-O2", "-O3", "-O1"}) compile(options);
  EXPECT_THAT(says("popcache prune --max-entries 2"), HasSubstr("removed 1 entry"));
  EXPECT_THAT(says("popcache prune --max-size 30K"), HasSubstr("removed 1 entry"));
  EXPECT_THAT(says("popcache list"), HasSubstr("-O1"));
}

TEST_F(Popcache, ABadFlagIsNamedAndRemovesNothing) {
  compile("-O1");
  EXPECT_THAT(objects("popcache prune --max-size 1,5G", 2), HasSubstr("--max-size is \"1,5G\""));
  EXPECT_THAT(objects("popcache prune --max-entries 0.5", 2), HasSubstr("--max-entries is"));
  EXPECT_THAT(objects("popcache prune --max-size ''", 2), HasSubstr("empty"));
  EXPECT_THAT(objects("popcache clear --dir ''", 2), HasSubstr("empty"));
  EXPECT_THAT(objects("POPPACK_CACHE_MAX_SIZE=x popcache prune", 2), HasSubstr("_MAX_SIZE is"));
  EXPECT_THAT(objects("POPPACK_CACHE_READ_ONLY=1 popcache clear"), HasSubstr("read-only"));
  EXPECT_THAT(objects("popcache", 2), HasSubstr("verb"));
  EXPECT_EQ(json("popcache stats").at("entries"), Attribute(1));
}

TEST_F(Popcache, ClearInAFolderOfOtherThingsLeavesThem) {
  compile("-O1", ".");
  EXPECT_THAT(says("popcache pack --dir . -o k.pop; popcache clear --dir ."),
              HasSubstr("removed 1 entry"));
  EXPECT_THAT(dir.list(), ElementsAre("home", "k.pop"));
}

TEST_F(Popcache, PackJoinsDirectoriesAndPacks) {
  compile("-O1", "x");
  compile("-O2", "y");
  EXPECT_EQ(says("popcache pack --dir x -o k.pop; popcache pack k.pop y -o k.pop"),
            "k.pop: 1 entry\nk.pop: 2 entries\n");
  says("popcache pack k.pop -o small.pop --compress; popinspect verify small.pop");
  EXPECT_LT(fs::file_size(dir / "small.pop"), fs::file_size(dir / "k.pop") / 4);
  EXPECT_EQ(says("popcache verify small.pop"), "2 entries, 0 damaged\n");
  says("popcache pack small.pop -o same.pop; popcache pack small.pop -o large.pop --no-compress");
  EXPECT_TRUE(sameBytes(readFile(dir / "same.pop"), readFile(dir / "small.pop")));
  EXPECT_TRUE(sameBytes(readFile(dir / "large.pop"), readFile(dir / "k.pop")));
  EXPECT_THAT(objects("popcache pack k.pop -o k.pop --no-atomic", 2), HasSubstr("of the inputs"));
  EXPECT_THAT(objects("popcache pack x typo -o k.pop"), HasSubstr("typo"));
}

TEST_F(Popcache, PackIsNotNamedForAnotherFormat) {
  const Outcome refused = run("popcache pack -o k.safetensors 2>&1");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.out, HasSubstr("named for another format"));
}

TEST_F(Popcache, WhyNamesTheFieldsThatDiffered) {
  compile("-O1", "x");
  compile("-O2");
  EXPECT_THAT(says("popcache why"), AllOf(HasSubstr("no entry"), Not(HasSubstr("nearest"))));
  EXPECT_THAT(says("popcache why --path x"),
              AllOf(HasSubstr("options: wanted \"-O2\", found \"-O1\""), Not(HasSubstr("source"))));
  compile("-O3");
  const Attribute::List misses = items("popcache why -n 1", "misses");
  ASSERT_EQ(misses.size(), 1);
  EXPECT_EQ(misses[0].as<Attributes>().at("differences"),
            fromJson(R"([{"field": "options", "wanted": "\"-O3\"", "found": "\"-O2\""}])"));
}

TEST_F(Popcache, RunPassesOnItsSettingsAndTheCommandsWords) {
  const std::string here = says("pwd -P | tr -d '\\n'");
  EXPECT_EQ(says("popcache run --dir c --path a --path b --read-only --max-size 1G -- printenv "
                 "POPPACK_CACHE_{DIR,PATH,READ_ONLY,MAX_SIZE}"),
            here + "/c\n" + here + "/a:" + here + "/b\n1\n1G\n");
  EXPECT_EQ(says("popcache run -- printf '<%s>' --help -- '' 'a b'"), "<--help><--><><a b>");
  EXPECT_THAT(objects("popcache run --path a:b -- true", 2), HasSubstr("colon"));
  EXPECT_THAT(objects("popcache run", 2), HasSubstr("name a command"));
}

TEST_F(Popcache, RunEndsAsItsCommandDoes) {
  for (const std::string start : {"popcache run -- ", "popcache run --require-hits -- "}) {
    EXPECT_EQ(objects(start + "sh -c 'exit 7'", 7), "");
    EXPECT_THAT(objects(start + "./missing", 127), HasSubstr("cannot run \"./missing\""));
  }
  objects("popcache run --require-hits -- sh -c 'kill $PPID; exec sleep 60'", 143);
}

TEST_F(Popcache, RequireHitsFailsACommandThatNeverUsedTheCache) {
  EXPECT_THAT(objects("mkdir tmp; TMPDIR=tmp popcache run --require-hits -- true"),
              HasSubstr("never used the cache"));
  EXPECT_TRUE(fs::is_empty(dir / "tmp"));
}

}  // namespace
}  // namespace poppack::test
