#include <cmath>

#include "support/shell.hpp"

namespace poppack::test {
namespace {

class Values : public Shell {
 protected:
  std::string shown(const TensorInfo& info, Bytes payload, const std::string& flags = "",
                    std::uint32_t groups = 1) {
    writeFile(dir / "t.pop", fileOf([&](Writer& out) {
                out.addTensor({.name = "t", .replicaGroups = groups}, info, payload);
              }));
    return output("popinspect values t.pop t " + flags);
  }

  std::string valuesOf(ElementType::Standard type, std::uint64_t count, Bytes payload) {
    const std::string all = shown({type, {count}}, payload);
    const std::size_t start = all.find("values\n    ") + 11;
    return all.substr(start, all.size() - start - 1);
  }
};

TEST_F(Values, StatisticsLeaveOutNansAndCoverWhatIsNotPrinted) {
  EXPECT_EQ(
      shown({ElementType::F32, {2, 3}}, std::vector<float>{0.1F, NAN, -2, 4, 1.9F, 6}, "--limit 4"),
      "tensor \"t\": f32[2, 3], 6 elements\n"
      "  min   -2\n  max   6\n  mean  2\n  NaNs  1\n"
      "  values\n    0.1 nan -2\n    4 ...\n");
  EXPECT_EQ(shown({ElementType::F32, {0}}, {}), "tensor \"t\": f32[0], 0 elements\n  NaNs  0\n");
}

TEST_F(Values, LargeTensorIsReadToItsEnd) {
  std::vector<std::uint8_t> bytes(2 * kMiB + 1);
  bytes.back() = 0x90;
  EXPECT_THAT(shown({ElementType::I4, {2 * bytes.size()}}, bytes), HasSubstr("min   -7\n"));
}

TEST_F(Values, EachReplicaGroupStartsOnAByte) {
  EXPECT_THAT(shown({ElementType::U4, {1}}, "\xf1\xf2"sv, "", 2), HasSubstr("max   2\n"));
}

TEST_F(Values, IntegersAreExact) {
  EXPECT_EQ(valuesOf(ElementType::I64, 2, std::vector<std::int64_t>{INT64_MIN, INT64_MAX}),
            "-9223372036854775808 9223372036854775807");
  EXPECT_EQ(valuesOf(ElementType::U64, 1, std::vector{UINT64_MAX}), "18446744073709551615");
  EXPECT_EQ(valuesOf(ElementType::I2, 4, "\xe4"sv), "0 1 -2 -1");
  EXPECT_EQ(valuesOf(ElementType::Bool, 2, "\0\1"sv), "false true");
}

TEST_F(Values, SmallFloatsHaveTheirOwnRangesAndSpecialValues) {
  EXPECT_EQ(valuesOf(ElementType::F16, 3, "\xff\x7b\0\xfc\1\0"sv), "65504 -inf 5.9604645e-08");
  EXPECT_EQ(valuesOf(ElementType::BF16, 2, "\xc0\x3f\xc0\x7f"sv), "1.5 nan");
  EXPECT_EQ(valuesOf(ElementType::F8E4M3FN, 3, "\x7e\x7f\x80"sv), "448 nan -0");
  EXPECT_EQ(valuesOf(ElementType::F8E4M3FNUZ, 2, "\x7f\x80"sv), "240 nan");
  EXPECT_EQ(valuesOf(ElementType::F8E4M3B11FNUZ, 1, "\x7f"sv), "30");
  EXPECT_EQ(valuesOf(ElementType::F8E4M3, 2, "\x77\x78"sv), "240 inf");
  EXPECT_EQ(valuesOf(ElementType::F8E3M4, 1, "\x6f"sv), "15.5");
  EXPECT_EQ(valuesOf(ElementType::F8E5M2, 2, "\x7b\x7c"sv), "57344 inf");
  EXPECT_EQ(valuesOf(ElementType::F8E5M2FNUZ, 1, "\x7f"sv), "57344");
  EXPECT_EQ(valuesOf(ElementType::F8E8M0FNU, 3, "\x7f\x81\xff"sv), "1 4 nan");
  EXPECT_EQ(valuesOf(ElementType::F6E2M3FN, 2, "\xdf\x0f"sv), "7.5 -7.5");
  EXPECT_EQ(valuesOf(ElementType::F6E3M2FN, 1, "\x1f"sv), "28");
  EXPECT_EQ(valuesOf(ElementType::F4E2M1FN, 2, "\xf1"sv), "0.5 -6");
  EXPECT_EQ(valuesOf(ElementType::C128, 1, std::vector{0.1, -2.0}), "(0.1, -2)");
}

TEST_F(Values, UnknownTypeIsRefusedByName) {
  writeFile(dir / "t.pop", fileOf([](Writer& out) {
              out.addTensor("t", {ElementType("gguf.q8_0", 32, 34), {32}}, noise(34));
            }));
  EXPECT_THAT(complaint("popinspect values t.pop t"), HasSubstr("\"gguf.q8_0\" cannot be shown"));
}

}  // namespace
}  // namespace poppack::test
