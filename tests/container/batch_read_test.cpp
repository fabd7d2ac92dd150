#include <algorithm>
#include <fstream>
#include <random>

#include "support/doubles.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

class BatchView : public testing::Test {
 protected:
  BatchView() {
    const std::string plain = fileOf([&](Writer& out) {
      for (const auto& [name, bytes] : payloads_) out.addOpaque({.name = name}, bytes);
    });
    repack(Reader(memory(plain)), path_);
  }

  const TempDir folder_;
  const fs::path path_ = folder_ / "f";
  const std::map<std::string, std::string> payloads_{{"a", noise(3 * kMiB + 1)},
                                                     {"a again", noise(3 * kMiB + 1)},
                                                     {"b", noise(9000, 2)},
                                                     {"b again", noise(9000, 2)},
                                                     {"c", noise(9000, 3)},
                                                     {"d", "d"},
                                                     {"empty", ""}};
};

TEST_F(BatchView, GivesEachPayloadInTheOrderAskedForFromAnySource) {
  const Reader file(path_);
  const Reader inMemory(memory(readFile(path_)));
  ASSERT_EQ(file.opaque("a again").layout(), Layout::Duplicate);
  std::vector<Section> sections = file.sections();
  for (const Section& other : inMemory.sections()) sections.push_back(other);
  std::ranges::shuffle(sections, std::minstd_rand(1));
  const std::vector<View> views = file.view(sections);
  const std::vector<Buffer> buffers = file.viewCopyOnWrite(sections);
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const std::string& expected = payloads_.at(std::string(sections[i].name()));
    EXPECT_TRUE(sameBytes(views.at(i), expected));
    EXPECT_TRUE(sameBytes(buffers.at(i), expected));
  }
  EXPECT_TRUE(file.view({}).empty());
}

TEST_F(BatchView, ChangingOrFreeingOneBufferLeavesTheOthersAndTheFile) {
  const Reader reader(path_);
  std::vector<Buffer> buffers = reader.viewCopyOnWrite(reader.sections());
  for (std::size_t i = 0; i < buffers.size(); ++i) std::ranges::fill(buffers[i], std::byte(i));
  for (std::size_t freed = 0; freed < buffers.size(); ++freed) {
    for (std::size_t i = freed; i < buffers.size(); ++i) {
      EXPECT_TRUE(sameBytes(buffers[i], std::string(buffers[i].size(), static_cast<char>(i))));
    }
    buffers[freed] = {};
  }
  EXPECT_EQ(mappingsOf(path_), 0);
  verify(path_);
}

TEST_F(BatchView, PartIsPrivateAndOnlyItsChunksAreChecked) {
  std::string file = readFile(path_);
  const std::string& payload = payloads_.at("a");
  file[file.find(payload.substr(0, 64)) + 2 * kMiB] ^= 1;
  writeFile(path_, file);
  const Reader reader(path_);
  const Section section = reader.opaque("a");
  Buffer part = section.viewPartCopyOnWrite(kMiB - 3, 10);
  EXPECT_TRUE(sameBytes(part, payload.substr(kMiB - 3, 10)));
  std::ranges::fill(part, std::byte{});
  EXPECT_TRUE(sameBytes(section.view(kMiB - 3, 10), payload.substr(kMiB - 3, 10)));
  EXPECT_ERROR(section.viewPartCopyOnWrite(2 * kMiB + 9, 1), Corrupt, "\"a\"", "chunk 2");
  EXPECT_ERROR(section.viewPartCopyOnWrite(3 * kMiB, 2), InvalidArgument, "past its end");
  EXPECT_ERROR(reader.view(reader.sections()), Corrupt, "chunk 2");
  EXPECT_ERROR(reader.viewCopyOnWrite(reader.sections()), Corrupt, "chunk 2");
}

TEST_F(BatchView, RefusesWhatCannotBeMapped) {
  const Reader packed(memory(fileOf([](Writer& out) { out.addOpaque({.name = "z"}, prose(999)); },
                                    {.compression = Compression::Zstd})));
  EXPECT_ERROR(packed.view(packed.sections()), Unsupported, "\"z\"", "compressed");
  const Reader counted(std::make_shared<CountingSource>(memory(readFile(path_))));
  EXPECT_ERROR(counted.viewCopyOnWrite(counted.sections()), Unsupported, "cannot be mapped");
  const Reader cut(path_);
  fs::resize_file(path_, 3 * kMiB + 8192);
  EXPECT_ERROR(cut.view(cut.sections()), Truncated, "while open");
}

TEST_F(BatchView, UnderTrustGivesCheckedCopies) {
  std::atomic<int> shown = 0;
  const Trust trust = [&](const Reader&) {
    return [&](std::size_t, std::uint64_t, Bytes) { ++shown; };
  };
  const Reader reader(path_, {.trustedKeys = trust});
  const std::vector<View> views = reader.view(reader.sections());
  EXPECT_EQ(shown, 12);
  EXPECT_EQ(mappingsOf(path_), 0);
  EXPECT_TRUE(sameBytes(views.front(), payloads_.at("a")));
  EXPECT_ERROR(reader.view(Reader(path_).sections()), Untrusted, "without trustedKeys");
}

// More than a process may have mappings, than a load plans at once, and than are sorted in one go.
TEST(ManySections, AreLoadedMappedFoundAndVerified) {
  constexpr std::uint32_t kCount = 70'000;
  const TempDir folder;
  Writer out(folder / "f");
  for (std::uint32_t i = 0; i < kCount; ++i) {
    out.addTensor(std::to_string(i), {ElementType::U32}, std::array{i});
  }
  out.close();
  verify(folder / "f");
  const Reader reader(folder / "f", {.threads = 3});
  EXPECT_TRUE(sameBytes(reader.tensor("69999").load(), std::array{69'999U}));
  std::vector<Section> sections = reader.sections();
  std::ranges::reverse(sections);
  const std::vector<Buffer> loaded = reader.load(sections);
  const std::vector<Buffer> mapped = reader.viewCopyOnWrite(sections);
  EXPECT_EQ(mappingsOf(folder / "f"), 1);
  for (std::uint32_t i = 0; i < kCount; ++i) {
    const std::string expected = text(std::array{kCount - 1 - i});
    ASSERT_TRUE(text(loaded[i]) == expected && text(mapped[i]) == expected) << i;
  }

  const std::uint32_t untouched = 7;
  std::vector<std::uint32_t> values(kCount, untouched);
  std::vector<LoadRequest> requests;
  requests.reserve(sections.size());
  for (const Section& one : sections)
    requests.push_back({one, std::span(&values[requests.size()], 1)});
  requests.front().offset = 1;
  EXPECT_ERROR(reader.readInto(requests), InvalidArgument, "past its end");
  EXPECT_EQ(std::ranges::count(values, untouched), kCount);
}

}  // namespace
}  // namespace poppack::test
