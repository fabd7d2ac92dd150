#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <latch>
#include <thread>

#include "cache/fixture.hpp"

namespace {
std::atomic<bool> lockingIsUnsupported = false;
// Called each time that this thread finds a key's lock taken, as the sweep after a compile does
// too.
thread_local std::function<void()> onWait;
}  // namespace

// Takes the place of the C library's, to show waits, and to act as a file system without locks.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int flock(int descriptor, int operation) noexcept {
  if (lockingIsUnsupported) return errno = ENOLCK, -1;
  if (::syscall(SYS_flock, descriptor, operation) == 0) return 0;
  const int cause = errno;
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  if (onWait && std::filesystem::read_symlink(link).extension() == ".lock") onWait();
  return errno = cause, -1;
}

namespace poppack::test {
namespace {

class CacheLocking : public CacheTest {
 protected:
  ~CacheLocking() override {
    lockingIsUnsupported = false;
    onWait = nullptr;
  }

  static void inThreads(int count, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
  }

  /// Runs `work` on another thread while this one compiles "a" as "slow".
  void duringACompile(const std::function<void()>& work) {
    EXPECT_EQ(binaryOf(open().getOrCompile(named("a"),
                                           [&] {
                                             std::thread(work).join();
                                             return "slow"sv;
                                           })),
              "slow");
  }
};

TEST_F(CacheLocking, ThreadsWaitForOneCompile) {
  constexpr int kThreads = 8;
  std::latch othersWaiting(kThreads - 1);
  const Cache cache = open();
  inThreads(kThreads, [&](int) {
    onWait = [&, counted = false]() mutable {
      if (!std::exchange(counted, true)) othersWaiting.count_down();
    };
    EXPECT_EQ(binaryOf(cache.getOrCompile(named("a"),
                                          [&] {
                                            ++compiles;
                                            onWait = nullptr;
                                            othersWaiting.wait();
                                            return "code"sv;
                                          })),
              "code");
  });
  EXPECT_EQ(compiles, 1);
  EXPECT_THAT(filesUnder(root, ".lock"), IsEmpty());
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheLocking, EightProcessesCompileEachKeyOnce) {
  const std::string names = "abcdefghijklmnop";
  std::array<pid_t, 8> children{};
  for (pid_t& child : children) {
    child = ::fork();
    ASSERT_GE(child, 0);
    if (child != 0) continue;
    const Cache cache = open();
    const bool right = std::ranges::all_of(names, [&](char letter) {
      const std::string name(1, letter);
      return name == binaryOf(cache.getOrCompile(named(name), [&] {
               std::ofstream(dir / "compiled", std::ios::app) << name;
               std::this_thread::sleep_for(5ms);
               return std::string_view(name);
             }));
    });
    ::_exit(right && warnings().empty() ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(readFile(dir / "compiled"), names);
}

TEST_F(CacheLocking, OtherKeysAndUpkeepDoNotWaitNorTakeTheLockAway) {
  duringACompile([&] {
    const Cache cache = open();
    int tries = 0;
    onWait = [&] { ++tries; };
    // A sweep tries each lock once. Only a wait goes on trying.
    const CallScope scope({.stop = [&] { return tries > 20; }});
    EXPECT_EQ(build(cache, "b"), "code of b");
    EXPECT_EQ(binaryOf(cache.get(named("a"))), "(miss)");
    prune(cache);
    clear(cache);
    EXPECT_ERROR(build(cache, "a"), Cancelled, "cancelled");
  });
  EXPECT_THAT(namesKept(), ElementsAre("a"));
}

TEST_F(CacheLocking, TheWaitIsBounded) {
  duringACompile([&] { EXPECT_EQ(build(open({.lockTimeout = 20ms}), "a"), "code of a"); });
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("gave up waiting")));
}

TEST_F(CacheLocking, AWaiterCompilesWhenTheOwnerFails) {
  std::atomic<bool> waiting = false;
  const Cache cache = open({.lockTimeout = std::chrono::milliseconds::max()});
  std::thread waiter;
  const auto failing = [&]() -> std::string {
    waiter = std::thread([&] {
      onWait = [&] { waiting = true; };
      EXPECT_EQ(build(cache, "a"), "code of a");
    });
    while (!waiting) std::this_thread::yield();
    throw std::domain_error("syntax error");
  };
  EXPECT_THROW(cache.getOrCompile(named("a"), failing), std::domain_error);
  waiter.join();
  EXPECT_THAT(namesKept(), ElementsAre("a"));
}

TEST_F(CacheLocking, ACompileThatAsksForItsOwnKeyDoesNotWaitForItself) {
  const cache::Entry entry = open().getOrCompile(named("a"), [&] {
    std::string inner = build(open({.lockTimeout = 30s}), "a");
    EXPECT_TRUE(fs::exists(pathOf("a", ".lock")));
    return inner;
  });
  EXPECT_EQ(binaryOf(entry), "code of a");
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheLocking, ALockDiesWithItsOwner) {
  const int status = inChildProcess(
      [&] { open().getOrCompile(named("a"), [](Writer&) { ::kill(::getpid(), SIGKILL); }); });
  ASSERT_TRUE(WIFSIGNALED(status));
  ASSERT_TRUE(fs::exists(pathOf("a", ".lock")));
  onWait = [&] { EXPECT_EQ(compiles, 1) << "it waited"; };
  EXPECT_EQ(build(open(), "a"), "code of a");
  EXPECT_THAT(filesUnder(root, ".lock"), IsEmpty());
}

TEST_F(CacheLocking, ALockDiesWithItsOwnerThoughAForkedChildLivesOn) {
  std::array<int, 2> lifeline{};
  ASSERT_EQ(::pipe(lifeline.data()), 0);
  inChildProcess([&] {
    ::close(lifeline[1]);
    open().getOrCompile(named("a"), [&](Writer&) {
      if (char byte = 0; ::fork() == 0) ::_exit(static_cast<int>(::read(lifeline[0], &byte, 1)));
      ::kill(::getpid(), SIGKILL);
    });
  });
  bool waited = false;
  onWait = [&] { waited = waited || compiles == 0; };
  EXPECT_EQ(build(open({.lockTimeout = 60s}), "a"), "code of a");
  EXPECT_TRUE(waited);
  EXPECT_THAT(warnings(), IsEmpty());
  for (const int end : lifeline) ::close(end);
}

TEST_F(CacheLocking, WithoutLocksEveryResultIsRightAndNoLockFileStays) {
  lockingIsUnsupported = true;
  duringACompile([&] { EXPECT_EQ(build(open({.lockTimeout = 30s}), "a"), "code of a"); });
  const Cache cache = open();
  inThreads(4, [&](int) {
    for (const std::string name : {"b", "c", "d"}) EXPECT_EQ(build(cache, name), "code of " + name);
  });
  EXPECT_THAT(namesKept(), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(filesUnder(root, ".lock"), IsEmpty());
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheLocking, AReaderSeesAReplacementWholeOrNotAtAll) {
  const std::array codes{noise(100'000, 1), noise(200'000, 2)};
  const Cache cache = open();
  cache.put(named("a"), codes[0]);
  inThreads(4, [&](int thread) {
    for (std::size_t i = 0; i < 40; ++i) {
      if (thread < 2) {
        EXPECT_TRUE(cache.replace(named("a"), codes[i % 2]));
      }
      EXPECT_EQ(std::ranges::count(codes, binaryOf(cache.get(named("a")))), 1);
    }
  });
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(CacheLocking, ClearingAndEvictingBesideCompilesGivesNoWrongResult) {
  const Cache cache = open({.maxEntries = 3});
  inThreads(4, [&](int thread) {
    for (int i = 0; i < 60; ++i) {
      const std::string name = std::to_string(i % 7);
      if (std::error_code ignored; thread == 0) fs::remove_all(directory, ignored);
      if (thread == 1) {
        EXPECT_NO_THROW(clear(cache));
      }
      EXPECT_EQ(build(cache, name), "code of " + name);
    }
  });
  EXPECT_LE(warnings().size(), 1) << testing::PrintToString(warnings());
}

}  // namespace
}  // namespace poppack::test
