#include <xxhash.h>

#include <array>
#include <cmath>
#include <sstream>

#include "support/support.hpp"

namespace poppack::test {
namespace {

using List = Attribute::List;

Attributes everyType() {
  return {{"null", nullptr},
          {"bool", true},
          {"signed", INT64_MIN},
          {"unsigned", UINT64_MAX},
          {"float", -0.0F},
          {"double", std::nan("7")},
          {"string", "a\0é"sv},
          {"bytes", Attribute::Blob{std::byte{0}, std::byte{255}}},
          {"list", List{1, "two", List{}}},
          {"map", Attributes{{"", Attributes{}}}}};
}

Attribute nested(int depth) {
  Attribute value = 1;
  while (depth-- > 0) value = List{value};
  return value;
}

void addOpaque(const Descriptor& descriptor) {
  fileOf([&](Writer& out) { out.addOpaque(descriptor, ""sv); });
}

TEST(Attribute, CanonicalBytesAreThoseOfTheSpec) {
  const Attribute value = Attributes{{"b", List{true, 1.0F}}, {"a", -2}};
  EXPECT_EQ(text(value.canonicalBytes()),
            "\x09\2\0\0\0"
            "\1\0\0\0a\2\xfe\xff\xff\xff\xff\xff\xff\xff"
            "\1\0\0\0b\x08\2\0\0\0\1\1\4\0\0\x80\x3f"sv);
}

TEST(Attribute, TypeAndEveryBitArePartOfTheValue) {
  const List distinct{1, 1U, 1.0F, 1.0, true, "1", 0.0, -0.0, 1e-7, 2e-7, nullptr, List{}, ""};
  for (const Attribute& a : distinct) {
    for (const Attribute& b : distinct) {
      EXPECT_EQ(a == b, &a == &b);
      EXPECT_EQ(a.toString() == b.toString(), &a == &b) << a.toString();
    }
  }
  EXPECT_TRUE(Attribute(std::nan("")) == Attribute(std::nan("")));
}

TEST(Attribute, AskingForAnotherTypeNamesBoth) {
  EXPECT_EQ(Attribute(3).as<std::int64_t>(), 3);
  EXPECT_ERROR(Attribute(3).as<std::string>(), Mismatch, "is a signed integer, not a string");
}

TEST(Descriptor, EveryFieldSurvivesAFile) {
  const Descriptor descriptor{.name = "wéight/0\n",
                              .program = "net",
                              .format = "raw",
                              .target = {{{"arch", "sm_90"}, {"api", ""}}, {"fp8", "tma"}},
                              .hash = Hash(1, 2),
                              .replicaGroups = 3,
                              .attributes = everyType()};
  const TensorInfo info{ElementType("gguf.q4_k", 256, 144), {2, 256}};
  const Reader reader(
      memory(fileOf([&](Writer& out) { out.addTensor(descriptor, info, noise(864)); },
                    {.attributes = everyType()})));
  const Section section = reader.sections().at(0);
  EXPECT_TRUE(section.descriptor() == descriptor);
  EXPECT_TRUE(section.tensorInfo() == info);
  EXPECT_TRUE(reader.attributes() == everyType());
  EXPECT_ERROR(section.metadata(), Mismatch, "is not metadata");
}

TEST(Descriptor, CanonicalFormHasTheKeysOfTheSpec) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addTensor("w", {ElementType::I4, {3}}, "\x21\x03"sv);
  })));
  EXPECT_EQ(reader.tensor("w").canonical().toString(),
            R"({"attributes": {}, "format": "", "hash": null, "kind": 4u, "metadata": null, )"
            R"("name": "w", "program": "", "replica_groups": 1u, )"
            R"("target": {"features": [], "properties": {}}, )"
            R"("tensor": {"block_bytes": 1u, "block_elements": 2u, "shape": [3u], "type": "i4"}})");
}

TEST(Descriptor, BrokenRuleIsRefusedByName) {
  for (const std::string name :
       {"\xff", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    EXPECT_ERROR(addOpaque({.name = name}), InvalidArgument, "not UTF-8");
    EXPECT_ERROR(addOpaque({.attributes = {{"key", name}}}), InvalidArgument, "not UTF-8");
  }
  EXPECT_ERROR(addOpaque({.name = "x", .hash = 1}), InvalidArgument, "needs a program");
  EXPECT_ERROR(addOpaque({.name = "x", .replicaGroups = 2}), InvalidArgument, "only tensors");
  EXPECT_ERROR(addOpaque({.name = std::string(16385, 'n')}), LimitExceeded, "maxNameLength");
  EXPECT_NO_THROW(addOpaque({.attributes = {{"deep", nested(63)}}}));
  EXPECT_ERROR(addOpaque({.attributes = {{"deep", nested(64)}}}), LimitExceeded, "maxNesting");

  std::ostringstream out;
  Writer writer(out);
  EXPECT_ERROR(writer.addExecutable({}, ""sv), InvalidArgument, "needs a name");
  EXPECT_ERROR(writer.addExecutable({.name = "a", .program = "b"}, ""sv), InvalidArgument,
               "own name");
  EXPECT_ERROR(writer.addTensor("t", {ElementType::U8, std::vector<std::uint64_t>(65, 1)}, "x"sv),
               InvalidArgument, "tensor \"t\"", "rank 65");
}

TEST(TensorInfo, SizesCoverScalarsEmptyTensorsAndPackedTypes) {
  const auto size = [](const ElementType& type, std::vector<std::uint64_t> shape) {
    return TensorInfo{type, std::move(shape)}.byteSize();
  };
  EXPECT_EQ(size(ElementType::F64, {}), 8U);
  EXPECT_EQ(size(ElementType::C128, {2, 3}), 96U);
  EXPECT_EQ(size(ElementType::F32, {UINT64_MAX, UINT64_MAX, 0}), 0U);
  EXPECT_EQ(size(ElementType::U1, {3, 3}), 2U);
  EXPECT_EQ(size(ElementType::F6E2M3FN, {5}), 4U);
  EXPECT_EQ(size(ElementType("opaque", 1, 12), {2}), 24U);
  EXPECT_ERROR(size(ElementType::F32, {1ULL << 62}), InvalidArgument, "64 bits");
  EXPECT_ERROR(size(ElementType::U8, {1ULL << 32, 1ULL << 32}), InvalidArgument, "64 bits");
}

TEST(ElementType, StandardNamesAndValuesCorrespond) {
  for (int number = 0; number <= ElementType::F4E2M1FN; ++number) {
    const auto standard = static_cast<ElementType::Standard>(number);
    EXPECT_EQ(ElementType::fromName(ElementType(standard).name()).standard(), standard);
  }
  EXPECT_EQ(ElementType(ElementType::BF16).name(), "bf16");
  EXPECT_EQ(ElementType(ElementType::F8E5M2).name(), "f8e5m2");
  EXPECT_FALSE(ElementType("my.type", 1, 4).standard());
  EXPECT_ERROR(ElementType::fromName("float"), InvalidArgument, "\"float\"", "f32");
  EXPECT_ERROR(ElementType("f32", 1, 2), InvalidArgument, "f32");
  EXPECT_ERROR(ElementType("my.type", 0, 2), InvalidArgument, "above zero");
}

TEST(Digest, IsThatOfTheSpec) {
  const std::string payload = noise(kMiB + 5);
  const XXH128_hash_t first = XXH3_128bits(payload.data(), kMiB);
  const XXH128_hash_t second = XXH3_128bits(&payload[kMiB], 5);
  const std::array<std::uint64_t, 5> words{first.low64, first.high64, second.low64, second.high64,
                                           payload.size()};
  const XXH128_hash_t expected = XXH3_128bits(words.data(), sizeof words);
  const Reader reader(memory(fileOf([&](Writer& out) { out.addOpaque({.name = "x"}, payload); })));
  EXPECT_EQ(reader.opaque("x").digest(), Hash(expected.high64, expected.low64));
}

}  // namespace
}  // namespace poppack::test
