#include <fstream>
#include <random>

#include "support/doubles.hpp"
#include "support/forgery.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

// One element in `every` gets another last byte but one, as a small step of training gives it.
std::string trained(std::string tensor, std::size_t width, std::size_t every, unsigned seed = 1) {
  std::minstd_rand random(seed);
  for (std::size_t count = tensor.size() / width / every; count != 0; --count) {
    char& byte = tensor[random() % (tensor.size() / width) * width];
    byte = static_cast<char>(byte ^ static_cast<int>(1 + random() % 3));
  }
  return tensor;
}

std::string tensorFile(const std::string& bytes, const WriterOptions& options = {},
                       const ElementType& type = ElementType::BF16) {
  const TensorInfo info{type, {bytes.size() / type.blockBytes() * type.blockElements()}};
  return fileOf([&](Writer& out) { out.addTensor("w", info, bytes); }, options);
}

std::string codeFile(const std::string& name, const std::string& code) {
  return fileOf([&](Writer& out) { out.addExecutable({.name = name}, code); });
}

std::string applied(const std::string& delta, const std::vector<Input>& bases) {
  std::ostringstream whole;
  repack(Reader(memory(delta), {.bases = bases}), whole);
  return whole.str();
}

class Delta : public testing::Test {
 protected:
  const std::string before = weights(2 * kMiB + 4096, 2);
  const std::string after = trained(before, 2, 50);
  const std::shared_ptr<Source> base = memory(tensorFile(before));
  const std::string delta = tensorFile(after, {.bases = {base}});
  const Hash baseDigest = Reader(base).tensor("w").digest();
};

TEST_F(Delta, IsSmallAndReadsLikeTheWholeFile) {
  EXPECT_LT(delta.size(), after.size() * 3 / 100);
  const Reader reader(memory(delta), {.bases = {base}});
  const Section tensor = reader.tensor("w");
  EXPECT_EQ(tensor.digest(), Reader(memory(tensorFile(after))).tensor("w").digest());
  EXPECT_EQ(tensor.baseDigest(), baseDigest);
  EXPECT_EQ(reader.segments()[0].version, (FormatVersion{1, 1}));
  EXPECT_TRUE(reader.segments()[0].isDelta);
  EXPECT_TRUE(sameBytes(tensor.load(), after));
  std::string part(100, '\0');
  tensor.readInto(part, kMiB - 50);
  EXPECT_EQ(part, after.substr(kMiB - 50, 100));
  EXPECT_ERROR(tensor.view(), Unsupported, "repack");

  PipeStream pipe(delta);
  StreamReader forward(pipe, {.bases = {base}});
  forward.next();
  EXPECT_TRUE(sameBytes(forward.load(), after));
  EXPECT_TRUE(sameBytes(applied(delta, {base}), tensorFile(after)));
}

TEST_F(Delta, ReadsOnlyTheChunksOfTheBaseThatARangeNeeds) {
  const auto counted = std::make_shared<CountingSource>(base);
  const Section tensor = Reader(memory(delta), {.bases = {counted}}).tensor("w");
  counted->reset();
  std::string part(10, '\0');
  tensor.readInto(part, 2 * kMiB);
  EXPECT_EQ(counted->bytes, 4096);
}

TEST_F(Delta, HasTheSameBytesWhateverTheThreadsAndThePiecesWritten) {
  EXPECT_TRUE(sameBytes(tensorFile(after, {.threads = 1, .bases = {base}}), delta));
  const auto inPieces = [&](Writer& out) {
    SectionWriter section = out.beginTensor({.name = "w"}, {ElementType::BF16, {after.size() / 2}});
    for (std::size_t at = 0; at < after.size(); at += 300'001)
      section.write(after.substr(at, 300'001));
    section.close();
  };
  EXPECT_TRUE(sameBytes(fileOf(inPieces, {.threads = 3, .bases = {base}}), delta));
  EXPECT_TRUE(sameBytes(deltaOf(memory(tensorFile(after)), {base}), delta));
}

TEST_F(Delta, NamesTheBaseThatIsMissingWrongOrDamaged) {
  const std::string digest = baseDigest.toHex();
  const auto loadWith = [&](const std::vector<Input>& bases) {
    Reader(memory(delta), {.bases = bases}).tensor("w").load();
  };
  EXPECT_ERROR(loadWith({}), MissingBase, "tensor \"w\"", digest, "--base");
  EXPECT_ERROR(verify(memory(delta)), MissingBase, digest);
  EXPECT_ERROR(loadWith({Input(memory(tensorFile(after))).named("other")}), MissingBase, digest,
               "not in other");
  EXPECT_ERROR(loadWith({"/nowhere/old.pop"}), Io, "a base: /nowhere/old.pop");
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    std::string damaged = tensorFile(before, {.compression = compression});
    damaged[damaged.size() / 3] ^= 1;
    const Input named = Input(memory(damaged)).named("old");
    EXPECT_ERROR(loadWith({named}), Corrupt, "its base", digest, "old: tensor \"w\": chunk 0");
    EXPECT_ERROR(tensorFile(after, {.bases = {named}}), Corrupt, "its base", "old");
  }
}

TEST_F(Delta, IsNotVouchedForByTheProbe) {
  const auto update = memory(deltaOf(memory(versionFile(1)), {memory(versionFile(0))}));
  EXPECT_EQ(probe(update).error->code(), ErrorCode::MissingBase);
  EXPECT_EQ(Reader::checkFileForValidExecutable(update), std::nullopt);
  EXPECT_EQ(Reader(update).readExecutableHash(),
            Reader(memory(versionFile(1))).readExecutableHash());
}

TEST_F(Delta, NeverReplacesItsOwnBase) {
  const TempDir dir;
  writeFile(dir / "a.pop", tensorFile(before));
  makeLink("a.pop", dir / "link.pop");
  EXPECT_ERROR(Writer(dir / "link.pop", {.bases = {dir / "a.pop"}}), InvalidArgument, "own base");
  EXPECT_ERROR(Writer(dir / "a.pop", {.atomic = false, .bases = {dir / "a.pop"}}), InvalidArgument,
               "own base");
  std::ifstream stream(dir / "a.pop", std::ios::binary);
  const Input path = dir / "a.pop";
  for (const Input& same : {Input(stream), Input(stream).named("old"), path.named("old"),
                            path.range(0, fs::file_size(dir / "a.pop")), Input(base)}) {
    EXPECT_ERROR(Writer(dir / "a.pop", {.bases = {same}}), InvalidArgument, "own base");
  }
  writeFile(dir / "copy.pop", tensorFile(before));
  Writer(dir / "copy.pop", {.bases = {path}}).abandon();
  if (kOnWindows) return;  // Wine cannot replace a file that is open.
  repack(Reader(memory(delta), {.bases = {dir / "a.pop"}}), dir / "a.pop");
  EXPECT_TRUE(sameBytes(readFile(dir / "a.pop"), tensorFile(after)));
}

TEST_F(Delta, IsRecoveredFromItsRecords) {
  std::ostringstream saved;
  recover(memory(delta.substr(0, delta.size() - 1)), saved, {}, {.bases = {base}});
  EXPECT_TRUE(sameBytes(saved.str(), tensorFile(after)));
}

TEST_F(Delta, LosesNothingToRecoveryWhenItIsTheBaseThatIsDamaged) {
  const auto withTwo = [](const std::string& tensor, const WriterOptions& options) {
    return fileOf(
        [&](Writer& out) {
          out.addOpaque({.name = "note"}, std::string("kept"));
          out.addTensor("w", {ElementType::U8, {tensor.size()}}, tensor);
        },
        options);
  };
  std::string old = withTwo(before, {});
  std::string changes = withTwo(after, {.bases = {memory(old)}});
  std::ostringstream saved;
  old[old.size() / 2] ^= 1;
  EXPECT_ERROR(recover(memory(changes), saved, {}, {.bases = {memory(old)}}), Corrupt, "its base");
  old[old.size() / 2] ^= 1;
  changes[changes.size() / 2] ^= 1;
  EXPECT_EQ(recover(memory(changes), saved, {}, {.bases = {memory(old)}}).sectionsKept, 1);
}

TEST(DeltaOfTensors, SuitsEveryWidthDensityAndLength) {
  const std::string before = noise(kMiB + 4608);
  for (const ElementType& type : {ElementType(ElementType::I4),
                                  {ElementType::F16},
                                  {ElementType::F32},
                                  {ElementType::I64},
                                  {ElementType::C128},
                                  ElementType("gguf.x", 256, 32)}) {
    const auto base = memory(tensorFile(before, {}, type));
    for (const std::string& after :
         {before, trained(before, 1, 20'000), trained(before, 1, 3), noise(before.size(), 2),
          before.substr(0, 4096), before + noise(kMiB, 3)}) {
      const std::string whole = tensorFile(after, {}, type);
      const std::string delta = tensorFile(after, {.bases = {base}}, type);
      EXPECT_LE(delta.size(), whole.size()) << type.name();
      EXPECT_TRUE(sameBytes(applied(delta, {base}), whole)) << type.name();
    }
  }
}

TEST(DeltaOfCode, FindsWhatHasMovedUnderAnotherName) {
  const std::string before = noise(5 * kMiB);
  const std::string after =
      trained(before.substr(3 * kMiB + 17) + "new" + before.substr(5, 2 * kMiB), 1, 500);
  const std::string whole = codeFile("lib-2", after);
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    const auto base =
        memory(fileOf([&](Writer& out) { out.addExecutable({.name = "lib-1"}, before); },
                      {.compression = compression}));
    const std::string delta = deltaOf(memory(whole), {base});
    EXPECT_LT(delta.size(), after.size() / 25);
    EXPECT_TRUE(sameBytes(applied(delta, {base}), whole));
  }
}

TEST(DeltaOfCode, WarnsIfTheBaseHasNothingInCommon) {
  const CapturedLog log;
  const std::string whole = codeFile("net", prose(5000));
  EXPECT_EQ(applied(deltaOf(memory(whole), {memory(tensorFile("ab"))}), {}), whole);
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("saves nothing")));
}

TEST(DeltaOfCode, RefusesABaseThatGivesALargePayloadsDigestToASmallOne) {
  const std::string large = prose(2 * kMiB);
  const auto addLarge = [&](Writer& out) { out.addOpaque({.name = "large"}, large); };
  const std::string base = fileOf([&](Writer& out) {
    out.addOpaque({.name = "small"}, prose(5000), {.compression = Compression::Zstd});
    addLarge(out);
  });
  const auto digestOf = [&](const char* name) {
    const Hash digest = Reader(memory(base)).opaque(name).digest();
    const std::array halves{digest.low, digest.high};
    return std::string(reinterpret_cast<const char*>(halves.data()), sizeof halves);
  };
  const std::string forged = Forgery(base).replace(digestOf("small"), digestOf("large")).sealed();
  EXPECT_ERROR(fileOf(addLarge, {.bases = {memory(forged)}}), Corrupt, "past the end of its base");
}

TEST(DeltaChain, IsFollowedInAnyOrderUpToItsLimit) {
  std::vector<Input> files{memory(versionFile(0))};
  std::string last;
  for (std::size_t version = 1; version <= 4; ++version) {
    if (!last.empty()) files.emplace_back(memory(last));
    last = deltaOf(memory(versionFile(version)), files);
  }
  EXPECT_EQ(Reader(memory(last)).tensor("w").baseDigest(),
            Reader(memory(versionFile(3))).tensor("w").digest());
  EXPECT_EQ(applied(last, {files.rbegin(), files.rend()}), versionFile(4));
  EXPECT_ERROR(applied(last, {files.begin() + 1, files.end()}), MissingBase, "only as a delta",
               Reader(files[0]).executable().digest().toHex());
  verify(memory(last), {.limits = {.maxDeltaChain = 4}, .bases = files});
  EXPECT_ERROR(verify(memory(last), {.limits = {.maxDeltaChain = 3}, .bases = files}),
               LimitExceeded, "maxDeltaChain");
  std::ostringstream tooLong;
  EXPECT_ERROR(repack(Reader(memory(versionFile(4))), tooLong,
                      {.writer = {.limits = {.maxDeltaChain = 3}, .bases = files}}),
               LimitExceeded, "maxDeltaChain");
}

// Each release rotates the code, so that every chunk needs all chunks of the one before.
TEST(DeltaChain, OfCodeTakesWorkInProportionToItsLength) {
  std::string code = noise(kMiB + 200'000);
  const auto first = std::make_shared<CountingSource>(memory(codeFile("net", code)));
  std::vector<std::shared_ptr<CountingSource>> chain{first};
  for (int release = 0; release < 64; ++release) {
    const auto before = memory(codeFile("net", code));
    std::ranges::rotate(code, code.begin() + 70'001);
    const auto add = [&](Writer& out) { out.addExecutable({.name = "net"}, code); };
    chain.push_back(
        std::make_shared<CountingSource>(memory(fileOf(add, {.level = 1, .bases = {before}}))));
  }
  ASSERT_LT(chain.back()->size(), kMiB / 4);
  const Reader reader(chain.back(), {.bases = {chain.begin(), chain.end() - 1}});
  for (const auto& file : chain) file->reset();
  EXPECT_TRUE(sameBytes(reader.executable().load(), code));
  std::uint64_t reads = 0;
  for (const auto& file : chain) reads += file->calls;
  EXPECT_LT(reads, 12 * chain.size());
}

// Errors are fine here. Wrong bytes are not.
void expectRightOrRefused(const std::string& delta, const std::string& base,
                          const std::vector<Buffer>& right) {
  const auto unlessRefused = [](const auto& work) {
    try {
      work();
    } catch (const Error&) {
    }
  };
  unlessRefused([&] {
    const std::vector<Section> sections =
        Reader(memory(delta), {.bases = {memory(base)}}).sections();
    ASSERT_EQ(sections.size(), right.size());
    for (std::size_t i = 0; i < sections.size(); ++i) {
      unlessRefused([&] { EXPECT_TRUE(sameBytes(sections[i].load(), right[i])); });
    }
  });
}

TEST(DeltaDamage, FlippedBitInAnyByteOfItOrItsBaseIsNeverReturned) {
  const std::string base = versionFile(0);
  const std::string delta = deltaOf(memory(versionFile(1)), {memory(base)});
  const Reader whole(memory(versionFile(1)));
  const std::vector<Buffer> right = whole.load(whole.sections());
  const auto withFlip = [](std::string file, std::size_t at) {
    file[at] = static_cast<char>(file[at] ^ (1 << at % 8));
    return file;
  };
  RecordProperty("faults", static_cast<int>(delta.size() + base.size()));
  for (std::size_t at = 0; at < delta.size() && !HasFailure(); ++at) {
    EXPECT_THROW(verify(memory(withFlip(delta, at)), {.bases = {memory(base)}}), Error) << at;
    expectRightOrRefused(withFlip(delta, at), base, right);
  }
  for (std::size_t at = 0; at < base.size() && !HasFailure(); ++at) {
    expectRightOrRefused(delta, withFlip(base, at), right);
  }
}

}  // namespace
}  // namespace poppack::test
