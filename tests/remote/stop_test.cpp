#include <thread>

#include "remote/served.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

// Each wait here would last an hour.
class RemoteStop : public RemoteTest {
 protected:
  // The answer comes only on the calling thread, as Python's does.
  static void stoppingSoon(const std::function<void()>& wait) {
    const CallScope scope({.stop = [caller = std::this_thread::get_id(),
                                    due = std::chrono::steady_clock::now() + 300ms] {
      return std::this_thread::get_id() == caller && std::chrono::steady_clock::now() > due;
    }});
    wait();
  }

  const DeadPort silent{/*listens=*/true};
};

TEST_F(RemoteStop, EndsEveryThreadOfALoadFromAServerThatFallsSilent) {
  publish(fileOf([](Writer& out) { out.addOpaque({.name = "a"}, noise(40 * kMiB)); }));
  const Reader reader(remote::open(faultyUrl("silence/3-99"), {.timeout = 1h}));
  EXPECT_ERROR(stoppingSoon([&] { reader.opaque("a").load(); }), Cancelled, "cancelled");
  EXPECT_ERROR(stoppingSoon([&] { repack(reader, dir / "copy.pop"); }), Cancelled, "cancelled");
  const auto sink = remote::create("https://" + silent.address + "/a.pop", {.timeout = 1h});
  EXPECT_ERROR(stoppingSoon([&] { Writer(sink).close(); }), Cancelled, "cancelled");
}

TEST_F(RemoteStop, IsNeitherAMissNorAFailureOfTheCachesServer) {
  for (const char* scheme : {"http://", "redis://", "rediss://"}) {
    const Cache cache = open({.remote = scheme + silent.address, .remoteTimeout = 1h});
    EXPECT_ERROR(stoppingSoon([&] { build(cache, "a"); }), Cancelled, "cancelled") << scheme;
    EXPECT_EQ(stats(cache).misses, 0);
    for (const auto& tier : stats(cache).tiers) EXPECT_EQ(tier.errors, 0);
  }
  EXPECT_EQ(compiles, 0);
  EXPECT_THAT(warnings(), IsEmpty());
}

class RemoteDelta : public RemoteTest {};

TEST_F(RemoteDelta, ReadsItsBaseFromAServer) {
  publish(versionFile(0));
  const std::string delta = deltaOf(memory(versionFile(1)), {remote::open(url())});
  std::ostringstream whole;
  repack(Reader(memory(delta), {.bases = {remote::open(url())}}), whole);
  EXPECT_EQ(whole.str(), versionFile(1));
}

}  // namespace
}  // namespace poppack::test
