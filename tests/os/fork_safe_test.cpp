#include "os/process/fork_safe.hpp"

#ifndef _WIN32
#include <unistd.h>
#endif

#include <future>
#include <thread>

#include "support/support.hpp"

namespace poppack::test {
namespace {

TEST(Lazy, IsMadeOnceForAllThreadsAndAgainAfterAFailure) {
  const os::Lazy<int> lazy;
  EXPECT_THROW(lazy.get([]() -> int { throw std::logic_error("not yet"); }), std::logic_error);
  std::atomic<int> calls = 0;
  const auto make = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return ++calls;
  };
  auto other = std::async(std::launch::async, [&] { return lazy.get(make); });
  EXPECT_EQ(lazy.get(make), 1);
  EXPECT_EQ(other.get(), 1);
}

#ifndef _WIN32
TEST(Lazy, ChildMakesWhatItsParentWasMakingAtTheFork) {
  const os::Lazy<int> lazy;
  std::promise<void> started;
  std::promise<void> forked;
  auto other = std::async(std::launch::async, [&] {
    return lazy.get([&] {
      started.set_value();
      forked.get_future().wait();
      return 1;
    });
  });
  started.get_future().wait();
  EXPECT_EQ(0, inChildProcess([&] {
              ::alarm(60);
              EXPECT_EQ(lazy.get([] { return 2; }), 2);
            }));
  forked.set_value();
  EXPECT_EQ(other.get(), 1);
}
#endif

TEST(Lazy, StopEndsTheWaitForAnotherThread) {
  const os::Lazy<int> lazy;
  const auto waitUntilStopped = [&] {
    const CallScope scope({.stop = [] { return true; }});
    EXPECT_ERROR(lazy.get([] { return 2; }), Cancelled, "cancelled");
  };
  EXPECT_EQ(lazy.get([&] { return std::thread(waitUntilStopped).join(), 1; }), 1);
}

}  // namespace
}  // namespace poppack::test
