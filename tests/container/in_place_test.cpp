// Rewriting a file onto itself while others append to it.

#include <future>

#include "support/support.hpp"

namespace poppack::test {
namespace {

using namespace std::chrono_literals;
using Rewrite = std::function<void(const fs::path&, const WriterOptions&)>;

const std::map<std::string, Rewrite> kRewrites{
    {"repack", [](auto& path, auto& how) { repack(Reader(path), path, {.writer = how}); }},
    {"direct", [](auto& path,
                  auto& how) { repack(Reader(path, {.directIo = true}), path, {.writer = how}); }},
    {"merge",
     [](auto& path, auto& how) {
       merge(Reader({memory(fileOf([](Writer&) {})), path}), Sink::toFile(path), {.writer = how});
     }},
    {"recover", [](auto& path, auto& how) { recover(path, path, how); }}};

class InPlace : public testing::Test {
 protected:
  InPlace() { writeFile(path, before); }

  void appendLate(std::chrono::milliseconds lockTimeout = 10min) const {
    Writer writer = Writer::append(path, {.lockTimeout = lockTimeout});
    writer.addOpaque({.name = "late"}, "x"sv);
    writer.close();
  }

  std::vector<std::string> names() const { return namesOf(Reader(path).sections()); }

  TempDir dir;
  const fs::path path = dir / "a.pop";
  const std::string before = fileOf([](Writer& out) { out.addOpaque({.name = "old"}, "1"sv); });
};

TEST_F(InPlace, AppendWaitsAndGoesToTheNewFile) {
  for (const auto& [name, rewrite] : kRewrites) {
    SCOPED_TRACE(name);
    writeFile(path, before);
    std::future<void> append;
    const auto meanwhile = [&](std::uint64_t) {
      if (append.valid()) return;
      EXPECT_ERROR(appendLate(0ms), Io, "a rewrite holds");
      append = std::async(std::launch::async, [this] { appendLate(); });
      EXPECT_EQ(append.wait_for(20ms), std::future_status::timeout);
    };
    withProgress(meanwhile, std::bind_front(rewrite, path, WriterOptions()));
    append.get();
    EXPECT_THAT(names(), ElementsAre("old", "late"));
  }
}

TEST_F(InPlace, AppendSinceTheFileWasOpenedIsNotLost) {
  const Reader reader(path);
  appendLate();
  makeLink(path, dir / "link");
  EXPECT_ERROR(repack(reader, path), Conflict, "a.pop", "appended to");
  EXPECT_ERROR(merge(reader, dir / "link"), Conflict, "link", "appended to");
  EXPECT_THAT(names(), ElementsAre("old", "late"));
  repack(reader, dir / "elsewhere.pop");
  EXPECT_THAT(dir.list(), ElementsAre("a.pop", "elsewhere.pop", "link"));
}

#ifndef _WIN32
TEST_F(InPlace, SaveSinceTheFileWasOpenedIsNotLost) {
  const Reader reader(Input(path).named("stale"));
  Writer newer(path);
  newer.addOpaque({.name = "new"}, "2"sv);
  newer.close();
  EXPECT_ERROR(repack(reader, path), Conflict, "a.pop", "replaced after it was opened");
  EXPECT_THAT(names(), ElementsAre("new"));
}
#endif

TEST_F(InPlace, AppendThatTakesNoLockIsNotLostEither) {
  const auto grow = [&](std::uint64_t) { writeFile(path, before + before); };
  EXPECT_ERROR(withProgress(grow, [&] { repack(Reader(path), path); }), Conflict, "appended to");
  EXPECT_EQ(readFile(path), before + before);
}

TEST_F(InPlace, RewriteWaitsForAnAppendAndSaysWhyIfItGivesUp) {
  Writer writer = Writer::append(path);
  writer.addOpaque({.name = "late"}, "x"sv);
  for (const auto& each : kRewrites) {
    EXPECT_ERROR(each.second(path, {.lockTimeout = 1ms}), Io, "a.pop", "an append");
  }
  writer.close();
  EXPECT_THAT(names(), ElementsAre("old", "late"));
}

TEST_F(InPlace, IsRefusedUnlessItIsAtomic) {
  EXPECT_ERROR(repack(Reader(path), path, {.writer = {.atomic = false}}), InvalidState, "reading");
  EXPECT_ERROR(recover(path, path, {.atomic = false}), InvalidState, "reading");
  EXPECT_EQ(readFile(path), before);
}

}  // namespace
}  // namespace poppack::test
