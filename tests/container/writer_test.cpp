#ifndef _WIN32
#include <fcntl.h>
#endif

#include <fstream>
#include <sstream>
#include <thread>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

class Writing : public testing::Test {
 protected:
  Reader finish() {
    writer.close();
    verify(path);
    return Reader(path);
  }

  TempDir dir;
  fs::path path = dir / "a.pop";
  Writer writer{path};
};

// Fails its Nth call, and insists on being called from one thread.
class FlakySink final : public Sink {
 public:
  explicit FlakySink(int failingCall) : callsLeft_(failingCall) {}

  std::string name() const override { return "flaky"; }
  void write(Bytes /*bytes*/) override { call(); }
  void commit() override {
    call();
    committed = true;
  }

  bool committed = false;

 private:
  void call() {
    EXPECT_EQ(std::this_thread::get_id(), thread_);
    EXPECT_GE(callsLeft_, 0) << "called again after it failed";
    if (callsLeft_-- == 0) throw Error(ErrorCode::Io, "it broke");
  }

  int callsLeft_;
  std::thread::id thread_ = std::this_thread::get_id();
};

TEST_F(Writing, ClosedSectionKeepsItsBytesAndThrowsWhenUsed) {
  SectionWriter first = writer.beginOpaque({.name = "first"});
  std::ostream& stream = first.stream();
  stream << "buffered";
  first.close();
  writer.addOpaque({.name = "second"}, "2"sv);
  EXPECT_ERROR(first.write("late"sv), InvalidState, "a.pop", "opaque \"first\"", "has ended");
  EXPECT_ERROR(stream << 'x', InvalidState, "has ended");
  EXPECT_ERROR(first.stream(), InvalidState, "has ended");
  EXPECT_EQ(text(finish().opaque("first").load()), "buffered");
}

TEST_F(Writing, WriteAndStreamMixInOrder) {
  SectionWriter section = writer.beginExecutable({.name = "net"});
  section.stream() << 12 << ' ';
  section.write("raw"sv);
  section.stream() << '!';
  EXPECT_EQ(section.stream().tellp(), 7);
  EXPECT_EQ(section.close(), section.close());
  EXPECT_ERROR(section.write("late"sv), InvalidState, "has ended");
  EXPECT_EQ(text(finish().executable().load()), "12 raw!");
}

TEST_F(Writing, SerialiserThatThrowsCannotLeaveHalfAPayload) {
  const auto serialise = [&] {
    SectionWriter section = writer.beginOpaque({.name = "half"});
    section.stream() << "the first half";
    throw std::runtime_error("the framework failed");
  };
  EXPECT_THROW(serialise(), std::runtime_error);
  EXPECT_ERROR(writer.close(), InvalidState, "opaque \"half\"", "an exception interrupted");
  EXPECT_TRUE(dir.list().empty());
}

TEST_F(Writing, SerialiserThatSeeksFailsTheWriter) {
  SectionWriter section = writer.beginOpaque({.name = "patched"});
  EXPECT_ERROR((section.stream() << "size?").seekp(0), Unsupported, "cannot seek");
  EXPECT_ERROR(writer.close(), Unsupported, "cannot seek");
}

TEST_F(Writing, StreamThatDroppedBytesFailsTheWriter) {
  SectionWriter section = writer.beginOpaque({.name = "holed"});
  section.stream().exceptions(std::ios::goodbit);
  section.stream().setstate(std::ios::failbit);
  section.stream() << "dropped";
  EXPECT_ERROR(section.close(), Io, "opaque \"holed\"", "stream has failed");
  EXPECT_ERROR(writer.close(), Io, "opaque \"holed\"", "stream has failed");
}

TEST_F(Writing, CopyingAStreamBufferDoesNotSwallowErrors) {
  SectionWriter first = writer.beginOpaque({.name = "first"});
  std::ostream& stream = first.stream();
  first.close();
  EXPECT_ERROR(stream << std::istringstream("late").rdbuf(), InvalidState, "has ended");
}

#ifndef _WIN32
TEST_F(Writing, ErrorOnStandardInputIsNotTakenForItsEnd) {
  EXPECT_EQ(0, inChildProcess([&] {
              ::dup2(::open(dir.path().c_str(), O_RDONLY), STDIN_FILENO);
              EXPECT_ERROR(writer.addOpaque({}, Payload::from(std::cin)), Io, "Is a directory");
            }));
}
#endif

TEST_F(Writing, InputFileThatChangesMeanwhileIsReported) {
  writeFile(dir / "input", noise(2 * kMiB));
  const auto grow = [&](std::uint64_t) { fs::resize_file(dir / "input", 3 * kMiB); };
  Writer slow(dir / "b.pop", {.threads = 1});
  EXPECT_ERROR(withProgress(grow, [&] { slow.addOpaque({}, Payload::from(dir / "input")); }), Io,
               "input: it changed");
}

TEST_F(Writing, RefusedCallChangesNothing) {
  writer.addExecutable({.name = "net", .hash = 1}, "code"sv);
  SectionWriter open = writer.beginOpaque({.name = "open"});
  EXPECT_ERROR(writer.addExecutable({.name = "net"}, "again"sv), Conflict, "executable \"net\"");
  EXPECT_ERROR(writer.addOpaque({.name = "x", .program = "net", .hash = 2}, ""sv), Conflict,
               "hash");
  EXPECT_ERROR(writer.addTensor("w", {ElementType::F32, {2}}, "short"sv), Mismatch, "tensor \"w\"",
               "5 bytes", "f32[2] takes 8");
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, Payload::from(dir / "missing")), Io, "missing");
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, Payload::from(dir.path())), Io, "Is a directory");
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, ""sv, {.alignment = 100}), InvalidArgument, "100");
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, "abc"sv, {.size = 2}), Mismatch, "3 bytes");
  std::ifstream unopened(dir / "missing");
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, Payload::from(unopened)), Io, "never opened");
  open.write("still open"sv);
  open.close();
  writer.addOpaque({.name = "x"}, ""sv);
  EXPECT_THAT(namesOf(finish().sections()), ElementsAre("net", "open", "x"));
}

TEST_F(Writing, TooFewBytesFailTheWriter) {
  writer.beginTensor({.name = "w"}, {ElementType::F32, {2}}).write("1234"sv);
  EXPECT_ERROR(writer.close(), Mismatch, "tensor \"w\"", "4 of its 8 bytes");
  EXPECT_ERROR(writer.close(), Mismatch, "4 of its 8 bytes");
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(Writing, TooManyBytesFailTheWriter) {
  SectionWriter section = writer.beginOpaque({.name = "x"}, {.size = 2});
  EXPECT_ERROR(section.write("123"sv), Mismatch, "more was written than its 2 bytes");
  EXPECT_ERROR(writer.addOpaque({.name = "y"}, ""sv), Mismatch, "more was written");
}

TEST_F(Writing, ClosedWriterRefusesMore) {
  writer.close();
  writer.close();
  EXPECT_ERROR(writer.addOpaque({.name = "x"}, ""sv), InvalidState, "closed");
}

TEST_F(Writing, SectionThatOutlivesItsWriterThrows) {
  SectionWriter section = Writer(dir / "b.pop").beginOpaque({.name = "x"});
  EXPECT_ERROR(section.write("late"sv), InvalidState, "no longer exists");
}

TEST_F(Writing, PayloadOfUnknownSizeIsReadToItsEnd) {
  const std::string payload = noise(2 * kMiB);
  PipeStream pipe(payload);
  writer.addOpaque({.name = "pipe"}, Payload::from(pipe));
  EXPECT_TRUE(sameBytes(finish().opaque("pipe").load(), payload));
}

#ifdef POPPACK_ON_LINUX
TEST_F(Writing, KernelsFileIsReadToItsEnd) {
  writer.addOpaque({.name = "proc"}, Payload::from("/proc/version"));
  EXPECT_EQ(text(finish().opaque("proc").load()), readFile("/proc/version"));
}
#endif

TEST_F(Writing, ViewsHaveTheAlignmentAskedFor) {
  writer.addOpaque({.name = "64"}, "x"sv);
  writer.addOpaque({.name = "4096"}, noise(kMiB));
  writer.addOpaque({.name = "65536"}, "x"sv, {.alignment = 65536});
  writer.addOpaque({.name = "2097152"}, "x"sv, {.alignment = 2 * kMiB});
  for (const Section& section : finish().sections()) {
    const std::uintptr_t alignment = std::stoul(std::string(section.name()));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(section.view().data()) % alignment, 0U);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(section.viewCopyOnWrite().data()) % alignment, 0U);
  }
}

TEST(Writer, CompressesWhatShrinksAndStoresTheRestRaw) {
  const auto fill = [](Writer& out) {
    out.addOpaque({.name = "prose"}, prose(2 * kMiB));
    out.addOpaque({.name = "noise"}, noise(2 * kMiB));
  };
  const Reader reader(memory(fileOf(fill, {.compression = Compression::Zstd})));
  EXPECT_LT(reader.opaque("prose").storedSize(), kMiB / 4);
  EXPECT_EQ(reader.opaque("noise").storedSize(), 2 * kMiB);
}

TEST_F(Writing, AKindTakesATypeOnlyIfItHasOne) {
  const TensorInfo info{ElementType::U8, {1}};
  EXPECT_ERROR(writer.add(Kind::Tensor, {.name = "a"}, {}, "x"sv), InvalidArgument, "needs a type");
  EXPECT_ERROR(writer.begin(Kind::Opaque, {}, info), InvalidArgument, "cannot have a type");
  EXPECT_ERROR(writer.add(Kind::Metadata, {}, {}, ""sv), InvalidArgument, "no payload");
  EXPECT_ERROR(writer.add(Kind{99}, {}, {}, ""sv), InvalidArgument, "99");
  writer.add(Kind::Feed, {.name = "a"}, info, "xy"sv);
  writer.close();
}

TEST(Writer, BadOptionsAreRefusedAtOnce) {
  std::ostringstream out;
  EXPECT_ERROR(Writer(out, {.level = 23}), InvalidArgument, "level is 23");
  EXPECT_ERROR(Writer(out, {.alignment = 4 * kMiB}), InvalidArgument, "alignment");
  EXPECT_ERROR(Writer(out, {.attributes = {{"\xff", 1}}}), InvalidArgument, "UTF-8");
  EXPECT_EQ(out.str(), "");
}

TEST(Writer, FailureOfAnyOneSinkCallIsReportedAndNothingCommits) {
  const std::string payload = noise(5 * kMiB);
  int failingCall = 0;
  for (bool committed = false; !committed; ++failingCall) {
    const auto sink = std::make_shared<FlakySink>(failingCall);
    Writer writer(sink, {.threads = 3});
    const auto save = [&] {
      writer.addOpaque({.name = "plain"}, payload);
      writer.addOpaque({.name = "packed"}, payload, {.compression = Compression::Zstd});
      writer.close();
    };
    const bool reported = fails(save, ErrorCode::Io, {"flaky", "it broke"});
    committed = sink->committed;
    ASSERT_NE(reported, committed);
    EXPECT_TRUE(committed || fails([&] { writer.close(); }, ErrorCode::Io, {"it broke"}));
  }
  EXPECT_GT(failingCall, 4);
}

}  // namespace
}  // namespace poppack::test
