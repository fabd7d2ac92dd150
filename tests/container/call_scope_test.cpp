
#include <deque>
#include <fstream>
#include <mutex>
#include <set>
#include <stop_token>
#include <thread>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

class CallScopes : public testing::Test {
 protected:
  // Each of the calls that move payloads.
  std::map<std::string, std::function<void()>> calls() const {
    return {
        {"load", [this] { reader.load(reader.sections()); }},
        {"view", [this] { reader.view(reader.sections()); }},
        {"readThrough",
         [this] {
           Buffer staging(4 * kMiB);
           readThrough(reader.sections(), staging, [](std::span<const StagedRange>) {});
         }},
        {"verify", [this] { verify(dir / "a.pop", {.threads = 3}); }},
        {"verify a Source", [this] { verify(memory(file), {.threads = 3}); }},
        {"repack", [this] { repack(reader, dir / "b.pop", {.writer = {.threads = 3}}); }},
        {"StreamReader",
         [this] {
           StreamReader forward(memory(file), {.threads = 1});
           forward.next();
           forward.stream().ignore(INT32_MAX);
         }},
        {"add", [this] { write(Compression::None); }},
        {"add compressed", [this] { write(Compression::Zstd); }},
    };
  }

  void write(Compression compression) const {
    Writer out(dir / "b.pop", {.compression = compression, .threads = 3});
    out.addOpaque({}, payload);
    out.close();
  }

  static fs::path written(const fs::path& path, const std::string& bytes) {
    writeFile(path, bytes);
    return path;
  }

  const TempDir dir;
  const std::string payload = prose(9 * kMiB + 5);
  const std::string file = fileOf([this](Writer& out) { out.addOpaque({.name = "a"}, payload); });
  const Reader reader{written(dir / "a.pop", file), {.threads = 3}};
};

TEST_F(CallScopes, ReportProgressUpToTheTotal) {
  for (const auto& [name, call] : calls()) {
    std::vector<std::uint64_t> dones;
    const CallScope scope({.onProgress = [&, caller = std::this_thread::get_id()](
                                             std::uint64_t done, std::uint64_t total) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      EXPECT_EQ(total, payload.size());
      dones.push_back(done);
    }});
    call();
    ASSERT_FALSE(dones.empty()) << name;
    EXPECT_TRUE(std::ranges::is_sorted(dones)) << name;
    EXPECT_EQ(dones.back(), payload.size()) << name;
  }
}

TEST_F(CallScopes, StopEachCallAtEachPointAndCommitNothing) {
  for (const auto& [name, call] : calls()) {
    SCOPED_TRACE(name);
    int stops = 0;
    for (bool wasAsked = true; wasAsked; ++stops) {
      std::atomic<int> left = stops;
      fs::remove(dir / "b.pop");
      const CallScope scope({.stop = [&] { return left-- <= 0; }});
      try {
        call();
        wasAsked = false;
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::Cancelled) << error.what();
        ASSERT_THAT(dir.list(), ElementsAre("a.pop"));
      }
    }
    EXPECT_GT(stops, 3);
  }
}

TEST_F(CallScopes, ACancelledCheckGivesNoVerdict) {
  class Waiting final : public Source {
   public:
    std::string name() const override { return "waiting"; }
    std::uint64_t size() const override { return kMiB; }
    void read(std::span<const ReadRequest> /*requests*/) const override { section.load(); }
    Section section =
        Reader(memory(fileOf([](Writer& out) { out.addOpaque({}, "x"sv); }))).opaque("");
  };
  const auto source = std::make_shared<Waiting>();
  const auto stoppedInTheRead = [](const auto& check) {
    const CallScope scope({.stop = [polls = 0]() mutable { return ++polls > 1; }});
    check();
  };
  EXPECT_ERROR(stoppedInTheRead([&] { return probe(source); }), Cancelled, "cancelled");
  EXPECT_ERROR(stoppedInTheRead([&] { return Reader::checkFileForValidExecutable(source); }),
               Cancelled, "cancelled");
  const CallScope scope({.stop = [] { return true; }});
  EXPECT_ERROR((void)probe(dir / "a.pop"), Cancelled, "cancelled");
  EXPECT_ERROR((void)scanDirectory(dir.path()), Cancelled, "cancelled");
}

TEST_F(CallScopes, StopASaveWhenOneThreadAnswersLate) {
  const std::string large(48 * kMiB, 'x');
  const std::thread::id caller = std::this_thread::get_id();
  for (int answers = 0; answers < 4; ++answers) {
    Writer out(dir / "b.pop", {.threads = 4});
    int left = answers;
    const CallScope scope({.stop = [&] {
      if (std::this_thread::get_id() != caller || left-- > 0) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      return true;
    }});
    try {
      out.addOpaque({.name = "x"}, large);
      EXPECT_GE(left, 0);  // The other threads did the work.
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::Cancelled);
    }
  }
}

TEST_F(CallScopes, NestAndEndWithTheirBlock) {
  const std::stop_source source;
  {
    const CallScope outer({.stop = source.get_token()});
    const CallScope inner({.stop = [] { return false; }});
    EXPECT_TRUE(sameBytes(reader.opaque("a").load(), payload));
    std::stop_source(source).request_stop();
    EXPECT_ERROR(reader.opaque("a").load(), Cancelled, "cancelled");
    std::thread([&] { EXPECT_TRUE(sameBytes(reader.opaque("a").load(), payload)); }).join();
  }
  EXPECT_TRUE(sameBytes(reader.opaque("a").load(), payload));
  const CallScope throwing({.stop = []() -> bool { throw std::range_error("mine"); }});
  EXPECT_THROW(reader.opaque("a").load(), std::range_error);
}

// Each of these would otherwise wait for longer than the test may take.
TEST_F(CallScopes, StopAWaitForALockOrAPipe) {
  Writer holder = Writer::append(dir / "a.pop");
  const fs::path pipe = makePipe(dir / "pipe");
  std::fstream silent;  // On Windows, the pipe has a writer already.
  if (!kOnWindows) silent.open(pipe, std::ios::in | std::ios::out);
  const auto stopping = [](const std::function<void()>& wait) {
    const CallScope scope({.stop = [polls = 0]() mutable { return ++polls > 3; }});
    wait();
  };
  EXPECT_ERROR(
      stopping([&] { Writer::append(dir / "a.pop", {.lockTimeout = std::chrono::hours(1)}); }),
      Cancelled, "a.pop");
  EXPECT_ERROR(stopping([&] { verify(pipe); }), Cancelled, "pipe");
}

TEST_F(CallScopes, UseTheExecutorsThreadsAndStartNone) {
  class ThreadsSeen final : public Source {
   public:
    explicit ThreadsSeen(std::shared_ptr<Source> inner) : inner_(std::move(inner)) {}
    std::string name() const override { return "seen"; }
    std::uint64_t size() const override { return inner_->size(); }
    void read(std::span<const ReadRequest> requests) const override {
      inner_->read(requests);
      // Once armed, a read waits for one on another thread.
      if (isArmed && std::this_thread::get_id() != caller_) wasHelped = true;
      while (isArmed && !wasHelped) std::this_thread::yield();
    }
    std::atomic<bool> isArmed = false;
    mutable std::atomic<bool> wasHelped = false;

   private:
    std::shared_ptr<Source> inner_;
    std::thread::id caller_ = std::this_thread::get_id();
  };
  const auto source = std::make_shared<ThreadsSeen>(memory(file));
  const Section section = Reader(source, {.threads = 3}).opaque("a");
  source->isArmed = true;
  std::vector<std::thread> pool;
  const CallScope scope(
      {.executor = [&](std::function<void()> task) { pool.emplace_back(std::move(task)); }});
  EXPECT_TRUE(sameBytes(section.load(), payload));
  EXPECT_EQ(pool.size(), 2);
  for (std::thread& thread : pool) thread.join();
}

TEST_F(CallScopes, CopeWithAnExecutorThatIsFullInlineOrRefusing) {
  using Task = std::function<void()>;
  std::vector<Task> late;
  const std::vector<std::function<void(Task)>> executors{
      [&](Task task) { late.push_back(std::move(task)); }, [](const Task& task) { task(); },
      [](const Task&) { throw std::runtime_error("shut down"); }};
  const std::ptrdiff_t threads = threadCount();
  for (const auto& executor : executors) {
    const auto countThreads = [&](std::uint64_t, std::uint64_t) {
      EXPECT_EQ(threadCount(), threads);
    };
    const CallScope scope({.onProgress = countThreads, .executor = executor});
    for (const auto& [name, call] : calls()) call();
    EXPECT_TRUE(sameBytes(Reader(dir / "b.pop").sections()[0].load(), payload));
  }
  EXPECT_GE(late.size(), calls().size());
  std::thread([&] { std::ranges::for_each(late, &Task::operator()); }).join();
}

TEST_F(CallScopes, GiveResultsInTheCallersMemory) {
  std::deque<std::string> blocks;
  const CallScope scope({.allocator = [&](std::size_t size) {
    return Buffer(blocks.emplace_back(size + 1, '\0'), nullptr);
  }});
  StreamReader forward(memory(file));
  forward.next();
  reader.opaque("a").load();
  forward.load();
  EXPECT_EQ(reader.load(reader.sections())[0].size(), payload.size());
  for (const auto& [name, call] : calls()) {
    if (name != "load") call();
  }
  ASSERT_EQ(blocks.size(), 3);
  // The buffers have gone, and the memory is still as they left it.
  for (const std::string& block : blocks) EXPECT_TRUE(sameBytes(block, payload + '\0'));
  const CallScope stingy({.allocator = [](std::size_t size) { return Buffer(size - 1); }});
  EXPECT_ERROR(reader.opaque("a").load(), OutOfMemory, "allocator");
}

}  // namespace
}  // namespace poppack::test
