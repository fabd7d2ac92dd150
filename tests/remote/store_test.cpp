#include <thread>

#include "poppack/sign.hpp"
#include "remote/served.hpp"

namespace poppack::test {
namespace {

class RemoteCache : public RemoteTest {
 protected:
  // With an empty directory of its own.
  Cache machine(const std::string& remote, CacheOptions options = {}) {
    options.version = name;
    options.directory = dir / std::to_string(++machines_);
    options.remote = remote;
    return open(options);
  }

  // The file's name in any directory is the entry's id.
  Hash idOfOnlyEntry() const {
    return Hash::fromHex(filesUnder(dir.path(), ".pop").at(0).substr(0, 32));
  }

  void expectOneWarningFrom(const std::string& remote, const std::string& cause) {
    const std::size_t before = warnings().size();
    const Cache cache = machine(remote, {.remoteTimeout = 1s});
    for (const char* key : {"a", "b", "c"})
      EXPECT_EQ(build(cache, key), std::string("code of ") + key);
    ASSERT_EQ(warnings().size(), before + 1) << remote;
    EXPECT_THAT(warnings().back(), AllOf(HasSubstr(cause), Not(HasSubstr("hush"))));
  }

 private:
  int machines_ = 0;
};

class AnyRemoteCache : public RemoteCache, public testing::WithParamInterface<const char*> {
 protected:
  const std::string shared = server(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Remote, AnyRemoteCache, testing::Values("REDIS_URL", "HTTP_URL"));

TEST_P(AnyRemoteCache, SharesACompileAndKeepsItLocally) {
  const std::string binary = noise(5 * kMiB);
  machine(shared).getOrCompile(named("a"), binary);
  setVariable("POPPACK_CACHE_REMOTE", (" " + shared + "\r\n").c_str());
  const Cache second = machine("");
  EXPECT_TRUE(sameBytes(build(second, "a"), binary));
  setVariable("POPPACK_CACHE_REMOTE", nullptr);
  EXPECT_TRUE(open({.version = name, .directory = second.options().directory}).get(named("a")));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_P(AnyRemoteCache, IsNotUsedWithoutKeysUnlessItIsTrusted) {
  setVariable("POPPACK_CACHE_TRUST_REMOTE", nullptr);
  build(machine(shared, {.trustRemote = true}), "a");
  const Cache wary = machine(shared);
  EXPECT_FALSE(wary.get(named("a")));
  build(wary, "b");
  EXPECT_ERROR(push(wary, std::vector{wary.options().directory}), Untrusted, "no keys");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("the remote is not used")));
  EXPECT_FALSE(machine(shared, {.trustRemote = true}).get(named("b")));
  setVariable("POPPACK_CACHE_TRUST_REMOTE", "maybe");
  EXPECT_FALSE(machine(shared).get(named("a")));
}

TEST_P(AnyRemoteCache, IsOnlyReadIfThatIsAsked) {
  build(machine(shared), "a");
  const Cache reader = machine(shared, {.remoteReadOnly = true});
  EXPECT_TRUE(reader.get(named("a")));
  build(reader, "b");
  setVariable("POPPACK_CACHE_REMOTE_READ_ONLY", "yes");
  build(machine(shared), "b");
  EXPECT_TRUE(reader.get(named("b")));
  EXPECT_FALSE(machine(shared).get(named("b")));
}

TEST_P(AnyRemoteCache, ServesManyThreads) {
  for (const Cache& cache : {machine(shared), machine(shared)}) {
    std::vector<std::jthread> threads;
    for (const char* key : {"a", "b", "c", "d"})
      threads.emplace_back([&, key] { build(cache, key); });
  }
  EXPECT_EQ(compiles, 4);
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_P(AnyRemoteCache, ReplacesADamagedEntry) {
  build(machine(shared), "a");
  const auto store = remote::openStore(shared);
  std::string file = text(store->get(idOfOnlyEntry()).value());
  file[file.find("code of a")] = 'm';
  store->put(idOfOnlyEntry(), file);
  EXPECT_EQ(build(machine(shared), "a"), "code of a");
  EXPECT_EQ(build(machine(shared), "a"), "code of a");
  EXPECT_EQ(compiles, 2);
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("fails its checksum")));
}

TEST_P(AnyRemoteCache, PassesOnOnlyWhatIsSigned) {
  sign::PrivateKey::generate(dir / "key");
  const CacheOptions trusting{.trustedKeys = sign::TrustedKeys{dir / "key.pub"}};
  machine(shared).put(named("a"), "evil"sv);
  EXPECT_EQ(build(machine(shared, trusting), "a"), "code of a");
  EXPECT_EQ(build(machine(shared, {.signingKey = dir / "key"}), "a"), "code of a");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("not signed"), HasSubstr("not signed")));

  machine(shared, trusting).replace(named("a"), "unsigned"sv);
  EXPECT_EQ(build(machine(shared, trusting), "a"), "code of a");
  EXPECT_EQ(build(machine(shared), "a"), "code of a");
  EXPECT_EQ(compiles, 2);
}

TEST_F(RemoteCache, GoesOnWithOneWarningWhateverIsWrongWithTheServer) {
  const DeadPort closed(false);
  const DeadPort silent(true);
  const std::string redis = server("REDIS_URL");
  expectOneWarningFrom("redis://:hush@" + closed.address, "Connection refused");
  expectOneWarningFrom("redis://:hush@" + silent.address, "timed out after 1 s");
  expectOneWarningFrom("http://" + closed.address + "?hush", closed.address);
  expectOneWarningFrom("http://" + silent.address, "timed out after 1 s");
  expectOneWarningFrom(faultyUrl("trickle/1-9"), "timed out after 1 s");
  expectOneWarningFrom(url("denied"), "access denied");
  expectOneWarningFrom(as(":hush2", redis), "WRONGPASS");
  expectOneWarningFrom(as("reader:hush", redis), "NOPERM");
  expectOneWarningFrom(redis + "/99", "out of range");
  expectOneWarningFrom(redis + "/cache", "expected redis://");
  expectOneWarningFrom("redis" + server("HTTP_URL").substr(4), "Protocol error");
  expectOneWarningFrom("rediss://:hush@" + closed.address, "over TLS");
  expectOneWarningFrom(":hush@" + closed.address, "to start with redis://");
}

TEST_F(RemoteCache, GivesUpOnAServerWhoseMissesAreEachJustInTime) {
  const Cache cache = machine(url("slow-misses"), {.remoteTimeout = 3s});
  for (int key = 0; key < 10; ++key) EXPECT_FALSE(cache.get(named(std::to_string(key))));
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("slow misses add up")));
  EXPECT_LE(served().size(), 5);
}

TEST_F(RemoteCache, GoesOnReadingAServerThatRefusesAnUpload) {
  const std::string redis = server("REDIS_URL");
  const std::string web = server("HTTP_URL");
  for (const auto& [writable, closed] :
       {std::pair(redis, as("reader:hush", redis)), {web, web + "/small"}}) {
    build(machine(writable), "a");
    const Cache cache = machine(closed);
    build(cache, "b");
    build(cache, "c");
    EXPECT_TRUE(cache.get(named("a")));
  }
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("NOPERM"), HasSubstr("too large")));
}

TEST_F(RemoteCache, KeepsRedisDatabasesApart) {
  const std::string redis = server("REDIS_URL");
  build(machine(redis + "/3"), "a");
  EXPECT_FALSE(machine(redis).get(named("a")));
  EXPECT_TRUE(machine("valkey" + as("hush", redis).substr(5) + "/3/").get(named("a")));
}

TEST_F(RemoteCache, ConnectsAgainAfterRedisHasClosedAnIdleConnection) {
  const Cache cache = machine(server("REDIS_URL"));
  build(cache, "a");
  const std::string kill = "redis-cli -u " + as("default:hush", server("REDIS_URL")) +
                           " client kill type normal >/dev/null 2>&1";
  ASSERT_EQ(std::system(kill.c_str()), 0);
  build(cache, "b");
  EXPECT_TRUE(machine(server("REDIS_URL")).get(named("b")));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(RemoteCache, ReadsACacheDirectoryThatAWebServerShows) {
  build(open({.version = name, .directory = fs::path(server("HTTP_ROOT")) / name}), "a");
  EXPECT_TRUE(machine(url() + "/?token=1").get(named("a")));
  EXPECT_THAT(served().at(0).uri, testing::EndsWith(".pop?token=1"));
}

}  // namespace
}  // namespace poppack::test
