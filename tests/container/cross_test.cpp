#include <cstring>
#include <map>
#include <sstream>

#include "support/doubles.hpp"
#include "support/forgery.hpp"
#include "support/kernels.hpp"

namespace poppack::test {
namespace {

using Kernels = std::vector<std::string>;

const WriterOptions kCrossWriting{.compression = Compression::Cross};

std::string copyOf(const std::string& file, const RewriteOptions& options = {}) {
  std::ostringstream copy;
  repack(Reader(memory(file)), copy, options);
  return copy.str();
}

std::uint64_t storedIn(const std::string& file) {
  std::uint64_t size = 0;
  for (const Section& section : Reader(memory(file)).sections()) size += section.storedSize();
  return size;
}

void expectHolds(const std::string& file, const Kernels& kernels,
                 const ReaderOptions& options = {}) {
  verify(memory(file), options);
  const Reader reader(memory(file), options);
  const std::vector<Buffer> loaded = reader.load(reader.sections());
  ASSERT_EQ(loaded.size(), kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i)
    EXPECT_TRUE(sameBytes(loaded[i], kernels[i])) << i;
}

FormatVersion versionOf(const std::string& file) {
  return Reader(memory(file)).segments().front().version;
}

// On a server, and in little memory however much padding it has.
class PaddedFile final : public Sink, public Source {
 public:
  std::string name() const override { return "padded"; }
  bool isRemote() const override { return true; }
  std::uint64_t size() const override { return size_; }
  void commit() override {}

  void write(Bytes bytes) override {
    static const std::string kZeros(16 << 10, '\0');
    for (std::size_t at = 0; at < bytes.size(); at += kZeros.size()) {
      const Bytes part = bytes.subspan(at, std::min(kZeros.size(), bytes.size() - at));
      if (std::memcmp(part.data(), kZeros.data(), part.size()) != 0) parts_[size_] = text(part);
      size_ += part.size();
    }
  }

  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) {
      std::memset(out.data(), 0, out.size());
      for (auto part = std::prev(parts_.upper_bound(offset));
           part != parts_.end() && part->first < offset + out.size(); ++part) {
        const auto& [start, bytes] = *part;
        const std::uint64_t begin = std::max(start, offset);
        const std::uint64_t end = std::min(start + bytes.size(), offset + out.size());
        if (begin < end) std::memcpy(&out[begin - offset], &bytes[begin - start], end - begin);
      }
    }
  }

 private:
  std::map<std::uint64_t, std::string> parts_;
  std::uint64_t size_ = 0;
};

void padToNextMiB(Writer& out, std::size_t number) {
  out.addOpaque({.name = "pad" + std::to_string(number)}, "x"sv,
                {.compression = Compression::None, .alignment = kMiB});
}

class CrossCompression : public testing::Test {
 protected:
  const Kernels kernels = kernelsOf(60, 4000, 3);
  const std::string file = libraryOf(kernels);
};

TEST_F(CrossCompression, IsSmallAndChangesNoDigest) {
  const std::string alone = libraryOf(kernels, {.compression = Compression::Zstd});
  EXPECT_LT(storedIn(file), storedIn(alone) / 5);
  EXPECT_EQ(versionOf(file), (FormatVersion{1, 3}));
  EXPECT_EQ(versionOf(alone), (FormatVersion{1, 0}));
  const Reader reader(memory(file));
  EXPECT_EQ(reader.executable("k59").digest(), Reader(memory(alone)).executable("k59").digest());
  EXPECT_EQ(reader.executable("k59").compression(), Compression::Cross);
  EXPECT_TRUE(probe(memory(file), {.program = "k59"}));
  expectHolds(file, kernels);
}

TEST_F(CrossCompression, IsReadInEveryWay) {
  const TempDir dir;
  writeFile(dir / "a.pop", file);
  verify(dir / "a.pop");
  const std::vector<Section> sections = Reader(dir / "a.pop").sections();
  PipeStream pipe(file);
  StreamReader piped(pipe);
  StreamReader seeking(dir / "a.pop");
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    EXPECT_TRUE(sameBytes(sections[i].load(), kernels[i]));
    std::string part(10, '\0');
    sections[i].readInto(part, 999);
    EXPECT_EQ(part, kernels[i].substr(999, 10));
    sections[i].stream()->seekg(5).read(part.data(), 10);
    EXPECT_EQ(part, kernels[i].substr(5, 10));
    for (StreamReader* forward : {&piped, &seeking}) {
      ASSERT_TRUE(forward->next());
      EXPECT_TRUE(i % 4 != 3 || sameBytes(forward->load(), kernels[i]));
    }
  }
  EXPECT_FALSE(piped.next());
  EXPECT_ERROR(sections.back().view(), Unsupported, "--no-compress");
  Buffer staging(kMiB);
  Kernels staged(kernels.size());
  readThrough(sections, staging, [&](std::span<const StagedRange> ranges) {
    for (const StagedRange& range : ranges) staged[range.section] += text(range.bytes);
  });
  EXPECT_TRUE(staged == kernels);
}

TEST_F(CrossCompression, TakesOneReadForAChainAndReadsNoParentTwice) {
  const auto counted = std::make_shared<CountingSource>(memory(file));
  const Reader reader(counted);
  counted->reset();
  reader.executable("k59").load();
  EXPECT_EQ(counted->calls, 1);
  EXPECT_GT(counted->ranges, 2);
  counted->reset();
  std::vector<Section> backwards = reader.sections();
  std::ranges::reverse(backwards);
  EXPECT_TRUE(sameBytes(reader.load(backwards).front(), kernels.back()));
  EXPECT_EQ(counted->bytes, storedIn(file));
}

TEST_F(CrossCompression, NamesADamagedParentAndRecoversTheOtherFamilies) {
  std::string damaged = file;
  damaged[damaged.find(kernels[1].substr(100, 50))] ^= 1;
  const Reader reader(memory(damaged), {.skipPayloadVerification = true});
  EXPECT_ERROR(reader.executable("k4").load(), Corrupt, "\"k4\"", "its parent in executable \"k1\"",
               "fails its checksum");
  EXPECT_TRUE(sameBytes(reader.executable("k59").load(), kernels[59]));
  EXPECT_ERROR(verify(memory(damaged)), Corrupt, "\"k1\"");
  EXPECT_ERROR(copyOf(damaged), Corrupt, "\"k1\"");

  std::ostringstream saved;
  const Recovery recovery = recover(memory(damaged), saved);
  EXPECT_THAT(recovery.dropped,
              testing::Contains(testing::AllOf(HasSubstr("\"k4\""), HasSubstr("\"k1\""))));
  EXPECT_GE(recovery.sectionsKept, 40);
  EXPECT_EQ(recovery.sectionsKept + recovery.dropped.size(), kernels.size());
  verify(memory(saved.str()));
  const SegmentInfo segment = Reader(memory(saved.str())).segments().front();
  EXPECT_TRUE(segment.isIncomplete);

  std::ostringstream fromRecords;
  recover(memory(saved.str().substr(0, saved.str().size() - 1)), fromRecords);
  EXPECT_TRUE(sameBytes(fromRecords.str(), saved.str()));

  std::string withoutIndex = saved.str();
  withoutIndex[withoutIndex.size() - 200] ^= 1;
  std::ostringstream again;
  recover(memory(withoutIndex), again);
  EXPECT_TRUE(sameBytes(again.str(), saved.str()));
}

TEST_F(CrossCompression, IsRecoveredFromItsRecords) {
  std::ostringstream saved;
  EXPECT_THAT(recover(memory(file.substr(0, file.size() - 1)), saved).dropped, ElementsAre());
  EXPECT_TRUE(sameBytes(saved.str(), file));
}

TEST_F(CrossCompression, IsKeptByACopyUnlessAnotherIsAsked) {
  const std::string small = libraryOf(kernels, {.compression = Compression::Cross, .level = 19});
  ASSERT_NE(small, file);
  expectHolds(small, kernels);
  EXPECT_TRUE(sameBytes(
      libraryOf(kernels, {.compression = Compression::Cross, .level = 19, .threads = 1}), small));
  EXPECT_TRUE(sameBytes(copyOf(small), small));
  for (const Compression other : {Compression::None, Compression::Zstd}) {
    const std::string plain = libraryOf(kernels, {.compression = other});
    EXPECT_TRUE(sameBytes(copyOf(file, {.writer = {.compression = other}}), plain));
    EXPECT_TRUE(sameBytes(copyOf(plain, {.writer = kCrossWriting}), file));
  }
}

TEST_F(CrossCompression, FindsNewParentsForThoseThatACopyDrops) {
  const auto isKept = [](std::size_t number) { return number >= 3 && number % 5 != 0; };
  Kernels kept;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (isKept(i)) kept.push_back(kernels[i]);
  }
  const std::string fewer =
      copyOf(file, {.keep = [&](const Section& section) {
               return isKept(std::stoul(std::string(section.name().substr(1))));
             }});
  expectHolds(fewer, kept);
  EXPECT_LT(storedIn(fewer), storedIn(file) * 5 / 4);
}

TEST_F(CrossCompression, IsAppendedAndMergedWithTiesAndVariants) {
  const TempDir dir;
  const Target device{{{"arch", "sm_90"}}};
  writeFile(dir / "a.pop",
            fileOf([&](Writer& out) { out.addOpaque({.name = "plain"}, kernels[0]); }));
  Writer out = Writer::append(dir / "a.pop", kCrossWriting);
  out.addOpaque({.name = "mapped"}, kernels[0], {.compression = Compression::None});
  out.addExecutable({.name = "net"}, kernels[3]);
  out.addAlias({.name = "tied"}, out.addExecutable({.name = "net", .target = device}, kernels[6]));
  out.addOpaque({.name = "equal"}, kernels[6]);
  out.addOpaque({.name = "child"}, kernels[9]);
  out.close();
  std::ostringstream merged;
  merge(Reader(dir / "a.pop"), merged);
  for (const std::string& one : {readFile(dir / "a.pop"), merged.str()}) {
    expectHolds(
        one, {kernels[0], kernels[0], kernels[3], kernels[6], kernels[6], kernels[6], kernels[9]});
    const Reader reader(memory(one));
    EXPECT_TRUE(sameBytes(reader.executable("net", device).load(), kernels[6]));
    EXPECT_TRUE(sameBytes(reader.opaque("mapped").view(), kernels[0]));
    EXPECT_LT(reader.opaque("child").storedSize(), 1000);
  }
  EXPECT_EQ(Reader(memory(merged.str())).opaque("equal").layout(), Layout::Duplicate);
}

TEST_F(CrossCompression, GoesWithDeltasBothWays) {
  Kernels next = kernels;
  for (std::string& kernel : next) kernel.insert(50, "new");
  for (const std::string& kernel : kernelsOf(8, 3000, 4)) next.push_back(noise(3000) + kernel);
  const std::string delta =
      libraryOf(next, {.compression = Compression::Cross, .bases = {memory(file)}});
  const Reader reader(memory(delta));
  EXPECT_TRUE(reader.executable("k59").baseDigest());
  EXPECT_LT(reader.executable("k59").storedSize(), 200);
  EXPECT_FALSE(reader.executable("k67").baseDigest());
  EXPECT_LT(reader.executable("k67").storedSize(), 1000);
  expectHolds(delta, next, {.bases = {memory(file)}});

  std::string held(next.back().size(), '\0');
  reader.updateInPlace(std::vector<LoadRequest>{{reader.executable("k67"), held}});
  EXPECT_TRUE(sameBytes(held, next.back()));
}

TEST_F(CrossCompression, RefusesForgedChains) {
  const auto withDistance = [&](std::uint16_t distance) {
    Forgery forgery(file);
    forgery.set(forgery.firstFrame(4) + 14, distance).set(forgery.chunk(4) + 30, distance);
    return memory(forgery.sealed());
  };
  for (const std::uint16_t distance : {std::uint16_t{0}, std::uint16_t{5}}) {
    EXPECT_ERROR(Reader(withDistance(distance)).executable("k4").load(), Corrupt, "distance");
    EXPECT_ERROR(verify(withDistance(distance)), Corrupt, "distance");
  }
  EXPECT_ERROR(verify(withDistance(1)), Corrupt, "\"k4\"");
}

TEST_F(CrossCompression, ReadsAgainWhatAStreamFailedOn) {
  std::string changing = file;
  const std::size_t inParent = changing.find(kernels[1].substr(100, 50));
  const Reader reader(Source::fromMemory(Bytes(changing), nullptr));
  const auto stream = reader.executable("k4").stream();
  std::string bytes(kernels[4].size(), '\0');
  changing[inParent] ^= 1;
  EXPECT_ERROR(stream->read(bytes.data(), std::ssize(bytes)), Corrupt, "\"k1\"");
  changing[inParent] ^= 1;
  stream->clear();
  stream->seekg(0).read(bytes.data(), std::ssize(bytes));
  EXPECT_TRUE(sameBytes(bytes, kernels[4]));
}

TEST_F(CrossCompression, IsDecodedForACopyOfSignatures) {
  Forgery forgery(fileOf(
      [&](Writer& out) {
        out.addOpaque({.name = "root"}, kernels[0]);
        out.addOpaque({.name = "child"}, kernels[3]);
      },
      kCrossWriting));
  for (const std::size_t number : {0U, 1U}) {
    forgery.setKind(number, static_cast<std::uint16_t>(Kind::Signature));
  }
  const std::string copy = copyOf(file + forgery.sealed());
  verify(memory(copy));
  EXPECT_NE(copy.find(kernels[3], file.size()), std::string::npos);
}

TEST(CrossReading, KeepsTheParentsOfAPipeHoweverMuchItFetchesOfABase) {
  constexpr std::size_t kCount = 350;
  const Kernels kernels = kernelsOf(2 * kCount + 2, 300, kCount + 1);
  const auto addChild = [&](Writer& out, std::size_t i) {
    out.addExecutable({.name = kernelName(i)}, kernels[kCount + 1 + i]);
  };
  const auto base = std::make_shared<PaddedFile>();
  Writer whole(base, kCrossWriting);
  for (std::size_t i = 0; i < kCount; ++i) {
    whole.addOpaque({.name = "root" + std::to_string(i)}, kernels[i]);
    addChild(whole, i);
    padToNextMiB(whole, i);
  }
  whole.close();
  PipeStream pipe(fileOf(
      [&](Writer& out) {
        out.addOpaque({.name = "new root"}, kernels[kCount]);
        for (std::size_t i = 0; i < kCount; ++i) addChild(out, i);
        out.addOpaque({.name = "new child"}, kernels.back());
      },
      {.compression = Compression::Cross, .bases = {base}}));
  StreamReader reader(pipe, {.bases = {base}});
  for (std::size_t i = 0; i < kCount + 2; ++i) ASSERT_TRUE(reader.next());
  EXPECT_TRUE(sameBytes(reader.load(), kernels.back()));
}

TEST(CrossWriting, OfOneSectionNeedsAWriterThatHasIt) {
  const auto add = [](Writer& out) {
    EXPECT_ERROR(out.addOpaque({}, "a"sv, {.compression = Compression::Cross}), InvalidArgument,
                 "Writer");
  };
  EXPECT_EQ(fileOf(add), fileOf([](Writer&) {}));
}

TEST(CrossWriting, IsNeverLargerAndKeepsBytePlanes) {
  const auto fill = [](Writer& out) {
    out.addTensor("w", {ElementType::BF16, {5000}}, weights(10'000, 2));
    for (const std::size_t size : {0U, 1U, 17U, 300U, 9000U, 9001U}) {
      out.addOpaque({.name = "prose" + std::to_string(size)}, prose(size));
      out.addOpaque({.name = "noise" + std::to_string(size)}, noise(size, size));
      out.addOpaque({.name = "zeros" + std::to_string(size)}, std::string(size, '\0'));
    }
  };
  for (const std::optional<int> level : {std::optional<int>(), {1}, {3}, {19}}) {
    const std::string file = fileOf(fill, {.compression = Compression::Cross, .level = level});
    verify(memory(file));
    const Reader alone(memory(fileOf(fill, {.compression = Compression::Zstd, .level = level})));
    for (const Section& section : Reader(memory(file)).sections()) {
      EXPECT_LE(section.storedSize(), alone.get(section.kind(), section.name()).storedSize());
    }
    EXPECT_EQ(Reader(memory(file)).tensor("w").storedSize(), alone.tensor("w").storedSize());
  }
}

TEST(CrossWriting, HasTheSameBytesOnAnyThreadsAndShortChains) {
  // More than one round. Some have a parent by their sketch that then saves too little.
  Kernels kernels = kernelsOf(1100, 300, 2);
  for (std::size_t i = 0; i < kernels.size(); i += 9) kernels[i] = std::string(200 + i % 50, 'a');
  const std::string file = libraryOf(kernels, {.compression = Compression::Cross, .threads = 1});
  EXPECT_TRUE(
      sameBytes(libraryOf(kernels, {.compression = Compression::Cross, .threads = 5}), file));
  EXPECT_TRUE(sameBytes(copyOf(file, {.deduplicate = false}), file));
  const auto counted = std::make_shared<CountingSource>(memory(file));
  const std::vector<Section> sections = Reader(counted).sections();
  for (std::size_t i = 0; i < sections.size(); i += 7) {
    counted->reset();
    EXPECT_TRUE(sameBytes(sections[i].load(), kernels[i]));
    EXPECT_LE(counted->ranges, 24);
  }
}

TEST(CrossWriting, FindsParentsAmongTheChunksOfLargePayloads) {
  const std::string chunk = noise(kMiB);
  const Kernels large{chunk + "moved" + chunk + "!", chunk.substr(7) + chunk.substr(3, 5000)};
  const std::string file =
      libraryOf(large, {.compression = Compression::Cross, .level = 3, .threads = 3});
  EXPECT_LT(file.size(), kMiB + kMiB / 8);
  expectHolds(file, large, {.threads = 3});
  PipeStream pipe(file);
  verify(pipe, {.threads = 3});
}

TEST(CrossWriting, TakesNoParentFromBeyondTheReachOfAPipe) {
  const Kernels kernels = kernelsOf(3, 4000);
  const auto file = std::make_shared<SparseFile>();
  Writer out(file, kCrossWriting);
  out.addExecutable({.name = "near"}, kernels[0]);
  for (int i = 0; i < 16; ++i) {
    out.addOpaque({.name = kernelName(i)}, file->zeros(), {.compression = Compression::None});
  }
  out.addExecutable({.name = "far"}, kernels[1]);
  out.addExecutable({.name = "child"}, kernels[2]);
  out.close();
  const Reader reader(file);
  EXPECT_EQ(reader.executable("far").storedSize(), kernels[1].size());
  EXPECT_LT(reader.executable("child").storedSize(), 1000);
  EXPECT_TRUE(sameBytes(reader.executable("child").load(), kernels[2]));
}

TEST(CrossWriting, StartsANewChainWherePaddingHasStretchedOne) {
  const Kernels kernels = kernelsOf(4, 4000);
  const auto file = std::make_shared<PaddedFile>();
  Writer out(file, kCrossWriting);
  out.addExecutable({.name = "root"}, kernels[0]);
  for (std::size_t i = 0; i < 255; ++i) padToNextMiB(out, i);
  out.addExecutable({.name = "near"}, kernels[1]);
  for (std::size_t i = 255; i < 257; ++i) padToNextMiB(out, i);
  out.addExecutable({.name = "far"}, kernels[2]);
  out.addExecutable({.name = "child"}, kernels[3]);
  out.close();
  const Reader reader(file);
  EXPECT_LT(reader.executable("near").storedSize(), 1000);
  EXPECT_EQ(reader.executable("far").storedSize(), kernels[2].size());
  EXPECT_LT(reader.executable("child").storedSize(), 1000);
  const std::vector<Buffer> loaded = reader.load(reader.sections(Kind::Executable));
  for (std::size_t i = 0; i < kernels.size(); ++i) EXPECT_TRUE(sameBytes(loaded.at(i), kernels[i]));
}

}  // namespace
}  // namespace poppack::test
