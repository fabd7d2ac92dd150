// What the conformance suite does not reach: callbacks, lifetimes, the cache and misuse.

#include <cstring>
#include <thread>

#include "poppack/poppack.h"
#include "poppack/sign.hpp"
#include "support/support.hpp"
#include "support/versions.hpp"

namespace poppack::test {
namespace {

// "ok", or the code and the message.
std::string outcome(poppack_error* error) {
  if (error == nullptr) return "ok";
  const std::string said =
      std::string(toString(static_cast<ErrorCode>(poppack_error_code(error)))) + ": " +
      poppack_error_message(error);
  poppack_error_free(error);
  return said;
}

#define ASSERT_OK(call) ASSERT_EQ(outcome(call), "ok")
#define EXPECT_REFUSED(call, words) EXPECT_THAT(outcome(call), testing::ContainsRegex(words))

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    input.location = output.location = path.c_str();
    opaque.kind = POPPACK_KIND_OPAQUE;
    opaque.name = POPPACK_TEXT("a");
  }
  void TearDown() override {
    poppack_view_release(&view);
    poppack_writer_free(writer);
    poppack_reader_free(reader);
    poppack_section_free(section);
  }

  void open(const poppack_read_options* options = nullptr, std::uint32_t kind = POPPACK_KIND_OPAQUE,
            const std::string& name = "a") {
    ASSERT_OK(poppack_reader_open(&input, options, nullptr, &reader));
    ASSERT_OK(poppack_reader_find(reader, kind, {name.data(), name.size()}, nullptr, &section));
  }
  poppack_error* load(std::uint32_t mode = POPPACK_LOAD_COPY, const poppack_call* call = nullptr) {
    return poppack_reader_load(reader, &section, 1, mode, call, &view);
  }

  const TempDir dir;
  const std::string path = dir / "a.pop";
  std::string payload = noise(5 * kMiB);
  std::string file = fileOf([this](Writer& out) { out.addOpaque({.name = "a"}, payload); });
  poppack_input input = POPPACK_INIT(poppack_input);
  poppack_output output = POPPACK_INIT(poppack_output);
  poppack_descriptor opaque = POPPACK_INIT(poppack_descriptor);
  poppack_reader* reader = nullptr;
  poppack_section* section = nullptr;
  poppack_writer* writer = nullptr;
  poppack_view view{};
};

TEST_F(CApi, SignsAsItWritesOrAfterwardsAndSaysWhoSigned) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string privateFile = dir / "key";
  const std::string publicFile = dir / "key.pub";
  poppack_signer signer = POPPACK_INIT(poppack_signer);
  signer.private_key_file = privateFile.c_str();
  poppack_write_options writing = POPPACK_INIT(poppack_write_options);
  writing.signer = &signer;
  poppack_expectations expected = POPPACK_INIT(poppack_expectations);
  poppack_read_options reading = POPPACK_INIT(poppack_read_options);
  expected.trusted_keys_file = reading.trusted_keys_file = publicFile.c_str();

  writeFile(path, file);
  EXPECT_REFUSED(poppack_probe(&input, &expected, nullptr, nullptr, nullptr), "not signed");
  ASSERT_OK(poppack_sign(path.c_str(), nullptr, &writing, nullptr));
  ASSERT_OK(poppack_probe(&input, &expected, nullptr, nullptr, nullptr));
  const std::string signedFile = readFile(path);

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
    EXPECT_TRUE(sameBytes(readFile(path), signedFile));
  }

  open(&reading);
  poppack_reader_info info = POPPACK_INIT(poppack_reader_info);
  ASSERT_OK(poppack_reader_describe(reader, &info));
  EXPECT_EQ(info.signed_by.data, key.id());
}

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

  const std::string directory = dir / "cache";
  auto caching = ofSize(poppack_cache_options{}, 80);
  caching.directory = directory.c_str();
  poppack_cache* cache = nullptr;
  ASSERT_OK(poppack_cache_open(&caching, nullptr, &cache));
  poppack_cache_free(cache);
}

TEST_F(CApi, ViewOutlivesItsHandlesAndThenReleasesTheInput) {
  int releases = 0;
  input = {sizeof input, nullptr, file.data(),
           file.size(),  nullptr, [](void* count) { ++*static_cast<int*>(count); },
           &releases};
  open();
  ASSERT_OK(load(POPPACK_LOAD_MAP));
  poppack_reader_free(std::exchange(reader, nullptr));
  poppack_section_free(std::exchange(section, nullptr));
  EXPECT_TRUE(sameBytes({view.data, view.size}, payload));
  EXPECT_EQ(releases, 0);
  poppack_view_release(&view);
  EXPECT_EQ(releases, 1);

  EXPECT_REFUSED(poppack_reader_open(&input, nullptr, nullptr, nullptr), "reader is NULL");
  input.size = 100;
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "^truncated");
  EXPECT_EQ(releases, 3);
}

TEST_F(CApi, WritesAndReadsThroughCallbacksAndPassesOnTheirErrors) {
  std::string written;
  output = {sizeof output, nullptr,
            [](void* user, const void* data, size_t size) -> poppack_error* {
              static_cast<std::string*>(user)->append(static_cast<const char*>(data), size);
              return nullptr;
            },
            &written};
  ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
  ASSERT_OK(poppack_writer_add(writer, &opaque, payload.data(), payload.size(), nullptr, nullptr));
  ASSERT_OK(poppack_writer_close(writer, nullptr));
  ASSERT_TRUE(sameBytes(written, file));

  input = {sizeof input,
           nullptr,
           nullptr,
           file.size(),
           [](void* user, uint64_t offset, void* out, size_t size) -> poppack_error* {
             const std::size_t got =
                 static_cast<std::string*>(user)->copy(static_cast<char*>(out), size, offset);
             return got == size ? nullptr : poppack_error_new(POPPACK_ERROR_IO, "gone\n");
           },
           nullptr,
           &file};
  open();
  std::string part(9, '\0');
  const poppack_request request{section, 2 * kMiB - 4, part.data(), part.size()};
  ASSERT_OK(poppack_reader_read(reader, &request, 1, nullptr));
  EXPECT_EQ(part, payload.substr(2 * kMiB - 4, 9));
  file.resize(5 * kMiB);
  EXPECT_REFUSED(load(), "^io: <callback>: opaque \"a\": gone.x0a");
  EXPECT_EQ(view.data, nullptr);
}

TEST_F(CApi, CallHasItsOwnThreadsProgressAndStop) {
  struct Runtime {
    std::vector<std::thread> threads;
    std::pair<std::uint64_t, std::uint64_t> progress;
    bool stops = false;
  } runtime;
  const poppack_call call{
      sizeof call, &runtime,
      [](void* user) -> int32_t { return static_cast<Runtime*>(user)->stops ? 1 : 0; },
      [](void* user, uint64_t done, uint64_t total) {
        static_cast<Runtime*>(user)->progress = {done, total};
      },
      [](void* user, void (*run)(void*), void* task) {
        static_cast<Runtime*>(user)->threads.emplace_back(run, task);
      }};
  writeFile(path, file);
  auto options = POPPACK_INIT(poppack_read_options);
  options.threads = 3;
  open(&options);
  EXPECT_EQ(outcome(load(POPPACK_LOAD_COPY, &call)), "ok");
  EXPECT_EQ(runtime.progress, std::pair(payload.size(), payload.size()));
  EXPECT_EQ(runtime.threads.size(), 2);
  poppack_view_release(&view);
  runtime.stops = true;
  EXPECT_REFUSED(load(POPPACK_LOAD_COPY, &call), "^cancelled");
  for (std::thread& thread : runtime.threads) thread.join();
}

TEST_F(CApi, StreamThatIsFreedOrLeftOpenFailsItsWriter) {
  for (const bool isFreed : {true, false}) {
    poppack_stream* stream = nullptr;
    ASSERT_OK(poppack_writer_open(&output, nullptr, nullptr, &writer));
    ASSERT_OK(poppack_writer_begin(writer, &opaque, nullptr, nullptr, &stream));
    ASSERT_OK(poppack_stream_write(stream, "half", 4, nullptr));
    if (isFreed) poppack_stream_free(std::exchange(stream, nullptr));
    EXPECT_REFUSED(poppack_writer_close(writer, nullptr), "^invalid_state");
    poppack_writer_free(std::exchange(writer, nullptr));
    poppack_stream_free(stream);
  }
  EXPECT_THAT(dir.list(), ElementsAre());
}

TEST_F(CApi, TakesStructsOfLaterHeadersUnlessTheirNewFieldsAreSet) {
  writeFile(path, file);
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
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "^(invalid_argument|unsupported)");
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

TEST_F(CApi, MakesAndReadsADelta) {
  const std::string base = dir / "base.pop";
  const char* const bases = base.c_str();
  writeFile(base, versionFile(0));
  writeFile(path, versionFile(1));
  ASSERT_OK(poppack_reader_open(&input, nullptr, nullptr, &reader));
  auto writing = POPPACK_INIT(poppack_write_options);
  writing.bases = &bases;
  writing.base_count = 1;
  ASSERT_OK(poppack_repack(reader, &output, &writing, nullptr));
  EXPECT_EQ(readFile(path), deltaOf(memory(versionFile(1)), {base}));
  EXPECT_REFUSED(poppack_verify(&input, nullptr, nullptr), "^missing_base");
}

#ifdef POPPACK_WITH_SIGN
TEST_F(CApi, RequiresTheSignatureOfTrustedKeys) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string pem = key.publicPem();
  const std::string keyFile = dir / "key.pub";
  for (const bool asText : {true, false}) {
    auto options = POPPACK_INIT(poppack_read_options);
    (asText ? options.trusted_keys_pem : options.trusted_keys_file) =
        (asText ? pem : keyFile).c_str();
    writeFile(path, file);
    EXPECT_REFUSED(poppack_reader_open(&input, &options, nullptr, &reader), "^untrusted");
    key.sign(path);
    ASSERT_OK(poppack_verify(&input, &options, nullptr));
  }
}
#endif

TEST_F(CApi, CacheSignsWithASignerAndNeedsKeysForARemote) {
  const sign::PrivateKey key = sign::PrivateKey::generate(dir / "key");
  const std::string directory = dir / "cache";
  const std::string pem = readFile(dir / "key");
  poppack_signer signer = POPPACK_INIT(poppack_signer);
  signer.private_key_pem = pem.c_str();
  auto options = POPPACK_INIT(poppack_cache_options);
  options.directory = directory.c_str();
  options.signer = &signer;
  const poppack_compile compile = [](void* descriptor, poppack_writer* entry) {
    return poppack_writer_add(entry, static_cast<poppack_descriptor*>(descriptor), "code", 4,
                              nullptr, nullptr);
  };
  poppack_cache* cache = nullptr;
  ASSERT_OK(poppack_cache_open(&options, nullptr, &cache));
  ASSERT_OK(poppack_cache_put(cache, POPPACK_TEXT("{}"), compile, &opaque, nullptr));
  poppack_cache_free(cache);
  std::vector<std::string> signers;
  for (const fs::path& entry : fs::recursive_directory_iterator(directory)) {
    if (entry.extension() != ".pop") continue;
    signers.push_back(verify(entry, {.trustedKeys = sign::TrustedKeys{dir / "key.pub"}}));
  }
  EXPECT_THAT(signers, ElementsAre(key.id()));

  // The URL is looked at only if the remote is to be used.
  options.signer = nullptr;
  options.remote = "ftp://";
  for (const std::uint32_t trusts : {0U, 1U}) {
    std::string said;
    poppack_set_log([](void* all, const char* line) { *static_cast<std::string*>(all) += line; },
                    &said);
    options.trust_remote = trusts;
    EXPECT_EQ(outcome(poppack_cache_open(&options, nullptr, &cache)), "ok");
    poppack_cache_free(cache);
    poppack_set_log(nullptr, nullptr);
    EXPECT_THAT(said, HasSubstr(trusts == 0 ? "no keys" : "expected it to start with"));
  }
}

TEST_F(CApi, CacheCompilesOnceAndStoresNoFailure) {
  const std::string directory = dir / "cache";
  auto options = POPPACK_INIT(poppack_cache_options);
  options.directory = directory.c_str();
  poppack_cache* cache = nullptr;
  ASSERT_OK(poppack_cache_open(&options, nullptr, &cache));
  const poppack_text key = POPPACK_TEXT(R"({"source": "x", "level": 2})");
  const poppack_compile compile = [](void* descriptor, poppack_writer* entry) {
    return poppack_writer_add(entry, static_cast<poppack_descriptor*>(descriptor), "code", 4,
                              nullptr, nullptr);
  };
  const poppack_compile closing = [](void*, poppack_writer* entry) {
    return poppack_writer_close(entry, nullptr);
  };
  std::int32_t wasHit = 1;
  const auto get = [&](poppack_text wanted, poppack_compile how) {
    poppack_reader_free(reader);
    return poppack_cache_get(cache, wanted, how, &opaque, nullptr, &reader, &wasHit);
  };
  EXPECT_REFUSED(get(key, closing), "closes its own writer");
  EXPECT_REFUSED(get({}, compile), "key: expected");
  ASSERT_OK(get(key, nullptr));
  EXPECT_EQ(reader, nullptr);
  ASSERT_OK(get(key, compile));
  EXPECT_EQ(wasHit, 0);
  opaque.name = POPPACK_TEXT("again");
  ASSERT_OK(poppack_cache_put(cache, key, compile, &opaque, nullptr));
  ASSERT_OK(get(POPPACK_TEXT(R"({"level":2,"source":"x"})"), closing));
  EXPECT_EQ(wasHit, 1);
  poppack_cache_free(cache);
  ASSERT_OK(poppack_reader_find(reader, POPPACK_KIND_OPAQUE, opaque.name, nullptr, &section));
  ASSERT_OK(load());
  EXPECT_EQ(text({view.data, view.size}), "code");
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

}  // namespace
}  // namespace poppack::test
