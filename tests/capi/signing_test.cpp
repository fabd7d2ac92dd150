#include "fixture.hpp"
#include "poppack/sign.hpp"

namespace poppack::test {
namespace {

TEST_F(CApi, SignsAsItWritesOrAfterwardsAndSaysWhoSigned) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string privateFile = toText(dir / "key");
  const std::string publicFile = toText(dir / "key.pub");
  poppack_signer signer = POPPACK_INIT(poppack_signer);
  signer.private_key_file = privateFile.c_str();
  poppack_write_options writing = POPPACK_INIT(poppack_write_options);
  writing.signer = &signer;
  poppack_expectations expected = POPPACK_INIT(poppack_expectations);
  poppack_read_options reading = POPPACK_INIT(poppack_read_options);
  expected.trusted_keys_file = reading.trusted_keys_file = publicFile.c_str();

  writeFile(toPath(path), file);
  EXPECT_REFUSED(poppack_probe(&input, &expected, nullptr, nullptr, nullptr), "not signed");
  ASSERT_OK(poppack_sign(path.c_str(), nullptr, &writing, nullptr));
  ASSERT_OK(poppack_probe(&input, &expected, nullptr, nullptr, nullptr));
  const std::string signedFile = readFile(toPath(path));

  // A key service that knows the answer for this one file.
  std::string answer = Reader(path).sections(Kind::Signature).at(0).loadText();
  answer.erase(0, answer.size() - 64);
  signer = POPPACK_INIT(poppack_signer);
  signer.public_key_file = publicFile.c_str();
  signer.user = &answer;
  signer.sign = [](void* user, const void*, size_t size, void* out, size_t* outSize) {
    *outSize = static_cast<std::string*>(user)->copy(static_cast<char*>(out), *outSize);
    return size <= 256 ? nullptr : poppack_error_new(0, "the message is too long");
  };
  for (const std::size_t size : {payload.size(), payload.size() - 1}) {
    poppack_writer_free(writer);
    ASSERT_OK(poppack_writer_open(&output, &writing, nullptr, &writer));
    ASSERT_OK(poppack_writer_add(writer, &opaque, payload.data(), size, nullptr, nullptr));
    EXPECT_THAT(outcome(poppack_writer_close(writer, nullptr)),
                HasSubstr(size == payload.size() ? "ok" : "is not a signature"));
    EXPECT_TRUE(sameBytes(readFile(toPath(path)), signedFile));
  }

  open(&reading);
  poppack_reader_info info = POPPACK_INIT(poppack_reader_info);
  ASSERT_OK(poppack_reader_describe(reader, &info));
  EXPECT_EQ(info.signed_by.data, key.id());
}

TEST_F(CApi, MapsASignedFileOnlyIfItIsImmutable) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string pem = key.publicPem();
  writeFile(toPath(path), file);
  key.sign(toPath(path));
  file = readFile(toPath(path));
  input = POPPACK_INIT(poppack_input);
  input.data = file.data();
  input.size = file.size();
  auto options = POPPACK_INIT(poppack_read_options);
  options.trusted_keys_pem = pem.c_str();
  for (const std::uint32_t isImmutable : {0U, 1U}) {
    options.assume_immutable = isImmutable;
    poppack_view_release(&view);
    poppack_section_free(section);
    poppack_reader_free(reader);
    open(&options);
    ASSERT_OK(load(POPPACK_LOAD_MAP));
    EXPECT_EQ(view.data == &file[file.find(payload.substr(0, 32))], isImmutable == 1);
  }
}

TEST_F(CApi, RequiresTheSignatureOfTrustedKeys) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string pem = key.publicPem();
  const std::string keyFile = toText(dir / "key.pub");
  for (const bool asText : {true, false}) {
    auto options = POPPACK_INIT(poppack_read_options);
    (asText ? options.trusted_keys_pem : options.trusted_keys_file) =
        (asText ? pem : keyFile).c_str();
    writeFile(toPath(path), file);
    EXPECT_REFUSED(poppack_reader_open(&input, &options, nullptr, &reader), "^untrusted");
    key.sign(toPath(path));
    ASSERT_OK(poppack_verify(&input, &options, nullptr));
  }
}

}  // namespace
}  // namespace poppack::test
