// Failing calls in what changes no file, or may give less than everything.

#include "faults/injection.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

class FailingCalls : public testing::Test {
 protected:
  FailingCalls() { writeFile(path, file); }

  // Runs `work` under each fault in turn, and then `check`, which is told whether it completed.
  void strikeEach(std::initializer_list<Fault> kinds, const std::function<void()>& work,
                  const std::function<void(bool)>& check) {
    int faults = 0;
    for (const Fault fault : kinds) {
      for (std::int64_t nth = 1; !HasFailure(); ++nth, ++faults) {
        SCOPED_TRACE(nth);
        bool completed = false;
        try {
          const Injection injection(fault, nth);
          work();
          completed = true;
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), fault == Fault::NoMemory ? ErrorCode::OutOfMemory : ErrorCode::Io)
              << error.what();
        } catch (const std::bad_alloc&) {
          EXPECT_EQ(fault, Fault::NoMemory);
        }
        check(completed);
        if (Injection::fired()) continue;
        EXPECT_TRUE(completed && nth > 1);
        break;
      }
    }
    RecordProperty("faults", faults);
  }

  const std::string payload = prose(900);
  const std::string file = fileOf([this](Writer& out) {
    out.addExecutable({.name = "net", .hash = 7}, payload);
    out.addOpaque({.name = "packed"}, payload, {.compression = Compression::Zstd});
  });
  const CapturedLog log;
  const TempDir dir;
  const fs::path path = dir / "a.pop";
};

TEST_F(FailingCalls, VerifyNeverCallsASoundFileDamagedNorADamagedOneSound) {
  writeFile(dir / "bad.pop", std::string(file).replace(file.find("line"), 1, "L"));
  const fs::path bad = dir / "bad.pop";
  strikeEach(
      {Fault::IoError, Fault::NoMemory},
      [&] {
        verify(path);
        try {
          verify(bad);
        } catch (const Error& error) {
          if (error.code() != ErrorCode::Corrupt) throw;
          if (std::string_view(error.what()).ends_with("fails its checksum")) return;
        }
        throw std::logic_error("the damage was missed, or its message was cut short");
      },
      [](bool) {});
}

TEST_F(FailingCalls, StreamsGiveEverythingOrThrow) {
  std::string byIndex;
  std::string forward;
  strikeEach(
      {Fault::IoError, Fault::NoMemory},
      [&] {
        std::getline(*Reader(path).opaque("packed").stream(), byIndex, '\0');
        StreamReader reader(path);
        reader.next();
        std::getline(reader.stream(), forward, '\0');
      },
      [&](bool completed) {
        EXPECT_TRUE(!completed || (byIndex == payload && forward == payload));
      });
}

TEST_F(FailingCalls, RefusedDirectIoWarnsOnceAndReadsAsUsual) {
  Buffer loaded;
  std::size_t warnings = 0;
  std::size_t fallBacks = 0;
  strikeEach(
      {Fault::IoError}, [&] { loaded = Reader(path, {.directIo = true}).executable().load(); },
      [&](bool completed) {
        const std::size_t fresh = log.messages().size() - warnings;
        warnings += fresh;
        EXPECT_LE(fresh, 1U);
        if (!completed) return;
        EXPECT_TRUE(sameBytes(loaded, payload));
        fallBacks += fresh;
      });
  EXPECT_GE(fallBacks, 2U);  // Refused at the opening, and at a read.
  EXPECT_THAT(log.messages(), testing::Each(HasSubstr("reading through the page cache")));
}

TEST_F(FailingCalls, WhatPromisesNotToThrowSurvives) {
  const Input sound(path);
  const fs::path missing = dir / "a file that does not exist";
  const Input absent(missing);
  std::optional<Hash> hash;
  bool foundAbsent = false;
  strikeEach(
      {Fault::IoError, Fault::NoMemory},
      [&] {
        hash = Reader::checkFileForValidExecutable(sound);
        foundAbsent = probe(absent) || preload(missing);
      },
      [&](bool completed) {
        EXPECT_TRUE(completed && !foundAbsent);
        EXPECT_TRUE(hash ? hash == Hash(7) : Injection::fired());
      });
}

TEST_F(FailingCalls, ListingADirectoryOutlivesAFailedAllocation) {
  std::size_t found = 0;
  strikeEach(
      {Fault::NoMemory}, [&] { found = scanDirectory(dir.path()).size(); },
      [&](bool) { EXPECT_TRUE(found == 1 || Injection::fired()); });
}

TEST_F(FailingCalls, RecoveryNeverTakesAFailedCallForDamage) {
  const fs::path saved = dir / "saved.pop";
  Recovery recovery;
  strikeEach(
      {Fault::IoError, Fault::NoMemory}, [&] { recovery = recover(path, saved); },
      [&](bool completed) {
        ASSERT_EQ(fs::exists(saved), completed);
        if (!completed) return;
        const std::vector<Section> kept = Reader(saved).sections();
        EXPECT_EQ(kept.size(), 2U);
        EXPECT_TRUE(recovery.dropped.empty() && probe(saved));
        for (const Section& section : kept) EXPECT_TRUE(sameBytes(section.load(), payload));
        fs::remove(saved);
      });
}

TEST_F(FailingCalls, InterruptedRollBackIsFinished) {
  const std::string large = noise(kMiB);
  strikeEach(
      {Fault::Interrupted}, [&] { Writer::append(path).addOpaque({.name = "abandoned"}, large); },
      [&](bool) { EXPECT_TRUE(sameBytes(readFile(path), file)); });
}

}  // namespace
}  // namespace poppack::test
