// Cuts the power at each call of an operation, and reads whatever the disk could then hold.

#include <sstream>

#include "faults/journal.hpp"
#include "faults/keys.hpp"

namespace poppack::test {
namespace {

using Contents = std::vector<std::pair<std::string, std::string>>;
using testing::AnyOf;

Contents contentsOf(const std::string& file, const ReaderOptions& options = {}) {
  Contents contents;
  for (const Section& section : Reader(memory(file), options).sections()) {
    contents.emplace_back(section.descriptor().name, text(section.load()));
  }
  return contents;
}

std::optional<Contents> contentsIfAny(const std::string& file, const ReaderOptions& options = {}) {
  try {
    return contentsOf(file, options);
  } catch (const Error& error) {
    EXPECT_THAT(error.code(),
                AnyOf(ErrorCode::Truncated, ErrorCode::Corrupt, ErrorCode::NotPoppack))
        << error.what();
    return std::nullopt;
  }
}

std::string recovered(const std::string& file, const ReaderOptions& reading = {}) {
  std::ostringstream out;
  recover(memory(file), out, {}, reading);
  return out.str();
}

class PowerCut : public testing::Test {
 protected:
  static void addOld(Writer& out) { out.addOpaque({.name = "old"}, oldContents()[0].second); }
  static Contents oldContents() { return {{"old", prose(6000)}}; }

  void addNew(Writer out) const {
    for (const auto& [name, payload] : added) out.addOpaque({.name = name}, payload);
    out.close();
  }

  Contents both() const {
    Contents all = oldContents();
    all.insert(all.end(), added.begin(), added.end());
    return all;
  }

  // The path holds what it held, or all of `fresh`; and `fresh` once `work` has returned.
  void expectOldOrNew(const std::function<void()>& work, const Contents& fresh,
                      const ReaderOptions& options = {}) {
    const Journal::State old = fs::exists(path) ? std::optional(readFile(path)) : std::nullopt;
    const Journal journal(path, work);
    const std::string now = readFile(path);
    verify(path, options);
    EXPECT_TRUE(contentsOf(now, options) == fresh);
    ASSERT_TRUE(old != now);
    EXPECT_TRUE(journal.statesAtAnyMoment() == (std::set<Journal::State>{old, now}));
    EXPECT_TRUE(journal.statesAfterwards() == std::set<Journal::State>{now});
  }

  // An append that is cut may leave a torn tail, which a Reader refuses. If the tail is garbled, it
  // cannot be told from damage, so allowTornTail refuses it too, and only recover() helps.
  void expectOldOrAppended(const std::function<void()>& work) {
    const Journal journal(path, work);
    const std::string whole = readFile(path);
    EXPECT_TRUE(journal.statesAfterwards() == std::set<Journal::State>{whole});
    EXPECT_TRUE(contentsOf(whole) == both());
    const std::set<Journal::State> states = journal.statesAtAnyMoment();
    RecordProperty("states", static_cast<int>(states.size()));
    for (const Journal::State& state : states) {
      ASSERT_TRUE(state && !HasFailure());
      SCOPED_TRACE(std::to_string(state->size()) + " bytes");
      if (const auto plain = contentsIfAny(*state)) {
        verify(memory(*state));
        EXPECT_TRUE(plain == oldContents() || plain == both());
        continue;
      }
      ++tornTails;
      expectRecoverable(*state);
      const auto lenient = contentsIfAny(*state, {.allowTornTail = true});
      const bool isOnlyCutShort = whole.starts_with(*state);
      EXPECT_TRUE(lenient ? lenient == oldContents() : !isOnlyCutShort);
    }
  }

  void expectRecoverable(const std::string& state) const {
    const Reader reader(memory(recovered(state)));
    EXPECT_TRUE(sameBytes(reader.opaque("old").load(), oldContents()[0].second));
    for (const auto& [name, payload] : added) {
      const std::optional<Section> kept = reader.find(Kind::Opaque, name);
      EXPECT_TRUE(!kept || sameBytes(kept->load(), payload));
    }
  }

  const CapturedLog log;
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  Contents added{{"a", noise(5000)}, {"b", prose(300)}};
  int tornTails = 0;
};

TEST_F(PowerCut, ReplacingLeavesTheOldFileOrTheNew) {
  writeFile(path, fileOf(addOld));
  expectOldOrNew([&] { addNew(Writer(path)); }, added);
}

TEST_F(PowerCut, SoDoesASaveThatThreadsWriteInPlace) {
  writeFile(path, fileOf(addOld));
  added = {{"a", noise(5 * kMiB)}};
  expectOldOrNew([&] { addNew(Writer(path, {.threads = 3})); }, added);
}

TEST_F(PowerCut, SoDoesASaveThatFindsAFileOnlyWhenItCloses) {
  Writer out(path);
  writeFile(path, fileOf(addOld));
  expectOldOrNew([&] { addNew(std::move(out)); }, added);
}

TEST_F(PowerCut, ASyncedNewFileIsWholeOrAbsent) {
  expectOldOrNew([&] { addNew(Writer(path, {.sync = true})); }, added);
}

TEST_F(PowerCut, RepackingInPlaceLosesNothing) {
  writeFile(path, fileOf(addOld));
  const auto work = [&] {
    repack(Reader(path), path, {.writer = {.compression = Compression::Zstd}});
  };
  expectOldOrNew(work, oldContents());
}

TEST_F(PowerCut, RecoveringOverAFileLeavesThatOrTheNew) {
  addNew(Writer(path));
  expectOldOrNew([&] { recover(memory(fileOf(addOld) + "a torn tail"), path); }, oldContents());
}

TEST_F(PowerCut, AppendingKeepsTheOldContent) {
  writeFile(path, fileOf(addOld));
  expectOldOrAppended([&] { addNew(Writer::append(path)); });
  EXPECT_GT(tornTails, 0);
}

TEST_F(PowerCut, SoDoesAnAppendOfManyWrites) {
  writeFile(path, fileOf(addOld));
  added = {{"a", noise(kMiB / 4)}, {"b", prose(300)}};
  expectOldOrAppended([&] { addNew(Writer::append(path)); });
  EXPECT_GT(tornTails, 0);
}

// This shows that the sweep can fail.
TEST_F(PowerCut, WithoutASyncBothVersionsCanBeLostButNeverMisread) {
  const std::string old = fileOf(addOld);
  writeFile(path, old);
  const Journal journal(path, [&] { addNew(Writer(path, {.sync = false})); });
  const std::set<Journal::State> states = journal.statesAfterwards();
  EXPECT_TRUE(states.contains(old));
  int losses = 0;
  for (const Journal::State& state : states) {
    const std::optional<Contents> contents = contentsIfAny(state.value());
    losses += contents ? 0 : 1;
    EXPECT_TRUE(!contents || contents == oldContents() || contents == added);
  }
  EXPECT_GT(losses, 0);
}

#ifdef POPPACK_WITH_SIGN
class SignedPowerCut : public PowerCut {
 protected:
  const sign::PrivateKey key = sign::PrivateKey::fromPem(privatePem());
  const ReaderOptions trusting = trustingOnly(key);
};

TEST_F(SignedPowerCut, ASaveLeavesTheOldSignedFileOrTheNew) {
  writeFile(path, fileOf(addOld, {.signingKey = key}));
  expectOldOrNew([&] { addNew(Writer(path, {.signingKey = key})); }, added, trusting);
}

TEST_F(SignedPowerCut, SigningLeavesTheFileAsItWasOrSigned) {
  writeFile(path, fileOf(addOld));
  expectOldOrNew([&] { key.sign(path); }, oldContents(), trusting);
}

TEST_F(SignedPowerCut, AnAppendLeavesTheOldSignedFileOrTheNew) {
  writeFile(path, fileOf(addOld, {.signingKey = key}));
  expectOldOrNew([&] { addNew(Writer::append(path, {.signingKey = key})); }, both(), trusting);
}

TEST_F(SignedPowerCut, AnAppendThatIsNotAtomicCanBeRecoveredWithTheKey) {
  writeFile(path, fileOf(addOld, {.signingKey = key}));
  const Journal journal(
      path, [&] { addNew(Writer::append(path, {.atomic = false, .signingKey = key})); });
  EXPECT_TRUE(journal.statesAfterwards() == std::set<Journal::State>{readFile(path)});
  EXPECT_TRUE(contentsOf(readFile(path), trusting) == both());
  for (const Journal::State& state : journal.statesAtAnyMoment()) {
    const Contents contents = contentsOf(recovered(state.value(), trusting), trusting);
    ASSERT_TRUE(contents == oldContents() || contents == both());
  }
}
#endif

}  // namespace
}  // namespace poppack::test
