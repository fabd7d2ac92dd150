#include "fixture.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

TEST_F(CApi, StreamThatIsFreedOrLeftOpenFailsItsWriter) {
  for (const bool isFreed : {true, false}) {
    poppack_stream* stream = nullptr;
    ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
    ASSERT_OK(poppack_writer_begin(writer, &opaque, nullptr, nullptr, &stream));
    ASSERT_OK(poppack_stream_write(stream, "half", 4, nullptr));
    if (isFreed) poppack_stream_free(std::exchange(stream, nullptr));
    EXPECT_REFUSED(poppack_writer_close(writer, nullptr), "^invalid_state");
    poppack_writer_free(std::exchange(writer, nullptr));
    poppack_stream_free(stream);
  }
  EXPECT_THAT(dir.list(), ElementsAre());
}

TEST_F(CApi, MakesAndReadsADelta) {
  const std::string base = toText(dir / "base.pop");
  const char* const bases = base.c_str();
  writeFile(toPath(base), versionFile(0));
  writeFile(toPath(path), versionFile(1));
  ASSERT_OK(poppack_reader_open(&input, nullptr, nullptr, &reader));
  auto writing = POPPACK_INIT(poppack_write_options);
  writing.bases = &bases;
  writing.base_count = 1;
  ASSERT_OK(poppack_repack(reader, &output, &writing, nullptr));
  EXPECT_EQ(readFile(toPath(path)), deltaOf(memory(versionFile(1)), {base}));
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "^missing_base");
}

TEST_F(CApi, AliasHasTheKindOfItsOriginalAndNoOther) {
  ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
  std::uint64_t id = 0;
  ASSERT_OK(poppack_writer_add(writer, &opaque, "x", 1, nullptr, &id));
  opaque.name = POPPACK_TEXT("tied");
  opaque.kind = POPPACK_KIND_EXECUTABLE;
  EXPECT_REFUSED(poppack_writer_alias(writer, &opaque, id, nullptr, nullptr), "kind, opaque");
  opaque.kind = 0;
  ASSERT_OK(poppack_writer_alias(writer, &opaque, id, nullptr, nullptr));
  ASSERT_OK(poppack_writer_close(writer, nullptr));
  EXPECT_EQ(Reader(path).opaque("tied").loadText(), "x");
}

TEST_F(CApi, CopyKeepsEachSectionsCompressionUnlessToldOtherwise) {
  const std::string mixed = fileOf([](Writer& out) {
    out.addOpaque({.name = "a"}, prose(10'000), {.compression = Compression::Zstd});
    out.addOpaque({.name = "b"}, prose(20'000));
  });
  input = {sizeof input, nullptr, mixed.data(), mixed.size(), nullptr, nullptr, nullptr};
  open();
  for (const auto copy : {poppack_repack, poppack_merge}) {
    const auto compressedAt = [&](std::uint32_t level) {
      auto options = POPPACK_INIT(poppack_write_options);
      options.compression_level = level;
      EXPECT_EQ(outcome(copy(reader, &output, &options, nullptr)), "ok");
      std::string names;
      for (const Section& one : Reader(path).sections()) {
        if (one.storedSize() < one.size()) names += one.name();
      }
      return names;
    };
    EXPECT_EQ(compressedAt(0), "a");
    EXPECT_EQ(compressedAt(3), "ab");
    EXPECT_EQ(compressedAt(POPPACK_NO_COMPRESSION), "");
    for (const std::uint32_t level : {0U, 1U}) {
      EXPECT_EQ(compressedAt(POPPACK_CROSS_COMPRESSION + level), "ab");
      EXPECT_EQ(Reader(path).opaque("b").compression(), Compression::Cross);
    }
  }
}

TEST_F(CApi, MergeKeepsTheSectionThatTheReaderChooses) {
  writeFile(toPath(path),
            file + fileOf([](Writer& out) { out.addOpaque({.name = "a"}, "later"sv); }));
  auto options = POPPACK_INIT(poppack_read_options);
  options.on_conflict = POPPACK_CONFLICT_LAST;
  open(&options);
  ASSERT_OK(poppack_merge(reader, &output, nullptr, nullptr));
  EXPECT_EQ(Reader(path).sections().size(), 1);
  EXPECT_EQ(Reader(path).opaque("a").loadText(), "later");
}

}  // namespace
}  // namespace poppack::test
