#include "cache/fixture.hpp"
#include "poppack/sign.hpp"

namespace poppack::test {
namespace {

class SignedCache : public CacheTest {
 protected:
  SignedCache() { sign::PrivateKey::generate(dir / "other"); }

  Cache openTrusting(const fs::path& tier) {
    return open({.directory = dir / ("user" + std::to_string(++users_)),
                 .searchPath = {tier},
                 .trustedKeys = sign::TrustedKeys{dir / "key.pub"}});
  }

  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");

 private:
  int users_ = 0;
};

TEST_F(SignedCache, TakesOnlySignedEntriesFromTheSearchPath) {
  build(open({.directory = dir / "signed", .signingKey = dir / "key"}), "a");
  build(open({.directory = dir / "foreign", .signingKey = dir / "other"}), "a");
  const auto hit = openTrusting(dir / "signed").get(named("a"));
  EXPECT_EQ(binaryOf(hit), "code of a");
  EXPECT_THAT(namesOf(hit->reader().sections()), ElementsAre("poppack.cache.key", "main"));
  EXPECT_EQ(binaryOf(open({.directory = dir / "signed"}).get(named("a"))), "code of a");
  EXPECT_THAT(warnings(), IsEmpty());

  EXPECT_EQ(build(openTrusting(record("plain", {"a"})), "a"), "code of a");
  EXPECT_FALSE(openTrusting(dir / "foreign").get(named("a")));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("not signed"), HasSubstr("no trusted key")));
}

TEST_F(SignedCache, TakesAPackThatIsSignedWholeOrEntryByEntry) {
  const fs::path pack = recordPack("plain", {"a"});
  EXPECT_FALSE(openTrusting(pack).get(named("a")));
  key.sign(pack);
  EXPECT_EQ(binaryOf(openTrusting(pack).get(named("a"))), "plain a");
  writeFile(pack, readFile(pack) + readFile(recordPack("added", {"b"})));
  EXPECT_FALSE(openTrusting(pack).get(named("b")));

  build(open({.directory = dir / "signed", .signingKey = dir / "key"}), "a");
  cache::writePack(std::vector{dir / "signed"}, dir / "each.pop");
  EXPECT_EQ(binaryOf(openTrusting(dir / "each.pop").get(named("a"))), "code of a");
}

TEST_F(SignedCache, RefusesTheSignedEntryOfAnotherKeyOfTheCache) {
  const Cache signer = open({.signingKey = dir / "key"});
  build(signer, "a");
  build(signer, "b");
  fs::copy_file(pathOf("a"), pathOf("b"), fs::copy_options::overwrite_existing);
  EXPECT_FALSE(openTrusting(directory).get(named("b")));
}

TEST_F(SignedCache, HoldsItsOwnDirectoryToItsKeysAsFarAsItCan) {
  const sign::TrustedKeys trusted{dir / "key.pub"};
  build(open(), "plain");
  build(open({.signingKey = dir / "other"}), "retired");
  EXPECT_TRUE(open({.trustedKeys = trusted}).get(named("plain")));
  EXPECT_FALSE(open({.trustedKeys = trusted}).get(named("retired")));
  EXPECT_FALSE(open({.signingKey = dir / "key"}).get(named("plain")));
  build(open({.signingKey = dir / "key"}), "plain");
  EXPECT_TRUE(open({.signingKey = dir / "key"}).get(named("plain")));
}

TEST_F(SignedCache, TrustsNothingWhenAKeyCannotBeRead) {
  const fs::path plain = record("plain", {"a"});
  EXPECT_FALSE(open({.searchPath = {plain}, .signingKey = dir / "missing"}).get(named("a")));
  EXPECT_THAT(warnings().front(), AllOf(HasSubstr("signing key"), HasSubstr("missing")));
  for (const std::string& list : {(dir / "missing").string(), std::string(":")}) {
    setVariable("POPPACK_CACHE_TRUSTED_KEYS", list.c_str());
    EXPECT_FALSE(open({.searchPath = {plain}}).get(named("a")));
  }
  EXPECT_EQ(build(open(), "a"), "code of a");
}

TEST_F(SignedCache, ReadsItsKeysFromTheEnvironment) {
  fs::copy_file(dir / "key.pub", dir / "home/key.pub");
  setVariable("POPPACK_CACHE_SIGNING_KEY", (dir / "key").c_str());
  build(open({.directory = dir / "signed"}), "a");
  setVariable("POPPACK_CACHE_SIGNING_KEY", nullptr);
  const fs::path plain = record("plain", {"b"});
  setVariable("POPPACK_CACHE_TRUSTED_KEYS",
              ((dir / "other.pub").string() + ":~/key.pub\r\n").c_str());
  const Cache cache = open({.searchPath = {dir / "signed", plain}});
  EXPECT_EQ(binaryOf(cache.get(named("a"))), "code of a");
  EXPECT_FALSE(cache.get(named("b")));
}

}  // namespace
}  // namespace poppack::test
