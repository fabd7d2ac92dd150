#include "support/support.hpp"

namespace poppack::test {
namespace {

class NotAtomic : public testing::Test {
 protected:
  NotAtomic() { writeFile(path, fileWith(noise(kMiB))); }

  static std::string fileWith(std::string_view payload) {
    return fileOf([&](Writer& out) { out.addOpaque({.name = "blob"}, payload); });
  }

  void saveStraight(Bytes payload) const {
    Writer writer(path, {.sync = true, .atomic = false});
    writer.addOpaque({.name = "blob"}, payload);
    writer.close();
  }

  TempDir dir;
  const fs::path path = dir / "a.pop";
};

TEST_F(NotAtomic, WritesTheSameBytesIntoTheSameFile) {
  fs::create_hard_link(path, dir / "same");
  saveStraight("shorter"sv);
  EXPECT_TRUE(sameBytes(readFile(dir / "same"), fileWith("shorter")));
  EXPECT_THAT(dir.list(), ElementsAre("a.pop", "same"));
  fs::remove(path);
  saveStraight("new"sv);
  EXPECT_TRUE(sameBytes(readFile(path), fileWith("new")));
}

TEST_F(NotAtomic, SaveThatIsRefusedAtOnceLosesNothing) {
  EXPECT_ERROR(Writer(path, {.level = 99, .atomic = false}), InvalidArgument, "level");
  EXPECT_ERROR(Writer(path, {.atomic = false}).addTensor("w", {ElementType::F32, {2}}, "x"sv),
               Mismatch, "\"w\"");
  verify(path);
}

TEST_F(NotAtomic, UnfinishedSaveLeavesAFileThatIsRefused) {
  Writer(path, {.atomic = false}).addOpaque({.name = "blob"}, noise(8 * kMiB));
  EXPECT_ERROR(Reader{path}, Truncated, "a.pop");
}

TEST_F(NotAtomic, NeverDestroysWhatThisProcessIsReading) {
  std::optional<Section> section = Reader(path).opaque("blob");
  EXPECT_ERROR(saveStraight("x"sv), InvalidState, "a.pop", "this process is reading");
  View view = section->view();
  section.reset();
  EXPECT_ERROR(saveStraight(view), InvalidState, "a.pop", "this process is reading");
  EXPECT_TRUE(sameBytes(view, noise(kMiB)));
  view = {};
  saveStraight("x"sv);
}

}  // namespace
}  // namespace poppack::test
