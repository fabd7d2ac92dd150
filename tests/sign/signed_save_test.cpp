// Signing as a file is written.

#include <algorithm>
#include <cstdlib>

#include "sign/fixture.hpp"
#include "support/doubles.hpp"
#include "support/specimen.hpp"

namespace poppack::test {
namespace {

class SignedSave : public WithKeys {
 protected:
  // Takes each way through the Writer.
  void addVariety(Writer& out) const {
    out.addAlias({.name = "tied"}, out.addOpaque({.name = "large"}, large));
    out.addOpaque({.name = "empty"}, ""sv);
    out.addOpaque({.name = "small"}, "small"sv);
    out.addOpaque({.name = "fetched"}, Payload::from(memory(large.substr(5, 2 * kMiB))));
    out.beginOpaque({.name = "streamed"}).stream() << large.substr(0, kMiB) << "more";
    std::vector<NewTensor> tensors;
    for (std::size_t i = 1; i < 40; ++i) {
      tensors.push_back({{.name = std::to_string(i)},
                         {ElementType::U8, {i * 3000}},
                         Bytes(large).subspan(i, i * 3000)});
    }
    out.addTensors(tensors);
  }

  void append(const char* name, const WriterOptions& options,
              const ReaderOptions& reading = {}) const {
    Writer out = Writer::append(path, options, reading);
    out.addOpaque({.name = name}, prose(kMiB + 1));
    out.close();
  }

  // A key service, here a command of OpenSSL's.
  sign::PrivateKey commandWith(const char* keyFile) const {
    return sign::PrivateKey::fromCommand(sign::PublicKey::fromFile(dir / "key.pub"),
                                         "cd \"" + dir.path().string() +
                                             "\" && openssl enc -none -out message && openssl "
                                             "pkeyutl -sign -rawin -in message -inkey " +
                                             keyFile);
  }

  const std::string large = prose(9 * kMiB + 3);
  const fs::path path = dir / "a.pop";
};

TEST_F(SignedSave, GivesTheBytesOfSavingAndThenSigning) {
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    writeFile(path, fileOf([&](Writer& out) { addVariety(out); }, {.compression = compression}));
    key.sign(path);
    const std::string expected = readFile(path);
    EXPECT_EQ(verify(path, trusting), key.id());
    for (const unsigned threads : {1U, 3U}) {
      const WriterOptions options{
          .compression = compression, .threads = threads, .signingKey = key};
      EXPECT_TRUE(sameBytes(fileOf([&](Writer& out) { addVariety(out); }, options), expected));
      Writer out(path, options);
      addVariety(out);
      out.close();
      EXPECT_TRUE(sameBytes(readFile(path), expected));
    }
  }
}

TEST_F(SignedSave, AsksAKeyServiceOnceForAShortMessage) {
  Writer out(path, {.signingKey = commandWith("key")});
  addVariety(out);
  out.close();
  EXPECT_EQ(fs::file_size(dir / "message"), 96);
  EXPECT_EQ(verify(path, trusting), key.id());

  fs::remove(dir / "message");
  commandWith("key").sign(path);
  EXPECT_FALSE(fs::exists(dir / "message"));
}

TEST_F(SignedSave, CommitsNothingIfTheKeyServiceFailsOrAnswersWrongly) {
  const std::string old = specimenFile('a');
  writeFile(path, old);
  const auto junk = sign::PrivateKey::fromCallback(sign::PublicKey::fromPem(key.publicPem()),
                                                   [](Bytes) { return std::vector<std::byte>(7); });
  EXPECT_ERROR(Writer(path, {.signingKey = commandWith("other")}).close(), Untrusted, "a.pop",
               "answer of 64 bytes");
  EXPECT_ERROR(junk.sign(path), Untrusted, "a.pop", "answer of 7 bytes");
  EXPECT_ERROR(append("more", {.signingKey = commandWith("absent 2>&1")}), Io,
               "the signing command", "status");
  EXPECT_TRUE(sameBytes(readFile(path), old));

  std::ostringstream pipe;
  Writer out(pipe, {.signingKey = junk});
  addVariety(out);
  EXPECT_ERROR(out.close(), Untrusted, "answer");
  EXPECT_ERROR(verify(memory(pipe.str())), Truncated, "");
}

TEST_F(SignedSave, SignsEachKindOfRewrite) {
  const std::string file = specimenFile('a');
  const WriterOptions signing{.signingKey = key};
  const Reader in(memory(file + file), {.onConflict = OnConflict::Last});
  repack(in, dir / "repacked", {.writer = signing});
  merge(Reader(memory(specimenSegment('a', ""))), dir / "merged", {.writer = signing});
  recover(memory(file.substr(0, file.size() - 1)), dir / "recovered", signing);
  for (const char* name : {"repacked", "merged", "recovered"}) {
    EXPECT_EQ(verify(dir / name, trusting), key.id()) << name;
  }
  repack(in, path, {.writer = {.bases = {dir / "merged"}, .signingKey = key}});
  EXPECT_EQ(verify(path, {.trustedKeys = trusting.trustedKeys, .bases = {dir / "merged"}}),
            key.id());
}

TEST_F(SignedSave, RepackKeepsOtherSignaturesAndReplacesItsOwn) {
  Writer(path, {.signingKey = key}).close();
  other.sign(path);
  repack(Reader(path, trusting), path, {.writer = {.signingKey = key}});
  EXPECT_THAT(namesOf(Reader(path).sections()), ElementsAre(other.id(), key.id()));
  const sign::TrustedKeys both{dir / "other.pub", dir / "key.pub"};
  EXPECT_EQ(verify(path, {.trustedKeys = both}), other.id());
  EXPECT_EQ(verify(path, trusting), key.id());
}

TEST_F(SignedSave, AppendSignsTheWholeFileAndLeavesItAloneUntilThen) {
  writeFile(path, fileOf([](Writer& out) { out.addOpaque({.name = "first"}, "1"sv); }));
  fs::permissions(path, fs::perms(0640));
  EXPECT_ERROR(append("second", {.signingKey = key}, trusting), Untrusted, "not signed");
  EXPECT_ERROR(append("second", {}, trusting), Untrusted, "not signed");
  append("second", {.signingKey = key});

  const std::string before = readFile(path);
  Writer out = Writer::append(path, {.signingKey = key}, trusting);
  out.addOpaque({.name = "third"}, large);
  EXPECT_TRUE(sameBytes(readFile(path), before));
  EXPECT_ERROR(Writer::append(path, {.lockTimeout = {}}), Io, "lock");
  out.close();
  append("fourth", {.atomic = false, .signingKey = key});

  verify(path, trusting);
  EXPECT_THAT(namesOf(Reader(path, trusting).sections()),
              ElementsAre("first", "second", "third", "fourth"));
  if (!kOnWindows) {
    EXPECT_EQ(fs::status(path).permissions(), fs::perms(0640));
  }
}

TEST_F(SignedSave, AppendDoesNotVouchForWhatOthersAddedSinceTheKeySigned) {
  Writer(path, {.signingKey = key}).close();
  append("foreign", {});
  EXPECT_ERROR(append("own", {.signingKey = key}), Untrusted, "a.pop", "changed since this key");
  append("own", {.signingKey = key}, {.allowUnsigned = true});
  EXPECT_EQ(verify(path, trusting), key.id());
}

TEST_F(SignedSave, SignatureAloneNeverReplacesItsFile) {
  writeFile(path, specimenFile('a'));
  EXPECT_ERROR(key.writeSignature(path, path), InvalidArgument, "would replace");
  verify(path);
}

TEST_F(SignedSave, ReportsOnlyPayloadBytesAndObeysTheLimit) {
  std::uint64_t reported = 0;
  const auto fill = [&](Writer& out) { out.addOpaque({.name = "a"}, large); };
  withProgress([&](std::uint64_t done) { reported = done; },
               [&] { fileOf(fill, {.signingKey = key}); });
  EXPECT_EQ(reported, large.size());
  EXPECT_ERROR(fileOf(fill, {.limits = {.maxSignatureSize = 400}, .signingKey = key}),
               LimitExceeded, "maxSignatureSize");
}

}  // namespace
}  // namespace poppack::test
