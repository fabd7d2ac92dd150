// Each way of reading takes trusted keys, or those of the process.

#include <cstdlib>

#include "os/process/environment.hpp"
#include "sign/fixture.hpp"
#include "support/doubles.hpp"

namespace poppack::test {
namespace {

class EveryReader : public WithKeys {
 protected:
  using Read = std::function<void(const std::string& file, const ReaderOptions&)>;

  void TearDown() override { os::unsetVariable("POPPACK_TRUSTED_KEYS"); }
  static void trustInProcess(const std::string& list) {
    os::setVariable("POPPACK_TRUSTED_KEYS", list);
  }

  static std::string fileWith(const Signer& signer, const std::string& note = "the note") {
    return fileOf(
        [&](Writer& out) {
          out.addExecutable({.name = "net", .hash = 7}, prose(kMiB + 9));
          out.addOpaque({.name = "note"}, note);
        },
        {.signingKey = signer});
  }

  const std::map<std::string, Read> reads{
      {"Reader", [](auto& file, auto& how) { Reader(memory(file), how); }},
      {"verify", [](auto& file, auto& how) { verify(memory(file), how); }},
      {"verify a pipe",
       [](auto& file, auto& how) { verify(std::make_shared<PipeStream>(file), how); }},
      {"StreamReader",
       [](auto& file, auto& how) { StreamReader(std::make_shared<PipeStream>(file), how); }},
      {"probe",
       [](auto& file, auto& how) {
         const ProbeResult result = probe(
             memory(file), {.trustedKeys = how.trustedKeys, .allowUnsigned = how.allowUnsigned});
         if (result.error) throw Error(*result.error);
         EXPECT_EQ(result.hash, 7);
       }},
      {"recover", [](auto& file, auto& how) {
         std::ostringstream out;
         recover(memory(file), out, {}, how);
       }}};
  const std::string good = fileWith(key);
  const std::string plain = fileWith({});
};

TEST_F(EveryReader, TakesKeys) {
  for (const auto& entry : reads) {
    SCOPED_TRACE(entry.first);
    entry.second(good, trusting);
    EXPECT_ERROR(entry.second(plain, trusting), Untrusted, "not signed");
    EXPECT_ERROR(entry.second(fileWith(other), trusting), Untrusted, "no trusted key");
  }
}

TEST_F(EveryReader, ThatHasNoKeysTakesThoseOfTheProcess) {
  sign::PrivateKey::generate(dir / "third");
  trustInProcess(toText(dir / "third.pub") + os::pathListSeparator() + toText(dir / "other.pub"));
  for (const auto& entry : reads) {
    SCOPED_TRACE(entry.first);
    entry.second(fileWith(other), {});
    EXPECT_ERROR(entry.second(plain, {}), Untrusted, "not signed");
    EXPECT_ERROR(entry.second(good, {}), Untrusted, "no trusted key");
    entry.second(good, trusting);
    EXPECT_ERROR(entry.second(fileWith(other), trusting), Untrusted, "no trusted key");
    entry.second(plain, {.allowUnsigned = true});
  }
  EXPECT_EQ(Reader::checkFileForValidExecutable(memory(plain)), std::nullopt);
  EXPECT_EQ(Reader::checkFileForValidExecutable(memory(fileWith(other))), 7);
}

TEST_F(EveryReader, TrustsNothingIfTheSettingIsEmptyOrUnreadable) {
  const std::string sound = toText(dir / "key.pub");
  for (const std::string& list :
       std::vector<std::string>{"",
                                {os::pathListSeparator()},
                                " ",
                                toText(dir / "key"),
                                sound + os::pathListSeparator() + "absent"}) {
    trustInProcess(list);
    for (const auto& entry : reads) {
      EXPECT_ERROR(entry.second(good, {}), Untrusted, "POPPACK_TRUSTED_KEYS trusts nothing")
          << list << entry.first;
    }
  }
}

TEST_F(EveryReader, UnderTheKeysOfTheProcessOnlySignVouchesForAnUnsignedFile) {
  trustInProcess(toText(dir / "key.pub"));
  writeFile(dir / "a.pop", plain);
  EXPECT_ERROR(Writer::append(dir / "a.pop", {.signingKey = key}), Untrusted, "not signed");
  EXPECT_ERROR(Writer::append(dir / "a.pop"), Untrusted, "not signed");
  key.sign(dir / "a.pop");
  EXPECT_EQ(verify(dir / "a.pop"), key.id());
}

TEST_F(EveryReader, SaysWhichKeySignedEachFile) {
  const sign::TrustedKeys both{dir / "key.pub", dir / "other.pub"};
  EXPECT_THAT(Reader({memory(fileWith(other)), memory(good)}, {.trustedKeys = both}).signedBy(),
              ElementsAre(other.id(), key.id()));
  EXPECT_EQ(sign::PublicKey::fromFile(dir / "key.pub").id(), key.id());
  EXPECT_THAT(Reader(memory(good)).signedBy(), ElementsAre());
  EXPECT_EQ(verify(memory(good)), "");
}

TEST_F(EveryReader, StreamReaderGivesOnlySignedSections) {
  StreamReader in(std::make_shared<PipeStream>(good), trusting);
  EXPECT_EQ(in.next().value().info.name(), "net");
  EXPECT_TRUE(sameBytes(in.load(), prose(kMiB + 9)));
  EXPECT_EQ(in.next().value().info.name(), "note");
  EXPECT_EQ(text(in.load()), "the note");
  EXPECT_TRUE(in.segments().empty());
  EXPECT_FALSE(in.next());
  EXPECT_EQ(in.segments().size(), 1);

  std::string damaged = good;
  damaged[damaged.find("the note")] ^= 1;
  StreamReader skipping(memory(damaged), trusting);
  EXPECT_ERROR(while (skipping.next()){}, Corrupt, "\"note\"");
}

TEST_F(EveryReader, RecoverCopiesOnlyWhatIsSigned) {
  const std::string added = fileOf([](Writer& out) { out.addOpaque({.name = "added"}, "x"sv); });
  for (const std::string& tail : {added, added.substr(0, 1000)}) {
    EXPECT_THAT(recover(memory(good + tail), dir / "saved", {}, trusting).dropped,
                Not(testing::IsEmpty()));
    EXPECT_THAT(namesOf(Reader(dir / "saved", trusting).sections()), ElementsAre("net", "note"));
  }
  const std::string swapped = fileWith({}, "the evil") + good.substr(plain.size());
  EXPECT_ERROR(recover(memory(swapped), dir / "none", {}, trusting), Untrusted, "changed since");

  std::string damaged = good;
  damaged[damaged.find("the note")] ^= 1;
  recover(memory(damaged), dir / "saved", {.signingKey = key}, trusting);
  EXPECT_THAT(namesOf(Reader(dir / "saved", trusting).sections()), ElementsAre("net"));
  EXPECT_FALSE(probe(dir / "saved", {.trustedKeys = trusting.trustedKeys}));
}

}  // namespace
}  // namespace poppack::test
