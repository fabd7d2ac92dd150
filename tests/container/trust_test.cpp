// What a Reader does for any Trust. tests/sign has the real one.

#include <mutex>
#include <set>

#include "support/support.hpp"

namespace poppack::test {
namespace {

const Trust kTrustsAll = [](const Reader&) { return [](std::size_t, std::uint64_t, Bytes) {}; };

std::string signatureSegment(const char* name) {
  return fileOf([&](Writer& out) { out.add(Kind::Signature, {.name = name}, {}, "proof"sv); });
}

TEST(Trust, IsShownEachChunkForEachSectionThatSharesIt) {
  const std::string payload = prose(kMiB + 5);
  std::ostringstream shared;
  repack(Reader(memory(fileOf([&](Writer& out) {
           out.addAlias({.name = "alias"}, out.addOpaque({.name = "original"}, payload));
           out.addOpaque({.name = "duplicate"}, payload);
         }))),
         shared, {.writer = {.compression = Compression::Zstd}});

  std::mutex mutex;
  std::set<std::pair<std::size_t, std::uint64_t>> shown;
  const auto record = [&](std::size_t section, std::uint64_t chunk, Bytes decoded) {
    const std::lock_guard lock(mutex);
    shown.emplace(section, chunk);
    EXPECT_TRUE(sameBytes(decoded, payload.substr(chunk * kMiB, kMiB)));
  };
  const Reader reader(memory(signatureSegment("first") + shared.str()),
                      {.trustedKeys = [&](const Reader&) { return record; }});
  ASSERT_EQ(reader.opaque("duplicate").layout(), Layout::Duplicate);
  reader.load(reader.sections());
  EXPECT_EQ(shown, (decltype(shown){{1, 0}, {1, 1}, {2, 0}, {2, 1}, {3, 0}, {3, 1}}));
}

TEST(Trust, KeepsSignaturesOutOfSight) {
  const std::string content = fileOf([](Writer& out) { out.addOpaque({.name = "a"}, "a"sv); });
  const std::string file = signatureSegment("first") + content + signatureSegment("last");
  EXPECT_THAT(namesOf(Reader(memory(file)).sections()), ElementsAre("first", "a", "last"));
  const Reader reader({memory(file), memory(file)}, {.trustedKeys = kTrustsAll});
  EXPECT_THAT(namesOf(reader.sections()), ElementsAre("a", "a"));
  EXPECT_EQ(reader.sections().back().segment(), 1);
  EXPECT_FALSE(reader.find(Kind::Signature, "last"));
  EXPECT_ERROR(reader.opaque("b"), NotFound, "<memory>, <memory>: there is no");
  EXPECT_ERROR(Reader(memory(signatureSegment("only")), {.trustedKeys = kTrustsAll}), Untrusted,
               "<memory>");
}

TEST(Trust, IsRefusedWhereItCouldNotApply) {
  const auto file = memory(fileOf([](Writer&) {}));
  EXPECT_ERROR(Reader(file, {.skipPayloadVerification = true, .trustedKeys = kTrustsAll}),
               InvalidArgument, "skipPayloadVerification");
  EXPECT_ERROR(Reader(file, {.trustedKeys = [](const Reader&) { return ChunkCheck(); }}), Untrusted,
               "vouched");
}

}  // namespace
}  // namespace poppack::test
