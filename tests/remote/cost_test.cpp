// Requests and bytes where a file has very many parts, and forks in the middle of a request.

#include <unistd.h>

#include <future>

#include "remote/served.hpp"

namespace poppack::test {
namespace {

using RemoteCost = RemoteTest;

constexpr std::chrono::system_clock::time_point kLongAgo;

TEST_F(RemoteCost, ManySmallSegmentsTakeFewRequests) {
  const std::string segment =
      fileOf([](Writer& out) { out.addExecutable({.name = "net", .hash = 7}, "code"sv); });
  std::string file;
  for (int i = 0; i < 2000; ++i) file += segment;
  publish(file);
  const auto expectFewRequests = [&] {
    const std::vector<Served> requests = served();
    std::uint64_t bytes = 0;
    for (const Served& request : requests) bytes += request.bytes;
    EXPECT_LE(requests.size(), 16U);
    EXPECT_LE(bytes, file.size() * 11 / 10);
  };
  EXPECT_EQ(Reader(remote::open(url())).segments().size(), 2000U);
  expectFewRequests();
  EXPECT_EQ(probe(remote::open(url())).hash, Hash(7));
  expectFewRequests();
}

TEST_F(RemoteCost, ChildOfAForkDuringEitherFirstRequestCanRead) {
  publish(fileOf([](Writer& out) { out.addOpaque({.name = "a"}, noise(kMiB)); }));
  for (const bool knowsItsSize : {false, true}) {
    std::atomic<bool> pausesOnce = false;
    std::promise<void> inRequest;
    std::promise<void> forked;
    // Its answer has always expired, so each request asks it.
    const auto pause = [&](bool /*refused*/) {
      if (!pausesOnce.exchange(false)) return remote::Credentials{.expires = kLongAgo};
      inRequest.set_value();
      forked.get_future().wait();
      return remote::Credentials();
    };
    const auto source = remote::open(url(), {.credentials = pause});
    if (knowsItsSize) source->size();
    pausesOnce = true;
    const auto load = [&] { return text(Reader(source, {.threads = 1}).opaque("a").load()); };
    auto other = std::async(std::launch::async, load);
    inRequest.get_future().wait();
    EXPECT_EQ(0, inChildProcess([&] {
                ::alarm(60);
                EXPECT_TRUE(sameBytes(load(), noise(kMiB)));
              }));
    forked.set_value();
    EXPECT_TRUE(sameBytes(other.get(), noise(kMiB)));
  }
}

}  // namespace
}  // namespace poppack::test
