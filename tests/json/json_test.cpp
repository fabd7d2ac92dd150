#include "poppack/json.hpp"

#include <cmath>
#include <limits>

#include "support/support.hpp"

namespace poppack::test {
namespace {

using List = Attribute::List;

TEST(Json, CommonValuesArePlain) {
  const Attribute value = Attributes{{"a", List{1, -2.0, true, nullptr, "é\033\x7f"}}};
  EXPECT_EQ(toJson(value), R"({"a":[1,-2.0,true,null,"\u00e9\u001b\u007f"]})");
  EXPECT_EQ(toJson(List{7U, 0.1F, Attribute::Blob{std::byte{15}}}),
            R"([{"$unsigned":7},{"$float":0.1},{"$bytes":"0f"}])");
}

TEST(Json, EveryValueComesBackExactly) {
  using Double = std::numeric_limits<double>;
  const List values{0,
                    0U,
                    INT64_MIN,
                    UINT64_MAX,
                    0.0,
                    -0.0,
                    -0.0F,
                    1e-7,
                    1e300,
                    7.038531e-26F,
                    Double::denorm_min(),
                    std::numeric_limits<float>::max(),
                    Double::infinity(),
                    -HUGE_VALF,
                    Double::quiet_NaN(),
                    -std::nan("5"),
                    std::nanf("5"),
                    "\0"sv,
                    Attribute::Blob{},
                    List{},
                    Attributes{},
                    Attributes{{"$float", 1}},
                    Attributes{{"$map", Attributes{{"$map", 1}}}},
                    Attributes{{"$other", 1}}};
  for (const Attribute& value : values) {
    EXPECT_TRUE(fromJson(toJson(value, 2)) == value) << toJson(value);
  }
}

TEST(Json, DescribesAnOperator) {
  const Operator op{
      .name = "a\"b", .type = "Relu", .inputs = {{0, {"x", {ElementType::F16, {2}}}}}};
  EXPECT_EQ(toJson(op.describe()),
            R"({"attributes":{},"domain":"","inputs":[{"name":"x","position":0,"shape":[2],)"
            R"("type":"f16"}],"name":"a\"b","outputs":[],"type":"Relu","version":1})");
}

Metadata parsedMetadata(std::string_view text) {
  return metadataFrom(fromJson(text).as<Attributes>(), "m");
}

TEST(Json, MetadataComesBackFromItsFieldsAndFromItsCanonicalDescriptor) {
  const Metadata metadata{
      .anchors = {{"x", "h", {ElementType("my.block", 8, 2), {3, 8}}, Direction::Output, true, {1}},
                  {"y"}},
      .flow = {{0}, {1, 2}, {3}, {{1, "step"}, {10, "other"}}},
      .replicationFactor = 2,
      .deviceCount = 4,
      .processCount = 3,
      .training = true,
      .iterations = UINT64_MAX,
      .seedHandle = "seed",
      .engineOptions = {{"z", "1"}, {"a", "2"}, {"z", "3"}},
      .deviceOptions = {{"k", "v"}}};
  EXPECT_TRUE(parsedMetadata(toJson(fieldsOf(metadata))) == metadata);
  const Reader in(
      memory(fileOf([&](Writer& out) { out.addMetadata({.program = "p"}, metadata); })));
  const Attribute canonical = in.sections().at(0).canonical();
  EXPECT_TRUE(parsedMetadata(toJson(canonical.as<Attributes>().at("metadata"))) == metadata);
  EXPECT_TRUE(parsedMetadata("{}") == Metadata());
  EXPECT_EQ(parsedMetadata(R"({"anchors": [{"tensor": {"type": "f32"}}]})").anchors.at(0).info,
            TensorInfo{ElementType::F32});
}

TEST(Json, MetadataSaysNothingTwice) {
  EXPECT_ERROR(parsedMetadata(R"({"flow": {"main": [0]}, "main": [1]})"), InvalidArgument,
               "m.main: it cannot stand beside flow");
  EXPECT_ERROR(parsedMetadata(R"({"program_names": [[1, "a"], [1, "b"]]})"), InvalidArgument,
               "m.program_names[1][0]: this number comes twice");
  EXPECT_ERROR(parsedMetadata(R"({"anchors": [{"tensor": {"type": "f32"}, "type": "u8"}]})"),
               InvalidArgument, "m.anchors[0].type: there is no such field");
  EXPECT_ERROR(parsedMetadata(R"({"anchors": [{"name": "x", "direction": "input"}]})"),
               InvalidArgument, "m.anchors[0].type: this field is required");
}

TEST(Json, MistakesAreNamed) {
  EXPECT_ERROR(fromJson("{\n\"a\": 1,\n}"), InvalidArgument, "not valid JSON", "line 3");
  EXPECT_ERROR(fromJson(R"({"a": 1, "a": 2})"), InvalidArgument, "a: this key is given twice");
  EXPECT_ERROR(fromJson(R"({"a": [0, {"$bytes": "f"}]})"), InvalidArgument,
               "a[1]: expected two hex");
  EXPECT_ERROR(fromJson(R"({"a": {"$unsigned": -1}})"), InvalidArgument, "a: expected a whole");
  EXPECT_ERROR(fromJson(R"({"a": {"$float": 1e300}})"), InvalidArgument, "in range");
  EXPECT_ERROR(fromJson(R"({"a": 18446744073709551616})"), InvalidArgument, "64 bits");
  EXPECT_ERROR(fromJson("1\0 and more"sv), InvalidArgument, "zero byte");
  EXPECT_ERROR(toJson("\xff"), InvalidArgument, "UTF-8");
  EXPECT_ERROR(fromJson(std::string(100'000, '[')), InvalidArgument, "too deeply");
}

}  // namespace
}  // namespace poppack::test
