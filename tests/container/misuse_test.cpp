#include <fstream>

#include "support/doubles.hpp"

namespace poppack::test {
struct Half {
  std::uint16_t bits;
};
struct TooWide {
  std::uint32_t bits;
};
}  // namespace poppack::test

template <>
struct poppack::ElementTypeOf<poppack::test::Half> {
  static constexpr auto kValue = ElementType::F16;
};
template <>
struct poppack::ElementTypeOf<poppack::test::TooWide> : ElementTypeOf<test::Half> {};

namespace poppack::test {
namespace {

TEST(Misuse, PayloadOwnsATemporaryAndBorrowsAVariable) {
  const Payload owning = std::vector<char>(4096, 'a');
  const std::vector<NewTensor> tensors{
      {{.name = "t"}, {ElementType::U8, {4096}}, std::string(4096, 't')}};
  std::string variable(4096, 'x');
  const Payload borrowing = variable;
  std::ranges::fill(variable, 'b');
  const Reader reader(memory(fileOf([&](Writer& out) {
    out.addOpaque({.name = "a"}, owning);
    out.addOpaque({.name = "b"}, borrowing);
    out.addTensors(tensors);
    const NewTensor fromFile{.bytes = Payload::from(memory("x"))};
    EXPECT_ERROR(out.addTensors({&fromFile, 1}), InvalidArgument, "in memory");
  })));
  for (const Section& one : reader.sections())
    EXPECT_EQ(one.loadText(), std::string(4096, one.name()[0]));
}

TEST(Misuse, ValuesMustHaveTheTypeAndTheCount) {
  const Reader reader(memory(fileOf([](Writer& out) {
    EXPECT_ERROR(out.addValues({.name = "f"}, {2, 2}, std::vector<float>(3)), Mismatch, "12", "16");
    EXPECT_ERROR(out.addValues({}, {2}, std::vector<TooWide>(1)), Mismatch, "f16");
    out.addValues({.name = "f"}, {2, 2}, std::vector<float>{1, 2, 3, 4});
    out.addValues({.name = "h"}, {}, std::array{Half{7}});
    out.addValues({.name = "i"}, {1}, std::vector<long long>{-1});
    out.addValues({.name = "b"}, {1}, std::array{true});
    out.addOpaque({.name = "o"}, "1234"sv);
  })));
  const Section floats = reader.tensor("f");
  EXPECT_EQ(floats.tensorInfo().toString(), "f32[2, 2]");
  EXPECT_THAT(floats.loadValues<float>(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(reader.tensor("h").loadValues<Half>().at(0).bits, 7);
  EXPECT_THAT(reader.tensor("i").loadValues<std::int64_t>(), ElementsAre(-1));
  EXPECT_EQ(reader.tensor("b").tensorInfo().type, ElementType::Bool);

  std::array<float, 5> room{};
  EXPECT_ERROR(floats.readValues(room), Mismatch, "4 values", "them 5");
  EXPECT_ERROR(floats.readValues(std::span(room).first(3)), Mismatch, "4 values", "them 3");
  EXPECT_ERROR(floats.loadValues<std::int32_t>(), Mismatch, "f32[2, 2]", "i32");
  EXPECT_ERROR(reader.tensor("i").loadValues<std::uint64_t>(), Mismatch, "i64", "u64");
  EXPECT_ERROR(reader.opaque("o").loadValues<float>(), Mismatch, "opaque");
  EXPECT_EQ(room[0], 0);
  floats.readValues(std::span(room).last(4));
  EXPECT_THAT(room, ElementsAre(0, 1, 2, 3, 4));
}

TEST(Misuse, AbandonedSectionCommitsNothing) {
  const TempDir dir;
  const CapturedLog log;
  {
    Writer out(dir / "a.pop");
    SectionWriter whole = out.beginOpaque({.name = "whole"});
    whole.close();
    whole.abandon();
    SectionWriter half = out.beginOpaque({.name = "half"});
    half.abandon();
    EXPECT_ERROR(out.close(), InvalidState, "abandoned");
  }
  EXPECT_THAT(dir.list(), ElementsAre());
  EXPECT_THAT(log.messages(), ElementsAre());
}

TEST(Misuse, SectionThatWasNotClosedFailsTheWriter) {
  const TempDir dir;
  for (const bool addsAnother : {false, true}) {
    Writer out(dir / "a.pop");
    out.addOpaque({.name = "added"}, "a"sv);
    out.beginOpaque({.name = "closed"}).close();
    {
      SectionWriter half = out.beginOpaque({.name = "half"});
      half.stream() << "b";
    }
    if (addsAnother) {
      EXPECT_ERROR(out.addOpaque({}, "c"sv), InvalidState, "\"half\"");
    }
    EXPECT_ERROR(out.close(), InvalidState, "\"half\"", "not closed");
  }
  EXPECT_THAT(dir.list(), ElementsAre());
}

TEST(Misuse, TemporarySectionClosesItself) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.beginOpaque({.name = "written"}).write("a"sv);
    out.beginOpaque({.name = "streamed"}).stream() << 'b' << 12;
  })));
  EXPECT_EQ(reader.opaque("written").loadText(), "a");
  EXPECT_EQ(reader.opaque("streamed").loadText(), "b12");
}

TEST(Misuse, WriterThatIsNeverClosedWarns) {
  const TempDir dir;
  const CapturedLog log;
  Writer(dir / "closed.pop").close();
  Writer(dir / "abandoned.pop").abandon();
  EXPECT_ERROR(Writer(dir / "thrown.pop").addExecutable({}, "a"sv), InvalidArgument, "name");
  Writer(dir / "forgotten.pop").addOpaque({}, "a"sv);
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("forgotten.pop: the Writer was destroyed")));
}

TEST(Misuse, MessagesStayShortWhateverIsPassed) {
  const std::string content = prose(3 * kMiB);
  const Reader reader(memory(fileOf([](Writer&) {})));
  const std::vector<std::function<void()>> calls{
      [&] { Reader{content}; },        [&] { Reader{noise(kMiB)}; },
      [&] { Writer{content}; },        [&] { reader.tensor(content); },
      [&] { Hash::fromHex(content); }, [&] { std::ignore = targetsOf(content); }};
  for (const auto& call : calls) {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::SizeIs(testing::Le(4000))));
  }
  EXPECT_ERROR(Reader{content}, Io, "bytes left out", "name too long");
  const CapturedLog log;
  logWarning(content);
  EXPECT_LE(log.messages().at(0).size(), 8000);
}

TEST(Inputs, MayOwnTheirStreamAndHaveAName) {
  const std::string file = fileOf([](Writer& out) { out.addOpaque({.name = "a"}, "bytes"sv); });
  const Section section = Reader(std::make_shared<std::istringstream>(file)).opaque("a");
  EXPECT_EQ(section.loadText(), "bytes");
  StreamReader forward(std::make_shared<PipeStream>(file));
  forward.next();
  EXPECT_EQ(text(forward.load()), "bytes");
  EXPECT_ERROR(Input(std::shared_ptr<std::istream>()), InvalidArgument, "null");

  const TempDir dir;
  writeFile(dir / "a.pop", file);
  std::istringstream stream(file);
  for (const Input& input : {Input(stream), Input(dir / "a.pop"), Input(memory(file))}) {
    EXPECT_ERROR(Reader(input.named("weights")).tensor("w"), NotFound, "weights: there is no");
  }
  std::ofstream closed;
  EXPECT_ERROR(Writer(Output(closed, "log")).close(), Io, "log: ");
}

TEST(Inputs, MayBeARangeOfALargerFile) {
  const std::string file = fileOf([](Writer& out) { out.addOpaque({.name = "a"}, "bytes"sv); });
  const TempDir dir;
  writeFile(dir / "app", "a header" + file + "a trailer");
  std::istringstream stream(readFile(dir / "app"));
  const Input whole(dir / "app");
  for (const Input& inner :
       {whole.range(8, file.size()), whole.range(3, file.size() + 9).range(5, file.size()),
        Input(stream).range(8, file.size())}) {
    verify(inner);
    EXPECT_TRUE(probe(inner));
    EXPECT_EQ(Reader(inner).opaque("a").loadText(), "bytes");
  }
  EXPECT_EQ(text(Reader(whole.range(8, file.size())).opaque("a").view()), "bytes");
  EXPECT_ERROR(Reader(whole.range(99, file.size())), Truncated, "app from byte 99");
  EXPECT_ERROR(std::ignore = whole.range(8, 9).range(5, 5), InvalidArgument, "past the end");
}

TEST(ScanDirectory, TakesExpectations) {
  const TempDir dir;
  for (const bool withBlob : {false, true}) {
    Writer out(dir / (withBlob ? "both" : "bare"));
    out.addExecutable({.name = "net", .hash = 7}, "code"sv);
    if (withBlob) out.addOpaque({}, "state"sv);
    out.close();
  }
  EXPECT_EQ(scanDirectory(dir.path()).at(7).size(), 2);
  EXPECT_THAT(scanDirectory(dir.path(), {.kinds = {Kind::Executable, Kind::Opaque}}).at(7),
              ElementsAre(dir / "both"));
}

}  // namespace
}  // namespace poppack::test
