#include <cstring>

#include "fixture.hpp"

namespace poppack::test {
namespace {

// Each has other bytes after it, which are neither to be read nor written.
TEST_F(CApi, TakesStructsOfTheFirstRelease) {
  const auto ofSize = [](auto given, std::size_t size) {
    std::memset(reinterpret_cast<char*>(&given) + size, 0x7f, sizeof given - size);
    given.struct_size = size;
    return given;
  };
  const auto writing = ofSize(poppack_write_options{}, 64);
  ASSERT_OK(poppack_writer_open(&output, &writing, nullptr, &writer));
  ASSERT_OK(poppack_writer_add(writer, &opaque, "x", 1, nullptr, nullptr));
  ASSERT_OK(poppack_writer_close(writer, nullptr));
  const auto expected = ofSize(poppack_expectations{}, 32);
  ASSERT_OK(poppack_probe(&input, &expected, nullptr, nullptr, nullptr));
  const auto reading = ofSize(poppack_read_options{}, 56);
  open(&reading);
  auto info = ofSize(poppack_reader_info{}, 24);
  ASSERT_OK(poppack_reader_describe(reader, &info));
  EXPECT_EQ(info.section_count, 1);
  EXPECT_EQ(info.signed_by.size, 0x7f7f7f7f7f7f7f7f);

#ifdef POPPACK_ON_LINUX
  const std::string directory = toText(dir / "cache");
  auto caching = ofSize(poppack_cache_options{}, 80);
  caching.directory = directory.c_str();
  poppack_cache* cache = nullptr;
  ASSERT_OK(poppack_cache_open(&caching, nullptr, &cache));
  poppack_cache_free(cache);
  // A later release's struct has some of the added fields.
  caching = ofSize(poppack_cache_options{}, 88);
  caching.directory = directory.c_str();
  ASSERT_OK(poppack_cache_open(&caching, nullptr, &cache));
  poppack_cache_free(cache);
#endif
}

TEST_F(CApi, TakesStructsOfLaterHeadersUnlessTheirNewFieldsAreSet) {
  writeFile(toPath(path), file);
  struct {
    poppack_read_options known;
    std::uint64_t later;
  } options{};
  EXPECT_REFUSED(poppack_verify(&input, &options.known, nullptr), "struct_size of options is 0");
  options.known.struct_size = sizeof options;
  open(&options.known);
  options.later = 1;
  EXPECT_REFUSED(poppack_verify(&input, &options.known, nullptr), "^unsupported");
  struct {
    poppack_reader_info known;
    std::uint64_t later = 7;
  } info{};
  info.known.struct_size = sizeof info;
  ASSERT_OK(poppack_reader_describe(reader, &info.known));
  EXPECT_EQ(info.known.section_count, 1);
  EXPECT_EQ(info.later, 0);
}

TEST_F(CApi, RefusesBadArgumentsAndGoesOn) {
  poppack_error* missing = poppack_verify(&input, nullptr, nullptr);
  EXPECT_EQ(poppack_error_errno(missing), ENOENT);
  EXPECT_REFUSED(missing, "^io: .*a.pop");
  EXPECT_REFUSED(poppack_verify(nullptr, nullptr, nullptr), "input is NULL");
  input.location = "s3://";
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr),
                 kOnWindows ? "^unsupported" : "^(invalid_argument|unsupported)");
  input.data = "";
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "exactly one of");

  ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
  const auto add = [&](const std::function<void(poppack_descriptor&)>& change) {
    poppack_descriptor descriptor = opaque;
    change(descriptor);
    return poppack_writer_add(writer, &descriptor, nullptr, 0, nullptr, nullptr);
  };
  const auto addMetadata = [&](const std::string& json) {
    return add([&](poppack_descriptor& own) {
      own.kind = POPPACK_KIND_METADATA;
      own.program = POPPACK_TEXT("net");
      own.metadata = {json.data(), json.size()};
    });
  };
  EXPECT_REFUSED(poppack_writer_add(writer, &opaque, nullptr, 1, nullptr, nullptr), "data is NULL");
  EXPECT_REFUSED(add([](auto& own) { own.kind = 0; }), "no kind of section 0");
  EXPECT_REFUSED(add([](auto& own) { own.kind = POPPACK_KIND_TENSOR; }), "needs a type");
  EXPECT_REFUSED(add([](auto& own) { own.element_type = POPPACK_TEXT("f32"); }),
                 "cannot have a type");
  EXPECT_REFUSED(add([](auto& own) { own.attributes = POPPACK_TEXT("[]"); }),
                 "attributes: expected");
  EXPECT_REFUSED(addMetadata(R"({"mian": [0]})"), "metadata.mian: there is no such field");
  EXPECT_REFUSED(addMetadata(R"({"main": [-1]})"), "main.0.: expected a whole number");
  EXPECT_REFUSED(addMetadata(R"({"training": 1})"), "^invalid_argument: metadata.training");
  ASSERT_OK(
      addMetadata(R"({"anchors": [{"name": "x", "tensor": {"type": "f32", "shape": [2]}}]})"));
  ASSERT_OK(poppack_writer_close(writer, nullptr));
  EXPECT_EQ(Reader(path).sections().at(0).metadata().anchors.at(0).info.toString(), "f32[2]");
}

TEST_F(CApi, LogsWarningsAndTellsItsVersion) {
  std::string logged;
  poppack_set_log(
      [](void* user, const char* message) { *static_cast<std::string*>(user) += message; },
      &logged);
  EXPECT_EQ(outcome(poppack_writer_open(&output, nullptr, nullptr, &writer)), "ok");
  poppack_writer_free(std::exchange(writer, nullptr));
  poppack_set_log(nullptr, nullptr);
  EXPECT_THAT(logged, HasSubstr("nothing was committed"));
  EXPECT_EQ(poppack_version(), libraryVersion());
}

TEST_F(CApi, RefusesAFieldThatWouldHaveNoEffect) {
  writeFile(toPath(path), file);
  auto scope = POPPACK_INIT(poppack_scope);
  scope.fallback = 1;
  auto expected = POPPACK_INIT(poppack_expectations);
  expected.scope = &scope;
  EXPECT_REFUSED(poppack_probe(&input, &expected, nullptr, nullptr, nullptr), "no fallback");
  input.size = 100;
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "has no size");

  const auto reading = POPPACK_INIT(poppack_read_options);
  auto writing = POPPACK_INIT(poppack_write_options);
  writing.existing = &reading;
  EXPECT_REFUSED(poppack_writer_open(&output, &writing, nullptr, &writer), "only for an append");

  auto signer = POPPACK_INIT(poppack_signer);
  signer.private_key_pem = signer.public_key_pem = "";
  writing = POPPACK_INIT(poppack_write_options);
  writing.signer = &signer;
  EXPECT_REFUSED(poppack_sign(path.c_str(), nullptr, &writing, nullptr), "only with sign");
  writing.compression_level = 3;
  EXPECT_REFUSED(poppack_sign(path.c_str(), nullptr, &writing, nullptr), "signing takes only");

#ifdef POPPACK_ON_LINUX
  const std::string directory = toText(dir / "cache");
  auto caching = POPPACK_INIT(poppack_cache_options);
  caching.directory = directory.c_str();
  caching.signer = &signer;
  caching.signing_key_file = "key";
  poppack_cache* cache = nullptr;
  EXPECT_REFUSED(poppack_cache_open(&caching, nullptr, &cache), "not both");
#endif

  writing = POPPACK_INIT(poppack_write_options);
  writing.sync = 1;
  output.location = nullptr;
  output.write = [](void*, const void*, size_t) -> poppack_error* { return nullptr; };
  EXPECT_REFUSED(poppack_writer_open(&output, &writing, nullptr, &writer), "sync needs a location");
  EXPECT_TRUE(sameBytes(readFile(toPath(path)), file));
}

#ifndef POPPACK_ON_LINUX
TEST_F(CApi, SaysThatThereIsNoCache) {
  poppack_cache* cache = nullptr;
  EXPECT_REFUSED(poppack_cache_open(nullptr, nullptr, &cache), "^unsupported: only .* Linux");
  EXPECT_REFUSED(poppack_cache_put(cache, {}, nullptr, nullptr, nullptr), "^unsupported");
  EXPECT_REFUSED(poppack_cache_get(cache, {}, nullptr, nullptr, nullptr, &reader, nullptr),
                 "^unsupported");
  poppack_cache_free(cache);
}
#endif

}  // namespace
}  // namespace poppack::test
