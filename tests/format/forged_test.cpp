// Files whose checksums hold, but that come from a newer or a faulty writer.

#include "support/forgery.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

std::string original() {
  return fileOf([](Writer& out) {
    out.addOpaque({.name = "packed"}, prose(5000), {.compression = Compression::Zstd});
    const SectionId plain = out.addTensor("plain", {ElementType::U16, {2}}, "abcd"sv);
    out.addAlias({.name = "tied"}, plain);
  });
}

void loadAll(const std::string& file) {
  const Reader reader(memory(file));
  reader.load(reader.sections());
}

class Forged : public testing::Test {
 protected:
  Forgery file{original()};
};

TEST_F(Forged, ChecksumsAreThoseOfTheSpec) { EXPECT_TRUE(sameBytes(file.sealed(), original())); }

TEST_F(Forged, NewerMinorVersionAndReservedFieldsAreAccepted) {
  file.set<uint16_t>(10, 9).set<uint16_t>(file.footer() + 10, 9);
  file.set<uint8_t>(file.section(0) + 11, 1).set<uint64_t>(file.section(0) + 16, 77);
  file.set<uint32_t>(file.section(1) + 12, 5).set<uint8_t>(file.firstFrame(0) + 13, 1);
  file.set<uint32_t>(file.endRecord(0) + 4, 1).set<uint64_t>(file.indexRecord() + 16, 1);
  const auto source = memory(file.set<uint16_t>(file.footer() + 14, 1).sealed());
  verify(source);
  EXPECT_EQ(Reader(source).segments().at(0).version.minor, 9);
  EXPECT_EQ(text(Reader(source).tensor("plain").load()), "abcd");
}

TEST_F(Forged, NewerMajorVersionIsRefusedByName) {
  const auto source = memory(file.set<uint16_t>(8, 2).set<uint16_t>(file.footer() + 8, 2).sealed());
  EXPECT_ERROR(Reader{source}, Unsupported, "version 2.0");
  EXPECT_ERROR(verify(source), Unsupported, "version 2.0");
}

TEST_F(Forged, UnknownFeatureIsRefusedByName) {
  const auto source =
      memory(file.set<uint64_t>(16, 32).set<uint64_t>(file.footer() + 16, 32).sealed());
  EXPECT_ERROR(Reader{source}, Unsupported, "feature 5");
  EXPECT_ERROR(verify(source), Unsupported, "feature 5");
}

TEST_F(Forged, UnknownKindIsListedAndReadable) {
  const auto source = memory(file.setKind(0, 900).sealed());
  verify(source);
  const Reader reader(source);
  EXPECT_FALSE(reader.containsOpaque());
  EXPECT_EQ(reader.sections().at(0).toString(), "kind-900 \"packed\"");
  EXPECT_TRUE(sameBytes(reader.get(Kind{900}, "packed").load(), prose(5000)));
}

TEST_F(Forged, UnknownCodecOrFilterFailsThatSectionOnly) {
  Forgery filtered = file;
  file.set<uint8_t>(file.firstFrame(0) + 12, 9).set<uint8_t>(file.chunk(0) + 28, 9);
  filtered.set<uint8_t>(file.section(0) + 9, 8).set<uint8_t>(file.entry(0) + 51, 8);
  for (const auto& pair : {std::pair(file.sealed(), "codec 9"), {filtered.sealed(), "filter 8"}}) {
    const auto source = memory(pair.first);
    EXPECT_ERROR(Reader(source).opaque("packed").load(), Unsupported, "\"packed\"", pair.second);
    EXPECT_EQ(text(Reader(source).tensor("plain").load()), "abcd");
    EXPECT_ERROR(verify(source), Unsupported, pair.second);

    StreamReader stream(source);
    ASSERT_TRUE(stream.next());
    EXPECT_ERROR(stream.load(), Unsupported, "\"packed\"", pair.second);
    ASSERT_TRUE(stream.next());
    EXPECT_EQ(text(stream.load()), "abcd");
  }
}

TEST_F(Forged, InconsistentIndexIsRefusedByBothReaders) {
  const std::vector<std::function<void(Forgery&)>> faults{
      [](Forgery& f) { f.set<uint64_t>(f.entry(1) + 16, 41); },
      [](Forgery& f) { f.set<uint64_t>(f.entry(1) + 24, 3 * kMiB); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(1) + 32, UINT32_MAX); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(2) + 36, UINT32_MAX); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(1) + 40, 9); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(2) + 44, 2); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(2) + 44, 0); },
      [](Forgery& f) { f.set<uint16_t>(f.entry(2) + 48, 3); },
      [](Forgery& f) { f.set<uint8_t>(f.entry(1) + 50, 4); },
      [](Forgery& f) { f.set<uint8_t>(f.entry(1) + 52, 64); },
      [](Forgery& f) { f.set<uint64_t>(f.chunk(1) + 16, UINT64_MAX); },
      [](Forgery& f) { f.set<uint32_t>(f.chunk(0) + 24, UINT32_MAX); },
      [](Forgery& f) { f.set<uint8_t>(f.chunk(0) + 28, 0); },
      [](Forgery& f) { f.set<uint8_t>(f.chunk(1) + 28, 1); },
      [](Forgery& f) { f.set<uint32_t>(f.key(0), 0); },
      [](Forgery& f) { f.set<uint32_t>(f.key(0), UINT32_MAX); },
      [](Forgery& f) { f.set<uint32_t>(f.key(0) + 8, 3); },
      [](Forgery& f) { f.set<uint32_t>(f.entry(0) - 4, UINT32_MAX); },
      [](Forgery& f) { f.set<uint8_t>(f.footer() + 12, 1); },
      [](Forgery& f) { f.set<uint8_t>(f.footer() + 13, 1); },
      [](Forgery& f) { f.set<uint64_t>(f.footer() + 40, 8); },
      [](Forgery& f) { f.set<uint64_t>(f.footer() + 96, 2); },
      [](Forgery& f) { f.set<uint64_t>(f.footer() + 112, 2); },
      [](Forgery& f) { f.replace("u16", "u32"); },
      [](Forgery& f) { f.replace("u16", "\xff"); },
  };
  for (std::size_t i = 0; i < faults.size(); ++i) {
    Forgery faulty = file;
    faults[i](faulty);
    EXPECT_ERROR(loadAll(faulty.sealed()), Corrupt, "<memory>") << "fault " << i;
    EXPECT_ERROR(verify(memory(faulty.sealed())), Corrupt, "<memory>") << "fault " << i;
  }
}

TEST_F(Forged, VerifyFindsAnIndexThatTellsAnotherStory) {
  const auto source = memory(file.set<uint64_t>(file.entry(0), 1).sealed());
  EXPECT_NO_THROW(Reader{source});
  EXPECT_ERROR(verify(source), Corrupt, "the index and the sections disagree");
}

TEST_F(Forged, VerifyFindsTwoSectionsOfOneIdentity) {
  Forgery twins(fileOf([](Writer& out) {
    out.addOpaque({.name = "twin-a"}, "1"sv);
    out.addOpaque({.name = "twin-b"}, "2"sv);
  }));
  EXPECT_ERROR(verify(memory(twins.replace("twin-b", "twin-a").sealed())), Corrupt, "already has");
}

TEST_F(Forged, HugeClaimsAreRefusedBeforeAnythingIsAllocated) {
  const auto claiming = [&](std::size_t offset, auto value) {
    return memory(Forgery(file).set(offset, value).sealed());
  };
  EXPECT_ERROR(Reader{claiming(file.entry(0) + 24, UINT64_MAX)}, LimitExceeded, "maxDecodedSize");
  EXPECT_ERROR(Reader{claiming(file.footer() + 112, UINT64_MAX)}, LimitExceeded, "maxSections");
  EXPECT_ERROR(verify(claiming(file.section(1) + 16, UINT64_MAX)), LimitExceeded, "maxDecodedSize");
  EXPECT_ERROR(verify(claiming(file.section(0) + 4, UINT32_MAX)), LimitExceeded, "maxDescriptor");
  EXPECT_ERROR(verify(claiming(file.indexRecord() + 8, UINT64_MAX)), LimitExceeded, "maxIndexSize");
  EXPECT_ERROR(verify(claiming(file.firstFrame(0) + 8, UINT32_MAX)), Corrupt, "cannot be stored");
}

TEST(Limits, EachOneCanBeLowered) {
  const std::string segment = fileOf([](Writer& out) {
    out.addOpaque({.name = "first", .attributes = {{"list", Attribute::List{1}}}}, "12345"sv);
    out.addOpaque({.name = "second"}, ""sv);
  });
  const auto source = memory(segment + segment);
  const std::vector<std::pair<Limits, const char*>> cases{
      {{.maxSegments = 1}, "maxSegments"},      {{.maxSections = 1}, "maxSections"},
      {{.maxIndexSize = 99}, "maxIndexSize"},   {{.maxDescriptorSize = 9}, "maxDescriptorSize"},
      {{.maxNameLength = 5}, "maxNameLength"},  {{.maxNesting = 1}, "maxNesting"},
      {{.maxDecodedSize = 4}, "maxDecodedSize"}};
  for (const auto& lowered : cases) {
    const ReaderOptions options{.limits = lowered.first};
    EXPECT_ERROR(Reader(source, options).sections(), LimitExceeded, lowered.second);
    EXPECT_ERROR(verify(source, options), LimitExceeded, lowered.second);
  }
}

}  // namespace
}  // namespace poppack::test
