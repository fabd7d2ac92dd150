#include <sstream>

#include "sign/fixture.hpp"
#include "support/doubles.hpp"

namespace poppack::test {
namespace {

constexpr std::size_t kChunk = 64 << 10;
constexpr std::size_t kSealedChunk = kChunk + 16;

// Takes bytes only in order, as a pipe does.
class UnseekableBytes final : public std::streambuf {
 public:
  explicit UnseekableBytes(std::string bytes) : bytes_(std::move(bytes)) {
    setg(bytes_.data(), bytes_.data(), bytes_.data() + bytes_.size());
  }

 private:
  std::string bytes_;
};

std::vector<std::byte> flipped(Bytes bytes) {
  std::vector<std::byte> result(bytes.begin(), bytes.end());
  for (std::byte& one : result) one = ~one;
  return result;
}

class Encryption : public WithKeys {
 protected:
  std::string fileWith(const WriterOptions& options) const {
    return fileOf(
        [&](Writer& out) {
          out.addExecutable({.name = "secret-net", .hash = 7}, "secret code"sv);
          out.addOpaque({.name = "secret-data"}, payload);
          out.addOpaque({.name = "secret-end"}, "the end"sv);
        },
        options);
  }
  std::size_t firstChunk() const { return file.find('\n', file.find("\n--- ") + 1) + 17; }
  void readAll(const std::string& bytes) const {
    const Reader in(memory(bytes), reading);
    in.load(in.sections());
  }
  void verifyPipe(const std::string& bytes, const ReaderOptions& options) const {
    UnseekableBytes pipe(bytes);
    std::istream stream(&pipe);
    verify(stream, options);
  }

  const Identity mine = Identity::generate(dir / "mine");
  const Identity theirs = Identity::generate(dir / "theirs");
  const Recipient me = mine.publicKeys().at(0);
  const Recipient them = theirs.publicKeys().at(0);
  const ReaderOptions reading{.identity = mine};
  const WriterOptions writing{.encryptTo = {me}};
  const std::string payload = prose(5 * kChunk + 5);
  const std::string file = fileWith(writing);
  const fs::path path = dir / "a.pop";
};

TEST_F(Encryption, HidesEverythingAndNeverRepeatsItself) {
  EXPECT_TRUE(file.starts_with("age-encryption.org/v1\n-> X25519 "));
  EXPECT_EQ(file.find("secret"), file.npos);
  EXPECT_NE(fileWith(writing).substr(firstChunk(), 64), file.substr(firstChunk(), 64));
  const Reader in(memory(file), reading);
  EXPECT_TRUE(in.isEncrypted());
  EXPECT_EQ(in.opaque("secret-data").loadText(), payload);
  EXPECT_FALSE(Reader(memory(fileWith({})), reading).isEncrypted());
}

TEST_F(Encryption, EveryWayToWriteGivesTheSameContent) {
  const std::string large = noise(9 * kMiB + 77);
  const auto fill = [&](Writer& out) {
    out.addOpaque({.name = "streamed"}, Bytes(large.data(), 300'001),
                  {.compression = Compression::Zstd});
    out.addOpaque({.name = "large"}, large);
    for (int i = 0; i < 12; ++i)
      out.addOpaque({.name = std::to_string(i)}, Bytes(large.data(), 200'000));
    out.addOpaque({.name = "again"}, large);
  };
  const auto plainCopyOf = [&](const std::string& bytes) {
    std::ostringstream copy;
    repack(Reader(memory(bytes), reading), copy, {.writer = {.decrypt = true}});
    return copy.str();
  };
  const std::string plain = plainCopyOf(fileOf(fill));
  Writer out(path, {.threads = 3, .encryptTo = {them, me}});
  fill(out);
  out.close();
  for (const std::string& bytes :
       {readFile(path), fileOf(fill, {.threads = 2, .encryptTo = {me}})}) {
    EXPECT_TRUE(sameBytes(plainCopyOf(bytes), plain));
    verifyPipe(bytes, {.threads = 3, .identity = mine});
  }
  verify(path, {.directIo = true, .identity = theirs});
}

TEST_F(Encryption, AFileMayEndWithAWholeChunkOrAnyPartOfOne) {
  for (std::size_t size = kChunk - 6000; size < kChunk + 6000; size += 4096) {
    const std::string bytes =
        fileOf([&](Writer& out) { out.addOpaque({.name = "a"}, noise(size)); }, writing);
    EXPECT_EQ(Reader(memory(bytes), reading).opaque("a").loadText(), noise(size));
    verifyPipe(bytes, reading);
  }
}

TEST_F(Encryption, ReadsOnlyTheChunksThatItNeedsAndEachOnce) {
  const std::string large = noise(4 * kMiB);
  const auto source = std::make_shared<CountingSource>(
      memory(fileOf([&](Writer& out) { out.addOpaque({.name = "a"}, large); }, writing)));
  const Section section = Reader(source, {.threads = 1, .identity = mine}).opaque("a");
  source->reset();
  std::string part(100, '\0');
  section.readInto(part, kMiB + 5);
  EXPECT_EQ(part, large.substr(kMiB + 5, 100));
  EXPECT_LE(source->bytes, 17 * kSealedChunk);
  source->reset();
  EXPECT_TRUE(sameBytes(section.view(), large));
  EXPECT_LE(source->bytes, 65 * kSealedChunk);
}

TEST_F(Encryption, EachFaultHasItsOwnError) {
  EXPECT_ERROR(Reader(memory(file)), MissingIdentity, "<memory>: it is encrypted to an X25519 key");
  EXPECT_ERROR(verifyPipe(file, {}), MissingIdentity, "--identity");
  EXPECT_EQ(probe(memory(file)).error.value().code(), ErrorCode::MissingIdentity);
  EXPECT_EQ(probe(memory(file), {.identity = mine}).hash, Hash(7));
  EXPECT_ERROR(Reader(memory(file), {.identity = theirs}), WrongIdentity, "not among");
  const std::size_t first = firstChunk();
  for (const std::size_t size : {std::size_t{5}, first - 20, first - 1, first, first + 16,
                                 first + 999, first + 2 * kSealedChunk, file.size() - 1}) {
    EXPECT_ERROR(readAll(file.substr(0, size)), Truncated, "truncated") << size;
    EXPECT_ERROR(verifyPipe(file.substr(0, size), reading), Truncated, "truncated") << size;
    EXPECT_ERROR(Reader(memory(file.substr(0, size)), {.allowTornTail = true, .identity = mine}),
                 Truncated, "truncated");
  }
  for (const std::size_t at : {first - 1, first, first + 3 * kSealedChunk - 1, file.size() - 1}) {
    std::string changed = file;
    changed[at] ^= 1;
    EXPECT_ERROR(readAll(changed), Corrupt, "was changed") << at;
    EXPECT_ERROR(verifyPipe(changed, reading), Corrupt, "was changed") << at;
  }
  // What is left has a size that a whole file could have.
  const std::string ambiguous = file.substr(0, first + 2 * kSealedChunk + 4096 + 16);
  EXPECT_ERROR(readAll(ambiguous), Corrupt, "was changed", "or else truncated");
  EXPECT_ERROR(verifyPipe(ambiguous, reading), Corrupt, "was changed", "or else truncated");
  EXPECT_ERROR(readAll(file + "x"), Truncated, "added to its end");
  EXPECT_ERROR(readAll(file.substr(0, 22) + "-> other\n\n" + file.substr(22)), Corrupt,
               "header fails");
}

TEST_F(Encryption, NoChangeToTheHeaderPasses) {
  for (std::size_t at = 0; at < firstChunk(); ++at) {
    std::string changed = file;
    changed[at] ^= 1;
    EXPECT_TRUE(probe(memory(changed), {.identity = mine}).error) << at;
  }
}

TEST_F(Encryption, AChangedChunkDoesNotReachTheCallerEvenUnchecked) {
  std::string changed = file;
  changed[firstChunk() + 2 * kSealedChunk] ^= 1;
  const Reader in(memory(changed), {.skipPayloadVerification = true, .identity = mine});
  std::string out(payload.size(), '\0');
  EXPECT_ERROR(in.opaque("secret-data").readInto(out), Corrupt, "section 1 of segment 0");
  EXPECT_EQ(out.substr(2 * kChunk, kChunk), std::string(kChunk, '\0'));
}

TEST_F(Encryption, RefusesHeadersThatItCannotReadAndSaysWhy) {
  const std::string end = "--- " + std::string(43, 'A') + "\n" + std::string(48, 'n');
  const auto open = [&](const std::string& stanzas) {
    readAll("age-encryption.org/v1\n" + stanzas + end);
  };
  EXPECT_ERROR(open("-> scrypt AAAA 18\n\n"), Unsupported, "passphrase");
  EXPECT_ERROR(open("-> ssh-ed25519 A B\n\n"), Unsupported, "SSH key");
  EXPECT_ERROR(readAll("-----BEGIN AGE ENCRYPTED FILE-----\n"), Unsupported, "armored");
  EXPECT_ERROR(readAll("age-encryption.org/v2\n"), Unsupported, "another version");
  EXPECT_ERROR(readAll("age-encryption.org/v1\r\n"), Corrupt, "text mode");
  const std::string zeros(43, 'A');
  const std::string lowOrder = "-> X25519 " + zeros + "\n" + zeros + "\n";
  for (const std::string& stanza : std::vector<std::string>{
           "", "-> \n\n", "-> a  b\n\n", "-> a \n\n", "-> a\nAA==\n", "-> a\nAB\n", "-> a\nA\n",
           "-> a\n" + std::string(64, 'A') + "\n", "-> a\n" + std::string(68, 'A') + "\n\n",
           "-> X25519\n\n", lowOrder,
           "-> scrypt AAAA 18\n\n" + file.substr(22, file.find("\n--- ") - 21)}) {
    EXPECT_ERROR(open(stanza), Corrupt, "header is damaged") << stanza;
  }
  EXPECT_ERROR(open("-> " + std::string(kMiB, 'a')), LimitExceeded, "1 MiB");
  EXPECT_ERROR(fileWith({.encryptTo = std::vector(1025, Recipient::fromCallback("k", flipped))}),
               LimitExceeded, "1024");
}

TEST_F(Encryption, ReadsIdentityFilesAndNeverShowsAKey) {
  const std::string text = readFile(dir / "mine");
  const std::string secret = text.substr(text.find("AGE-"), 74);
  const Identity both =
      Identity::fromText(readFile(dir / "theirs") + "\r\n# a\r\n" + secret + "\r\n");
  EXPECT_THAT(both.publicKeys(), ElementsAre(theirs.publicKeys()[0], mine.publicKeys()[0]));
  verify(memory(file), {.identity = both});
  EXPECT_ERROR(Identity::generate(dir / "mine"), Io, "exists");
  EXPECT_ERROR(Identity::fromText("# nothing"), InvalidArgument, "no key");
  EXPECT_ERROR(Identity::fromText(mine.publicKeys()[0]), InvalidArgument, "is a public key");
  EXPECT_ERROR(Identity::fromFile(dir / "key"), InvalidArgument, "signing key");
  EXPECT_ERROR(Recipient{mine.publicKeys()[0].substr(0, 61)}, InvalidArgument, "checksum");
  EXPECT_ERROR(Recipient{"ssh-ed25519 AAAA"}, InvalidArgument, "SSH");
  for (const std::function<void()>& misuse : std::vector<std::function<void()>>{
           [&] { Recipient{secret}; }, [&] { Identity::fromFile(secret); }, [&] { Reader{secret}; },
           [&] { Identity::fromText(secret + "Q"); },
           [&] { Recipient::fromCallback(secret, flipped); }}) {
    EXPECT_THAT(misuse, testing::ThrowsMessage<Error>(Not(HasSubstr(secret.substr(20, 12)))));
  }
}

TEST_F(Encryption, NoMessageGivesANameOrADigest) {
  const Reader in(memory(file), reading);
  const auto unlike = fileOf([](Writer& out) { out.addOpaque({.name = "secret-end"}, "x"sv); });
  const auto delta = fileWith({.bases = {memory(file)}, .encryptTo = {me}, .identity = mine});
  std::string changed = file;
  changed[firstChunk() + 2 * kSealedChunk] ^= 1;
  std::ostringstream sink;
  for (const std::function<void()>& failing : std::vector<std::function<void()>>{
           [&] { in.opaque("secret-dat"); }, [&] { in.executable("net"); }, [&] { Model{in}; },
           [&] { in.opaque("secret-end").view(99); }, [&] { readAll(changed); },
           [&] { verifyPipe(changed, reading); }, [&] { readAll(delta); },
           [&] { verifyPipe(delta, reading); }, [&] { verify(memory(delta), reading); },
           [&] {
             merge(Reader({memory(file), memory(unlike)}, reading), sink, {.writer = writing});
           },
           [&] {
             fileOf([](Writer& out) { out.addOpaque({.name = "secret-end"}, "x"sv, {.size = 2}); },
                    writing);
           }}) {
    EXPECT_THAT(failing,
                testing::ThrowsMessage<Error>(Not(testing::AnyOf(
                    HasSubstr("secret-data"), HasSubstr("secret-net"), HasSubstr("secret-end"),
                    HasSubstr(in.opaque("secret-end").digest().toHex()),
                    HasSubstr(in.executable().digest().toHex())))));
  }
  EXPECT_ERROR(in.opaque("asked-for"), NotFound, "\"asked-for\"");
}

TEST_F(Encryption, ACallbackWrapsTheKeyAndIsAskedOnlyForItsOwn) {
  int asked = 0;
  const auto unwrap = [&](Bytes wrapped) {
    ++asked;
    return flipped(wrapped);
  };
  const std::string bytes = fileWith({.encryptTo = {Recipient::fromCallback("other", flipped), me,
                                                    Recipient::fromCallback("arn:1", flipped)}});
  writeFile(path, bytes);
  verify(path, {.identity = Identity::fromCallback("arn:1", unwrap)});
  EXPECT_EQ(asked, 1);
  readAll(bytes);
  const auto openWith = [&](std::size_t size) {
    Reader(path, {.identity = Identity::fromCallback(
                      "arn:1", [&](Bytes) { return std::vector<std::byte>(size); })});
  };
  EXPECT_ERROR(openWith(0), WrongIdentity, "the KMS key arn:1");
  EXPECT_ERROR(openWith(16), WrongIdentity, "not among");
  EXPECT_ERROR(openWith(24), WrongIdentity, "base64");
  const auto same = [](Bytes fileKey) { return std::vector(fileKey.begin(), fileKey.end()); };
  EXPECT_ERROR(Writer(path, {.atomic = false, .encryptTo = {Recipient::fromCallback("k", same)}}),
               InvalidArgument, "did not encrypt");
  EXPECT_TRUE(sameBytes(readFile(path), bytes));
}

TEST_F(Encryption, AddingARecipientChangesOnlyTheHeader) {
  writeFile(path, file);
  EXPECT_ERROR(addRecipients(path, path, {them}, {.identity = theirs}), WrongIdentity, "a.pop");
  EXPECT_ERROR(addRecipients(memory(fileWith({})), path, {them}), InvalidArgument, "not encrypted");
  EXPECT_ERROR(addRecipients(memory(file.substr(0, 9999)), path, {them}, {.identity = mine}),
               Truncated, "9999");
  addRecipients(path, path, {them}, {.identity = mine});
  EXPECT_TRUE(readFile(path).ends_with(file.substr(firstChunk() - 16)));
  verify(path, reading);
  verify(path, {.identity = theirs});
}

TEST_F(Encryption, NoRewriteIsPlainUnlessAsked) {
  writeFile(path, file);
  const Reader in(path, reading);
  const std::string plainDelta = fileWith({.bases = {path}, .identity = mine, .decrypt = true});
  const ReaderOptions withBase{.bases = {path}, .identity = mine};
  for (const std::function<void()>& rewrite : std::vector<std::function<void()>>{
           [&] { repack(in, path); }, [&] { merge(in, dir / "b"); },
           [&] { recover(path, dir / "b", {}, reading); }, [&] { key.sign(path, reading); },
           [&] { Writer(dir / "b", {.bases = {path}, .identity = mine}); },
           [&] { repack(Reader(memory(plainDelta), withBase), dir / "b"); },
           [&] { recover(memory(plainDelta), dir / "b", {}, withBase); }}) {
    EXPECT_ERROR(rewrite(), InvalidArgument, "would not be encrypted", "--decrypt");
  }
  EXPECT_ERROR(key.sign(path, reading, {.atomic = false, .encryptTo = {me}}), InvalidState,
               "not atomic");
  EXPECT_ERROR(Writer::append(path, {}, reading), Unsupported, "encrypted");
  EXPECT_ERROR(key.writeSignature(path, dir / "b", reading), Unsupported, "encrypted");
  EXPECT_FALSE(fs::exists(dir / "b"));
  EXPECT_TRUE(sameBytes(readFile(path), file));
  writeFile(dir / "b", fileWith({}));
  EXPECT_ERROR(Writer::append(dir / "b", writing), Unsupported, "cannot be encrypted");
}

TEST_F(Encryption, AnIdentityAloneWritesNoPlainFile) {
  EXPECT_ERROR(Writer(dir / "b", {.identity = mine}), InvalidArgument, "only recipients encrypt");
  EXPECT_FALSE(fs::exists(dir / "b"));
}

TEST_F(Encryption, ComposesWithSignaturesCompressionAndDeltas) {
  writeFile(path, file);
  ReaderOptions both = trusting;
  both.identity = mine;
  EXPECT_ERROR(Reader(path, both), Untrusted, "not signed");
  key.sign(path, reading, {.encryptTo = {me}});
  EXPECT_EQ(verify(path, both), key.id());
  both.bases = {path};
  for (const Compression compression : {Compression::Zstd, Compression::Cross}) {
    const std::string delta = fileWith({.compression = compression,
                                        .bases = {path},
                                        .signingKey = key,
                                        .encryptTo = {me},
                                        .identity = mine});
    EXPECT_LT(delta.size(), file.size() / 10);
    EXPECT_EQ(Reader(memory(delta), both).opaque("secret-data").loadText(), payload);
    verifyPipe(delta, both);
    verifyPipe(fileWith({.compression = compression, .encryptTo = {me}}), reading);
  }
  key.sign(path, reading, {.decrypt = true});
  EXPECT_TRUE(sameBytes(readFile(path), fileWith({.signingKey = key})));
}

TEST_F(Encryption, RecoversWhatIsStillAuthentic) {
  std::string changed = file;
  changed[firstChunk() + 2 * kSealedChunk] ^= 1;
  const Recovery fromChange = recover(memory(changed), path, writing, reading);
  EXPECT_THAT(namesOf(Reader(path, reading).sections()), ElementsAre("secret-net", "secret-end"));
  const Recovery fromCut = recover(memory(file.substr(0, 3 * kChunk)), path, writing, reading);
  EXPECT_THAT(namesOf(Reader(path, reading).sections()), ElementsAre("secret-net"));
  for (const Recovery& one : {fromChange, fromCut})
    EXPECT_THAT(one.dropped, ElementsAre(Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace poppack::test
