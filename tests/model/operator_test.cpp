#include <set>

#include "support/support.hpp"

namespace poppack::test {
namespace {

const TensorInfo kInfo{ElementType::F32, {2, 3}};

Operator norm() {
  return {.name = "ln",
          .domain = "ai.onnx",
          .type = "LayerNorm",
          .version = 17,
          .inputs = {{0, {"x", kInfo}}, {2, {"bias", {ElementType::F16, {3}}}}},
          .outputs = {{0, {"y", kInfo}}},
          .attributes = {{"epsilon", 1e-7F}, {"axes", std::vector{1}}}};
}

Operator subtract(const std::string& a, const std::string& b, const std::string& result) {
  return {.type = "Sub",
          .inputs = {{0, {a, kInfo}}, {1, {b, kInfo}}},
          .outputs = {{0, {result, kInfo}}}};
}

Hash hashOf(const std::vector<Operator>& graph, const std::string& output = "y") {
  ProgramHasher hasher;
  for (const Operator& op : graph) hasher.addOperator(op);
  hasher.addOutput(output);
  return hasher.hash();
}

TEST(Operator, ReadsAsText) {
  EXPECT_EQ(norm().toString(), R"(ai.onnx.LayerNorm:17 "ln"
  input 0: "x" f32[2, 3]
  input 2: "bias" f16[3]
  output 0: "y" f32[2, 3]
  axes = [1]
  epsilon = 1e-07f)");
}

TEST(Operator, IdIgnoresNames) {
  Operator renamed = norm();
  renamed.name = "other";
  renamed.inputs[0].name = "a";
  renamed.outputs[0].name = "b";
  EXPECT_EQ(renamed.equivalenceId(), norm().equivalenceId());
  EXPECT_FALSE(renamed.describe() == norm().describe());
}

TEST(Operator, IdTellsEveryOtherDifference) {
  std::set<Hash> ids{norm().equivalenceId()};
  const auto isNew = [&](const std::function<void(Operator&)>& change) {
    Operator op = norm();
    change(op);
    return ids.insert(op.equivalenceId()).second;
  };
  EXPECT_TRUE(isNew([](Operator& op) {
    op.domain = "ai";
    op.type = "onnx.LayerNorm";
  }));
  EXPECT_TRUE(isNew([](Operator& op) { op.version = 18; }));
  EXPECT_TRUE(isNew([](Operator& op) { op.inputs[0].info.shape = {3, 2}; }));
  EXPECT_TRUE(isNew([](Operator& op) { op.outputs[0].info.type = ElementType::I32; }));
  EXPECT_TRUE(isNew([](Operator& op) { op.outputs[0].info.type = ElementType("opaque", 1, 4); }));
  EXPECT_TRUE(isNew([](Operator& op) { op.outputs[0].info.type = ElementType("opaque", 1, 8); }));
  EXPECT_TRUE(isNew([](Operator& op) { op.inputs = {{0, op.inputs[0]}, {1, op.inputs[2]}}; }));
  EXPECT_TRUE(isNew([](Operator& op) { std::swap(op.inputs, op.outputs); }));
  const Attribute::List values{1e-7,
                               2e-7,
                               2e-7F,
                               0.0,
                               -0.0,
                               1,
                               1.0,
                               0,
                               nullptr,
                               "",
                               std::map<std::string, int>{{"a", 1}},
                               std::map<std::string, int>{{"b", 1}},
                               std::map<int, int>{{1, 1}},
                               std::map<int, int>{{2, 1}}};
  for (const Attribute& value : values) {
    EXPECT_TRUE(isNew([&](Operator& op) { op.attributes["epsilon"] = value; })) << value.toString();
  }
  EXPECT_TRUE(isNew([](Operator& op) { op.setOptional("epsilon", std::optional<float>()); }));
  EXPECT_FALSE(isNew([](Operator& op) { op.setOptional("unset", std::optional<int>()); }));
  EXPECT_TRUE(isNew([](Operator& op) { op.setOptional("set", std::optional(0)); }));
}

// Worked out from spec/operators.md without the library. Caches depend on these never changing.
TEST(Operator, IdsAreThoseOfTheSpec) {
  EXPECT_EQ(norm().equivalenceId().toHex(), "60fb73cf27e2c7829d4a29fd322ef4cb");
  ProgramHasher hasher;
  hasher.addOperator(norm());
  hasher.addOutput("y");
  hasher.addSetting("level", 2);
  EXPECT_EQ(hasher.hash().toHex(), "37cb2994e217d620b1cafb218d4acabb");
}

TEST(ProgramHasher, CoversTheWiringButNotInnerNames) {
  const Hash reference = hashOf({subtract("a", "b", "t"), subtract("t", "a", "y")});
  EXPECT_EQ(hashOf({subtract("a", "b", "u"), subtract("u", "a", "y")}), reference);
  EXPECT_NE(hashOf({subtract("b", "a", "t"), subtract("t", "b", "y")}), reference);
  EXPECT_NE(hashOf({subtract("a", "b", "t"), subtract("a", "t", "y")}), reference);
  EXPECT_NE(hashOf({subtract("a", "b", "y"), subtract("y", "a", "t")}), reference);
}

}  // namespace
}  // namespace poppack::test
