#include <numeric>

#include "support/forgery.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

std::string compressedAs(const ElementType& type, const std::string& payload, int level = 3,
                         unsigned threads = 0) {
  return fileOf(
      [&](Writer& out) {
        out.addTensor("w", {type, {payload.size() / type.blockBytes()}}, payload);
      },
      {.compression = Compression::Zstd, .level = level, .threads = threads});
}

// Having checked that both readers give the payload back.
std::uint64_t storedSizeAs(const ElementType& type, const std::string& payload, int level = 3) {
  const std::string file = compressedAs(type, payload, level);
  const Section section = Reader(memory(file)).tensor("w");
  EXPECT_TRUE(sameBytes(section.load(), payload));
  StreamReader forward(memory(file));
  forward.next();
  EXPECT_TRUE(sameBytes(forward.load(), payload));
  return section.storedSize();
}

TEST(Planes, StoreEachFloatTypeNearItsEntropy) {
  using Type = ElementType;
  for (const auto& [type, width] : std::map<Type::Standard, std::size_t>{{Type::F16, 2},
                                                                         {Type::BF16, 2},
                                                                         {Type::C32, 2},
                                                                         {Type::F32, 4},
                                                                         {Type::C64, 4},
                                                                         {Type::F64, 8},
                                                                         {Type::C128, 8}}) {
    const std::string payload = weights(kMiB + 16 * 1001, width);
    // Six bits of each float are constant.
    const std::size_t entropy = payload.size() - payload.size() / width * 6 / 8;
    EXPECT_LT(storedSizeAs(type, payload), entropy + entropy / 200) << Type(type).name();
    EXPECT_GT(storedSizeAs(Type::U8, payload), entropy + entropy / 50);
  }
}

TEST(Planes, KeepEveryBitPatternAtEveryLength) {
  std::vector<std::uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), std::uint16_t{0});
  EXPECT_LT(storedSizeAs(ElementType::BF16, text(patterns)), 100'000U);
  for (const ElementType type : {ElementType::BF16, ElementType::F32, ElementType::F64}) {
    for (std::size_t count = 0; count < 140; ++count) {
      const std::size_t width = type.blockBytes();
      storedSizeAs(type, weights(width * count, width));
      EXPECT_LT(storedSizeAs(type, weights(width * (1024 + count), width)), width * (1024 + count));
    }
  }
}

TEST(Planes, GiveWayWhereZstdAloneIsSmaller) {
  const std::string dense = weights(kMiB, 4);
  std::string sparse(kMiB, '\0');
  std::string tiled;
  std::string fewValues;
  const std::string picks = noise(kMiB / 4);
  for (std::size_t i = 0; i < picks.size(); ++i) {
    const auto pick = static_cast<std::uint8_t>(picks[i]);
    if (pick < 20) sparse.replace(4 * i, 4, dense, 4 * i, 4);
    tiled.append(dense, 4 * (i % 3000), 4);
    fewValues.append(dense, 4 * std::size_t{pick}, 4);
  }
  for (const std::string& payload : {sparse, tiled, fewValues, std::string(kMiB, '\0')}) {
    EXPECT_LE(storedSizeAs(ElementType::F32, payload), storedSizeAs(ElementType::U8, payload));
  }
  EXPECT_EQ(storedSizeAs(ElementType::F32, noise(kMiB)), kMiB);

  // These repeat too far apart for a sample to show it.
  for (const std::size_t period : {kMiB / 8, 3 * kMiB / 16, kMiB / 4, kMiB / 2}) {
    std::string repeated;
    while (repeated.size() < kMiB) repeated.append(dense, 0, period);
    repeated.resize(kMiB);
    EXPECT_LE(storedSizeAs(ElementType::F32, repeated), period) << period;
  }
  // No probe meets this repeat, but a higher level makes no guess.
  const std::string early = dense.substr(0, kMiB / 4) + dense.substr(0, 3 * kMiB / 4);
  EXPECT_LT(storedSizeAs(ElementType::F32, early, 4), 3 * kMiB / 4);
}

TEST(Planes, DoNotDependOnThreadsAndKeepTheDigest) {
  const std::string payload = weights(2 * kMiB, 2) + prose(2 * kMiB) + weights(kMiB + 2, 2);
  const std::string file = compressedAs(ElementType::BF16, payload, 3, 1);
  EXPECT_TRUE(sameBytes(compressedAs(ElementType::BF16, payload, 3, 5), file));

  const Reader reader(memory(file));
  std::string range(kMiB + 2, '\0');
  reader.tensor("w").readInto(range, kMiB - 3);
  EXPECT_TRUE(sameBytes(range, payload.substr(kMiB - 3, range.size())));

  std::ostringstream plain;
  repack(reader, plain);
  const Reader unpacked(memory(plain.str()));
  EXPECT_EQ(unpacked.tensor("w").digest(), reader.tensor("w").digest());
  std::ostringstream again;
  repack(unpacked, again, {.writer = {.compression = Compression::Zstd}});
  EXPECT_TRUE(sameBytes(again.str(), file));
}

TEST(Planes, AnAliasOfAnotherTypeUsesItsOriginalsFilter) {
  const std::string payload = weights(8000, 2);
  const auto fill = [&](Writer& out) {
    out.addAlias({.name = "b"}, out.addTensor("a", {ElementType::BF16, {4000}}, payload),
                 TensorInfo{ElementType::F64, {1000}});
  };
  const Reader reader(memory(fileOf(fill, {.compression = Compression::Zstd})));
  EXPECT_TRUE(sameBytes(reader.tensor("b").load(), payload));
}

TEST(Planes, AFeedThatEndsInsideAFloatIsRefused) {
  const auto fill = [](Writer& out) {
    out.beginFeed({.name = "x"}, {ElementType::F32, {}}).write(weights(4001, 4));
  };
  EXPECT_ERROR(fileOf(fill, {.compression = Compression::Zstd}), Mismatch, "4001 bytes");
}

TEST(Planes, WithoutAFilterAreCorrupt) {
  Forgery file(compressedAs(ElementType::BF16, weights(8000, 2)));
  file.set<std::uint8_t>(file.section(0) + 9, 0).set<std::uint8_t>(file.entry(0) + 51, 0);
  EXPECT_ERROR(Reader(memory(file.sealed())).tensor("w").load(), Corrupt, "chunk 0", "no filter");
}

}  // namespace
}  // namespace poppack::test
