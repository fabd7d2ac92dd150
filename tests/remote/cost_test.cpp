// Requests and bytes where a file has very many parts, and forks in the middle of a request.

#include <unistd.h>

#include <future>
#include <sstream>

#include "remote/served.hpp"
#include "support/kernels.hpp"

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

// Eight requests are in flight at once, so 24 take three round trips.
TEST_F(RemoteCost, AKernelWithItsParentsTakesThreeRoundsOfRequests) {
  const std::vector<std::string> kernels = kernelsOf(40, 3000);
  const auto farApart = [&](Writer& out) {
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      out.addExecutable({.name = kernelName(i)}, kernels[i]);
      out.addOpaque({.name = kernelName(i)}, noise(70'000), {.compression = Compression::None});
    }
  };
  publish(fileOf(farApart, {.compression = Compression::Cross}));
  const Reader reader(remote::open(url()));
  served();
  std::size_t most = 0;
  for (std::size_t i = 1; i < kernels.size(); i += 2) {
    EXPECT_TRUE(sameBytes(reader.executable(kernelName(i)).load(), kernels[i]));
    most = std::max(most, served().size());
  }
  EXPECT_GT(most, 8U);
  EXPECT_LE(most, 24U);
}

TEST_F(RemoteCost, AWholeCrossCompressedFileTakesFewRequests) {
  const std::string file = libraryOf(kernelsOf(400, 3000, 50));
  publish(file);
  const Reader reader(remote::open(url()));
  reader.load(reader.sections());
  EXPECT_LE(served().size(), 5U);
  std::ostringstream copy;
  repack(reader, copy);
  EXPECT_TRUE(sameBytes(copy.str(), file));
  EXPECT_LE(served().size(), 20U);
  verify(remote::open(url()));
  EXPECT_LE(served().size(), 24U);
}

TEST_F(RemoteCost, ALargeLoadTakesOneRequestForEachThread) {
  const std::string payload = noise(36 << 20);
  publish(fileOf([&](Writer& out) { out.addOpaque({.name = "large"}, payload); }));
  const Reader reader(remote::open(url()), {.threads = 4});
  served();
  EXPECT_TRUE(sameBytes(reader.opaque("large").load(), payload));
  EXPECT_EQ(served().size(), 4U);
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
