#include <atomic>
#include <map>
#include <sstream>

#include "support/forgery.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

class Recover : public testing::Test {
 protected:
  // Recovers `file`, requires all that comes out to be right, and gives the names.
  std::vector<std::string> namesSavedFrom(std::string file) {
    std::ostringstream out;
    recovery = recover(memory(std::move(file)), out);
    verify(memory(out.str()));
    const std::vector<Section> sections = Reader(memory(out.str())).sections();
    EXPECT_EQ(sections.size(), recovery.sectionsKept);
    EXPECT_EQ(static_cast<bool>(probe(memory(out.str()))), recovery.dropped.empty());
    for (const Section& section : sections) {
      EXPECT_TRUE(sameBytes(section.load(), payloads.at(std::string(section.name()))));
    }
    return namesOf(sections);
  }

  std::map<std::string, std::string> payloads{
      {"net", "machine code"},
      {"packed", prose(900)},
      {"tied", prose(900)},
      {"nested", fileOf([](Writer& out) { out.addOpaque({.name = "inner"}, "decoy"sv); })},
      {"later", "second segment"}};
  std::string first = fileOf([this](Writer& out) {
    out.addExecutable({.name = "net", .hash = 7}, payloads["net"]);
    out.addAlias({.name = "tied"},
                 out.addOpaque({.name = "packed"}, payloads["packed"], {Compression::Zstd}));
    out.addOpaque({.name = "nested"}, payloads["nested"], {.alignment = 4096});
  });
  std::string whole =
      first + fileOf([this](Writer& out) { out.addOpaque({.name = "later"}, payloads["later"]); });
  std::vector<std::string> all{"net", "packed", "tied", "nested", "later"};
  Recovery recovery;
};

TEST_F(Recover, SoundFileLosesNothing) {
  EXPECT_EQ(namesSavedFrom(whole), all);
  EXPECT_TRUE(recovery.dropped.empty());
  EXPECT_TRUE(namesSavedFrom(fileOf([](Writer&) {})).empty());
}

TEST_F(Recover, CutFileKeepsJustTheSectionsThatEndedBeforeTheCut) {
  const Forgery one(first);
  const Forgery two(whole.substr(first.size()));
  const std::vector<std::size_t> ends{one.endRecord(0) + 40, one.endRecord(1) + 40,
                                      one.endRecord(2) + 40, one.endRecord(3) + 40,
                                      first.size() + two.endRecord(0) + 40};
  for (std::size_t size = ends[0]; size < whole.size();
       size += whole[size] == 0 && size % 64 != 0 ? 64 - size % 64 : 1) {
    const auto count = std::ranges::count_if(ends, [&](std::size_t end) { return end <= size; });
    ASSERT_EQ(namesSavedFrom(whole.substr(0, size)), std::vector(all.begin(), all.begin() + count))
        << size;
    // Only an index record shows that a segment has no more sections.
    const bool complete = (size >= ends[3] + 40 && size <= first.size()) || size >= ends[4] + 40;
    ASSERT_EQ(recovery.dropped.empty(), complete) << size;
  }
}

TEST_F(Recover, AnyOneFlippedBitCostsAtMostThePayloadThatItHits) {
  const Forgery one(first);
  for (std::size_t offset = 0; offset < whole.size(); offset += whole[offset] == 0 ? 5 : 1) {
    std::string damaged = whole;
    damaged[offset] ^= 4;
    std::vector<std::string> expected = all;
    const auto loseIfWithin = [&](std::size_t begin, std::size_t end, const std::string& name) {
      if (offset >= begin && offset < end) std::erase(expected, name);
    };
    for (const std::string name : {"net", "nested", "later"}) {
      const std::size_t begin = whole.find(payloads[name], 1);
      loseIfWithin(begin, begin + payloads[name].size(), name);
    }
    for (const std::string name : {"packed", "tied"}) {
      loseIfWithin(one.firstFrame(1) + 40, one.endRecord(1), name);
    }
    ASSERT_EQ(namesSavedFrom(damaged), expected) << offset;
    ASSERT_EQ(recovery.dropped.size(), all.size() - expected.size()) << offset;
  }
}

TEST_F(Recover, DamagedPayloadIsFoundEvenWithoutAnIndex) {
  std::string damaged = first.substr(0, first.size() - 200);
  damaged[damaged.find("machine")] = 'M';
  EXPECT_THAT(namesSavedFrom(damaged), ElementsAre("packed", "tied", "nested"));
  EXPECT_THAT(recovery.dropped, ElementsAre(HasSubstr("executable \"net\": its payload fails")));
}

TEST_F(Recover, GoesOnAfterASegmentThatIsPartlyLost) {
  const Forgery one(first);
  whole[one.section(1)] ^= 1;
  whole[one.entry(0)] ^= 1;
  EXPECT_THAT(namesSavedFrom(whole), ElementsAre("net", "later"));
  EXPECT_THAT(recovery.dropped,
              ElementsAre(HasSubstr("up to byte " + std::to_string(first.size()))));
}

TEST_F(Recover, FileThatLostASectionFailsTheProbeAfterAnyRewrite) {
  const TempDir dir;
  first[first.find("decoy")] ^= 1;
  recover(memory(first), dir / "saved");
  repack(Reader(dir / "saved"), dir / "repacked");
  merge(Reader({memory(fileOf([](Writer&) {})), dir / "saved"}), dir / "merged");
  EXPECT_TRUE(recover(dir / "saved", dir / "again").dropped.empty());
  recover(memory(readFile(dir / "saved").substr(0, fs::file_size(dir / "saved") - 1)), dir / "cut");
  fs::copy(dir / "saved", dir / "appended");
  Writer::append(dir / "appended").close();
  for (const std::string& name : dir.list()) {
    SCOPED_TRACE(name);
    EXPECT_EQ(Reader::checkFileForValidExecutable(dir / name), std::nullopt);
    EXPECT_THAT(probe(dir / name, {.program = "net"}).error.value().what(),
                HasSubstr("incomplete"));
    EXPECT_EQ(Reader(dir / name).executable().loadText(), "machine code");
  }
}

TEST_F(Recover, ReplacesItsInputOnlyIfNothingIsLost) {
  const TempDir dir;
  std::string damaged = first;
  damaged[damaged.find("decoy")] ^= 1;
  writeFile(dir / "a.pop", damaged);
  makeLink("a.pop", dir / "link");
  EXPECT_ERROR(recover(dir / "a.pop", dir / "link"), Conflict, "another name", "\"nested\"");
  EXPECT_ERROR(recover(memory(damaged), dir / "a.pop"), Conflict, "another name");
  EXPECT_TRUE(sameBytes(readFile(dir / "a.pop"), damaged));

  writeFile(dir / "a.pop", first.substr(0, first.size() - 1));
  recover(dir / "a.pop", dir / "a.pop");
  EXPECT_EQ(Reader::checkFileForValidExecutable(dir / "a.pop"), 7);
}

TEST_F(Recover, NeverTakesAReadErrorForDamage) {
  struct FailsOnce final : Source {
    FailsOnce(const std::string& file, int call) : inner(memory(file)), callsLeft(call) {}
    std::string name() const override { return "flaky"; }
    std::uint64_t size() const override { return inner->size(); }
    void read(std::span<const ReadRequest> requests) const override {
      if (--callsLeft == 0) throw Error(ErrorCode::Io, "the disk is busy");
      inner->read(requests);
    }
    std::shared_ptr<Source> inner;
    mutable std::atomic<int> callsLeft;
  };
  for (const std::string& file : {whole, whole.substr(0, whole.size() - 1)}) {
    const auto counted = std::make_shared<FailsOnce>(file, 0);
    std::ostringstream out;
    recover(counted, out);
    ASSERT_LT(counted->callsLeft, -5);
    for (int call = 1; call <= -counted->callsLeft; ++call) {
      EXPECT_ERROR(recover(std::make_shared<FailsOnce>(file, call), out), Io, "the disk is busy")
          << call;
    }
  }
}

TEST_F(Recover, WritesNothingWhenNothingIsLeftOrTheFileIsNotOurs) {
  const TempDir dir;
  const std::string newer =
      Forgery(first).set<std::uint16_t>(8, 2).set<std::uint16_t>(first.size() - 120, 2).sealed();
  EXPECT_ERROR(recover(memory(first.substr(0, 100)), dir / "out"), Corrupt,
               "nothing can be recovered");
  EXPECT_ERROR(recover(memory(""), dir / "out"), NotPoppack, "empty");
  EXPECT_ERROR(recover(memory(std::string(4096, 'x') + first), dir / "out"), NotPoppack, "magic");
  EXPECT_ERROR(recover(memory(newer), dir / "out"), Unsupported, "version 2.0");
  EXPECT_TRUE(dir.list().empty());
}

}  // namespace
}  // namespace poppack::test
