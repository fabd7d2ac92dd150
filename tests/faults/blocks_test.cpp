// What disks, downloads and other processes do to runs of bytes.

#include <set>

#include "support/specimen.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

constexpr std::size_t kBlock = 4096;

using Payloads = std::set<std::pair<std::string, std::string>>;

bool completes(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// All that any way of reading hands out as good.
Payloads readable(const Reader& reader) {
  Payloads found;
  for (const Section& section : reader.sections()) {
    completes([&] { found.emplace(section.toString(), text(section.load())); });
    completes([&] { found.emplace(section.toString(), text(section.view())); });
  }
  return found;
}

Payloads readableByIndex(const std::string& file) {
  Payloads found;
  completes([&] { found = readable(Reader(memory(file))); });
  return found;
}

Payloads readableForward(const std::string& file) {
  Payloads found;
  completes([&] {
    StreamReader reader(memory(file));
    while (const auto section = reader.next()) {
      if (!section->original) found.emplace(section->info.toString(), text(reader.load()));
    }
  });
  return found;
}

class Blocks : public testing::Test {
 protected:
  void expectCaught(const std::string& damaged) {
    if (damaged == file) return;
    ++faults;
    EXPECT_FALSE(completes([&] { verify(memory(damaged)); }));
    EXPECT_TRUE(std::ranges::includes(sound, readableByIndex(damaged)));
    EXPECT_TRUE(std::ranges::includes(sound, readableForward(damaged)));
  }

  void TearDown() override {
    EXPECT_GE(faults, file.size() / kBlock);
    RecordProperty("faults", static_cast<int>(faults));
  }

  std::string block(std::size_t offset) const { return file.substr(offset, kBlock); }

  const std::string file = specimenFile('1') + fileOf([](Writer& out) {
                             out.addOpaque({.name = "plain"}, noise(3 * kBlock, 1));
                             out.beginOpaque({.name = "framed"}).write(noise(3 * kBlock, 2));
                           });
  const Payloads sound = readableByIndex(file);
  std::size_t faults = 0;
};

TEST_F(Blocks, AnyTwoSwapped) {
  for (std::size_t a = 0; a < file.size(); a += kBlock) {
    for (std::size_t b = 0; b < a; b += kBlock) {
      expectCaught(std::string(file).replace(a, kBlock, block(b)).replace(b, kBlock, block(a)));
      ASSERT_FALSE(HasFailure()) << a << " and " << b;
    }
  }
}

TEST_F(Blocks, AnyOneWrittenOverAnother) {
  for (std::size_t from = 0; from < file.size(); from += kBlock) {
    for (std::size_t to = 0; to < file.size(); to += kBlock) {
      expectCaught(std::string(file).replace(to, kBlock, block(from)));
      ASSERT_FALSE(HasFailure()) << from << " over " << to;
    }
  }
}

TEST_F(Blocks, AnyOneZeroedRepeatedOrLost) {
  for (std::size_t at = 0; at < file.size(); at += kBlock) {
    expectCaught(std::string(file).replace(at, kBlock, kBlock, '\0'));
    expectCaught(std::string(file).insert(at, block(at)));
    expectCaught(std::string(file).erase(at, kBlock));
    ASSERT_FALSE(HasFailure()) << at;
  }
}

class TwoBuilds : public testing::Test {
 protected:
  // Every different file that starts as the first build and ends as the second.
  std::vector<std::string> mixtures() const {
    std::vector<std::string> all;
    for (std::size_t seam = 0; seam < first.size(); ++seam) {
      if (first[seam] == second.at(seam)) continue;
      all.push_back(first.substr(0, seam + 1) + second.substr(seam + 1));
    }
    all.pop_back();  // That is the first build, whole.
    return all;
  }

  const std::string first = specimenSegment('1', "x");
  const std::string second = specimenSegment('2', "x");
  const TempDir dir;
  const fs::path path = dir / "a.pop";
};

TEST_F(TwoBuilds, DownloadResumedAtAnyByteNeverMixesThem) {
  const Payloads ofSecond = readableByIndex(second);
  const std::vector<std::string> files = mixtures();
  for (const std::string& mixed : files) {
    ASSERT_FALSE(completes([&] { verify(memory(mixed)); }));
    ASSERT_TRUE(std::ranges::includes(ofSecond, readableByIndex(mixed)));
  }
  EXPECT_GT(files.size(), 1000U);
  RecordProperty("faults", static_cast<int>(files.size()));
}

TEST_F(TwoBuilds, FileOverwrittenOrCutWhileOpenGivesItsOldBytesOrAnError) {
  const Payloads ofFirst = readableByIndex(first);
  int faults = 0;
  int noticed = 0;
  for (std::size_t size = 0; size < first.size(); size += 128) {
    for (const std::string& now : {first.substr(0, size), second.substr(0, size),
                                   first.substr(0, size) + second.substr(size)}) {
      writeFile(path, first);
      const Reader reader(path);
      writeFile(path, now);
      const Payloads found = readable(reader);
      ASSERT_TRUE(std::ranges::includes(ofFirst, found)) << size;
      ++faults;
      noticed += found == ofFirst ? 0 : 1;
    }
  }
  EXPECT_GT(noticed, faults / 3);
  RecordProperty("faults", faults);
}

}  // namespace
}  // namespace poppack::test
