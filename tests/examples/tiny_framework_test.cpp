#include "support/shell.hpp"

namespace poppack::test {
namespace {

using testing::StartsWith;

class TinyFramework : public Shell {
 protected:
  void SetUp() override {
    const std::string printed = output("tiny_framework compile cache 4,16,8,3 2");
    ASSERT_THAT(printed, StartsWith("miss cache/"));
    model = printed.substr(5, printed.size() - 6);
  }

  // With no PATH there is no compiler to be found.
  static std::string withoutCompiler(const std::string& arguments) {
    return "tiny=$(command -v tiny_framework); PATH=/nowhere \"$tiny\" " + arguments;
  }

  std::string model;
};

TEST_F(TinyFramework, AnotherProcessRunsTheModelWithNoCompiler) {
  const std::string expected = output("tiny_framework interpret 4,16,8,3 0 1,-2,3,0.5");
  EXPECT_EQ(std::ranges::count(expected, '\n'), 3);
  EXPECT_NE(expected, "0\n0\n0\n");
  EXPECT_EQ(output(withoutCompiler("run 1,-2,3,0.5 " + model)), expected);
  EXPECT_THAT(complaint("tiny_framework run 1,2 " + model), HasSubstr("f32[4] takes 16"));
  EXPECT_THAT(
      complaint("poppack repack " + model + " -o part --drop w1; tiny_framework run 1,2,3,4 part"),
      HasSubstr("lack some weights"));
}

TEST_F(TinyFramework, UnchangedGraphHitsAndAChangedGraphOrOptionMisses) {
  EXPECT_EQ(output(withoutCompiler("compile cache 4,16,8,3 2")), "hit " + model + "\n");
  EXPECT_THAT(complaint(withoutCompiler("compile cache 4,16,8,3 1")),
              HasSubstr("compiler is missing"));
  EXPECT_THAT(output("tiny_framework compile cache 4,16,8,3 1"), StartsWith("miss "));
  EXPECT_THAT(output("tiny_framework compile cache 4,16,9,3 2"), StartsWith("miss "));
  fs::resize_file(dir / model, 5000);
  EXPECT_EQ(output("tiny_framework compile cache 4,16,8,3 2"), "miss " + model + "\n");
}

TEST_F(TinyFramework, CheckpointLaidOverTheModelGivesItsWeights) {
  output(
      "tiny_framework checkpoint 4,16,8,3 7 new.pop; tiny_framework checkpoint 4,9,8,3 7 "
      "other.pop");
  const std::string expected = output("tiny_framework interpret 4,16,8,3 7 1,2,3,4");
  EXPECT_EQ(output("tiny_framework run 1,2,3,4 " + model + " new.pop"), expected);
  EXPECT_NE(output("tiny_framework run 1,2,3,4 " + model), expected);
  EXPECT_THAT(complaint("tiny_framework run 1,2,3,4 " + model + " other.pop"),
              HasSubstr("other.pop: tensor \"w0\": it is f32[9, 4], but its anchor is f32[16, 4]"));
}

}  // namespace
}  // namespace poppack::test
