// Damages each byte of a file, and each call of the read function. Errors are fine, and wrong bytes
// are not.

#include "lite/host.hpp"
#include "support/specimen.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

struct Content {
  Attribute::Blob descriptor;
  std::string payload;
};

std::vector<Content> contentsOf(const std::string& file, bool hidesSignatures = false) {
  std::vector<Content> contents;
  for (const Section& section : Reader(memory(file)).sections()) {
    if (hidesSignatures && section.kind() == Kind::Signature) continue;
    contents.push_back({section.canonicalBytes(), section.loadText()});
  }
  return contents;
}

// Every layout and codec, a payload that is streamed, and two segments.
std::string damageSpecimen() {
  const auto fill = [](Writer& out) {
    out.addTensor("planes", {ElementType::BF16, {500}}, weights(1000, 2));
    out.addOpaque({.name = "raw"}, noise(1700), {.compression = Compression::None});
  };
  return specimenSegment('1', "") + fileOf(fill, {.compression = Compression::Zstd});
}

// Gives the first failure.
poppack_lite_status readAll(LiteFile& file, const std::vector<Content>& contents,
                            std::size_t scratchSize) {
  poppack_lite_status first = file.open(scratchSize);
  EXPECT_EQ(file.reader.section_count, first == POPPACK_LITE_OK ? contents.size() : 0);
  for (std::size_t i = 0; i < file.reader.section_count; ++i) {
    const poppack_lite_section section = file.section(i);
    poppack_lite_value map;
    EXPECT_TRUE(poppack_lite_describe(&section, &map) == POPPACK_LITE_OK &&
                bytesOf(map) == contents.at(i).descriptor);
    for (const std::size_t offset : {std::size_t{0}, contents[i].payload.size() / 2}) {
      const std::string got = file.read(section, offset);
      EXPECT_TRUE(got == (file.status == POPPACK_LITE_OK ? contents[i].payload.substr(offset)
                                                         : std::string(got.size(), 0)));
      if (first == POPPACK_LITE_OK) first = file.status;
    }
    const void* bytes = nullptr;
    if (poppack_lite_view(&section, 0, section.size, &bytes) == POPPACK_LITE_OK) {
      EXPECT_TRUE(contents[i].payload ==
                  std::string_view(static_cast<const char*>(bytes), section.size));
    }
  }
  return first;
}

TEST(LiteDamage, FlippedBitInAnyByteIsNeverReturned) {
  const std::string sound = damageSpecimen();
  const std::vector<Content> contents = contentsOf(sound);
  LiteFile inPlace(sound, Way::InPlace);
  LiteFile copied(sound, Way::ByFunction);
  std::size_t found = 0;
  for (std::size_t offset = 0; offset < sound.size(); ++offset) {
    inPlace.bytes[offset] = copied.bytes[offset] =
        static_cast<char>(sound[offset] ^ 1 << offset % 8);
    const poppack_lite_status status = readAll(inPlace, contents, 1 << 14);
    EXPECT_EQ(readAll(copied, contents, 1 << 14), status);
    found += status == POPPACK_LITE_OK ? 0 : 1;
    inPlace.bytes[offset] = copied.bytes[offset] = sound[offset];
    ASSERT_FALSE(HasFailure()) << offset;
  }
  // The rest is in records and padding, which a reader that uses the index never sees.
  const Reader reader(memory(sound));
  std::size_t used = 40;
  for (const SegmentInfo& segment : reader.segments()) used += segment.indexSize + 128;
  for (const Section& section : reader.sections()) used += section.storedSize();
  EXPECT_EQ(found, used);
}

TEST(LiteDamage, EveryTruncationSaysSoExceptBetweenSegments) {
  LiteFile file(damageSpecimen(), Way::ByFunction);
  const std::uint64_t between = Reader(memory(file.bytes)).segments().front().size;
  for (; file.bytes.pop_back(), !file.bytes.empty();) {
    file.input.size = file.bytes.size();
    const auto wanted = file.input.size == between ? POPPACK_LITE_OK : POPPACK_LITE_TRUNCATED;
    poppack_lite_hash hash;
    ASSERT_EQ(poppack_lite_probe(&file.input, &hash), wanted) << file.input.size;
    ASSERT_EQ(file.open(), wanted) << file.input.size;
  }
}

// Fails the first read, then the second, and so on. Then has each give other bytes.
void sweepReads(const std::string& sound, const std::vector<std::string>& keys,
                std::size_t spareScratch) {
  const std::vector<Content> contents = contentsOf(sound, !keys.empty());
  LiteFile file(sound, Way::ByFunction, keys);
  ASSERT_EQ(file.open(), POPPACK_LITE_OK);
  const std::size_t scratchSize = file.reader.scratch_needed + spareScratch;
  int calls = 0;
  file.onRead = [&](std::uint64_t, std::span<char>) { return ++calls > 0; };
  ASSERT_EQ(readAll(file, contents, scratchSize), POPPACK_LITE_OK);
  ASSERT_GT(calls, 4);
  for (int nth = calls; nth > 0; --nth) {
    for (const bool fails : {true, false}) {
      int left = nth;
      file.onRead = [&](std::uint64_t, std::span<char> out) {
        if (--left == 0 && !fails) out.back() ^= 1;
        return left != 0 || !fails;
      };
      EXPECT_THAT(readAll(file, contents, scratchSize),
                  fails ? testing::AnyOfArray({POPPACK_LITE_IO})
                        : testing::AnyOfArray({POPPACK_LITE_CORRUPT, POPPACK_LITE_CORRUPT_PAYLOAD}))
          << "call " << nth;
    }
  }
}

TEST(LiteFaults, ReadThatFailsOrLiesIsAnError) {
  sweepReads(damageSpecimen(), {}, 4096);
  sweepReads(fileOf([](Writer& out) { out.addOpaque({}, noise(3000)); }), {}, 512);
}

TEST(LiteFaults, ReadThatFailsOrLiesIsAnErrorWithKeys) {
  for (const char* name : {"/signatures-1/appended.pop", "/signatures-2/p256.pop"}) {
    const std::string sound = readFile(POPPACK_FROZEN + std::string(name));
    sweepReads(sound, signersOf(memory(sound)), 4096);
  }
}

}  // namespace
}  // namespace poppack::test
