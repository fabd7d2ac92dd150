// A file that can seek is verified in parallel, by its index. The result must be that of a pipe.

#include <fstream>
#include <mutex>
#include <set>

#include "support/doubles.hpp"
#include "support/specimen.hpp"
#include "support/support.hpp"

namespace poppack::test {
namespace {

// Without the name of the input.
std::string verdictOn(const Input& input, const std::string& name) {
  try {
    verify(input, {.threads = 1});
    return "sound";
  } catch (const Error& error) {
    return std::to_string(static_cast<int>(error.code())) + (error.what() + name.size());
  }
}

TEST(Damage, VerifySaysTheSameOfAFileAsOfAPipe) {
  const TempDir folder;
  const fs::path path = folder / "f";
  const std::string sound = specimenFile('a');
  writeFile(path, sound);
  EXPECT_EQ(verdictOn(path, toText(path)), "sound");
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string damaged = sound;
    damaged[at] ^= 0x10;
    file.seekp(static_cast<std::streamoff>(at)).put(damaged[at]).flush();
    PipeStream pipe(damaged);
    const std::string verdict = verdictOn(path, toText(path));
    ASSERT_NE(verdict, "sound") << at;
    ASSERT_EQ(verdict, verdictOn(pipe, "<stream>")) << at;
    file.seekp(static_cast<std::streamoff>(at)).put(sound[at]);
  }
}

TEST(Verify, TakesEachOptionOfAReader) {
  const TempDir folder;
  const std::string sound = specimenFile('a');
  const std::string torn = sound + sound.substr(0, 1000);
  writeFile(folder / "torn", torn);
  EXPECT_ERROR(verify(folder / "torn"), Truncated, "torn");
  const CapturedLog log;
  verify(folder / "torn", {.allowTornTail = true, .directIo = true});
  PipeStream pipe(torn);
  StreamReader forward(pipe, {.allowTornTail = true});
  std::size_t sections = 0;
  while (forward.next()) ++sections;
  EXPECT_EQ(sections, Reader(memory(sound)).sections().size());
  EXPECT_THAT(log.messages(), testing::Contains(HasSubstr("torn tail")).Times(2));
  EXPECT_ERROR(verify(memory(sound), {.skipPayloadVerification = true}), InvalidArgument,
               "skipPayloadVerification");
}

// Long enough for several batches on one thread, with every layout, in two segments.
std::string longFile() {
  std::ostringstream shared;
  repack(Reader(memory(fileOf([](Writer& out) {
           out.addAlias({.name = "alias"}, out.addOpaque({.name = "original"}, prose(kMiB + 5)));
           out.addOpaque({.name = "duplicate"}, prose(kMiB + 5));
         }))),
         shared, {.writer = {.compression = Compression::Zstd, .level = 1}});
  return shared.str() + fileOf([](Writer& out) {
           out.addOpaque({.name = "long"}, std::string(70 * kMiB, 'x'), {.alignment = 2 * kMiB});
         });
}

TEST(Verify, UnderTrustReadsEachByteOnceAndShowsEachChunkOfEachSection) {
  const auto source = std::make_shared<CountingSource>(memory(longFile()));
  for (const unsigned threads : {1U, 3U}) {
    std::mutex mutex;
    std::multiset<std::pair<std::size_t, std::uint64_t>> shown;
    const auto record = [&](std::size_t section, std::uint64_t chunk, Bytes /*decoded*/) {
      const std::lock_guard lock(mutex);
      shown.emplace(section, chunk);
    };
    std::uint64_t progress = 0;
    source->reset();
    withProgress([&](std::uint64_t done) { progress = done; },
                 [&] {
                   verify(source, {.threads = threads,
                                   .trustedKeys = [&](const Reader&) { return record; }});
                 });
    // Opening reads up to 64 KiB before each footer.
    EXPECT_LE(source->bytes, source->size() + 2 * (64 << 10) + 4096);
    EXPECT_EQ(progress, 71 * kMiB + 5);
    EXPECT_EQ(shown.size(), 3 * 2 + 70);
    EXPECT_EQ(std::set(shown.begin(), shown.end()).size(), shown.size());
  }
}

TEST(Verify, NamesTheSectionThatCannotBeRead) {
  struct BadSector : Source {
    std::string name() const override { return "disk"; }
    std::uint64_t size() const override { return file->size(); }
    void read(std::span<const ReadRequest> requests) const override {
      for (const auto& [offset, out] : requests) {
        if (20 * kMiB - offset < out.size()) throw Error(ErrorCode::Io, "bad sector");
      }
      file->read(requests);
    }
    std::shared_ptr<Source> file = memory(longFile());
  };
  const Trust trustsAll = [](const Reader&) { return [](std::size_t, std::uint64_t, Bytes) {}; };
  EXPECT_ERROR(verify(std::make_shared<BadSector>(), {.trustedKeys = trustsAll}), Io, "\"long\"",
               "bad sector");
}

TEST(Verify, ReportsDamageBeforeARefusedChunk) {
  std::string file = longFile();
  const Trust refusesTheAlias = [](const Reader&) {
    return [](std::size_t section, std::uint64_t chunk, Bytes /*decoded*/) {
      if (section == 1 && chunk == 1) throw Error(ErrorCode::Untrusted, "refused");
    };
  };
  EXPECT_ERROR(verify(memory(file), {.trustedKeys = refusesTheAlias}), Untrusted,
               "\"alias\": refused");
  file[file.size() - kMiB] ^= 1;
  EXPECT_ERROR(verify(memory(file), {.trustedKeys = refusesTheAlias}), Corrupt, "\"long\"");
}

}  // namespace
}  // namespace poppack::test
