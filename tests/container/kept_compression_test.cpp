#include <sstream>

#include "support/support.hpp"

namespace poppack::test {
namespace {

// At a level that a copy would not choose, so that encoding it anew would change its size.
std::string mixedFile() {
  const SectionOptions packed{.compression = Compression::Zstd};
  return fileOf(
      [&](Writer& out) {
        out.addOpaque({.name = "prose"}, prose(2 * kMiB + 5) + noise(kMiB), packed);
        out.addTensor("weights", {ElementType::BF16, {kMiB}}, weights(2 * kMiB, 2), packed);
        out.addOpaque({.name = "small"}, prose(5000), packed);
        out.addOpaque({.name = "mappable"}, prose(5000));
      },
      {.level = 9});
}

std::vector<std::uint64_t> storedSizesIn(const std::string& file) {
  verify(memory(file));
  std::vector<std::uint64_t> sizes;
  for (const Section& one : Reader(memory(file)).sections()) sizes.push_back(one.storedSize());
  return sizes;
}

TEST(KeptCompression, EachCopyStoresEachSectionAsItWas) {
  const std::string file = mixedFile();
  for (const unsigned threads : {1U, 3U}) {
    const WriterOptions writer{.threads = threads};
    std::ostringstream repacked;
    std::ostringstream merged;
    std::ostringstream recovered;
    repack(Reader(memory(file)), repacked, {.writer = writer});
    merge(Reader(memory(file)), merged, {.writer = writer});
    recover(memory(file), recovered, writer);
    for (const auto* copy : {&repacked, &merged, &recovered}) {
      EXPECT_EQ(storedSizesIn(copy->str()), storedSizesIn(file));
      EXPECT_TRUE(Reader(memory(copy->str())).opaque("mappable").isContiguous());
    }
  }
}

TEST(KeptCompression, GivesWayToTheOption) {
  std::ostringstream plain;
  repack(Reader(memory(mixedFile())), plain, {.writer = {.compression = Compression::None}});
  for (const Section& one : Reader(memory(plain.str())).sections()) EXPECT_TRUE(one.isContiguous());
  std::ostringstream packed;
  repack(Reader(memory(plain.str())), packed, {.writer = {.compression = Compression::Zstd}});
  for (const Section& one : Reader(memory(packed.str())).sections())
    EXPECT_FALSE(one.isContiguous());
}

TEST(KeptCompression, CopiesNothingThatIsDamagedOrUnsigned) {
  std::string file = mixedFile();
  const auto refuse = [](std::size_t, std::uint64_t chunk, Bytes) {
    if (chunk == 1) throw Error(ErrorCode::Untrusted, "forged");
  };
  std::ostringstream out;
  EXPECT_ERROR(
      repack(Reader(memory(file), {.trustedKeys = [&](const Reader&) { return refuse; }}), out),
      Untrusted, "prose", "forged");
  file[2000] ^= 1;
  EXPECT_ERROR(repack(Reader(memory(file)), out), Corrupt, "prose", "checksum");
}

}  // namespace
}  // namespace poppack::test
