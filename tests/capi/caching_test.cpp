#include "fixture.hpp"
#include "poppack/sign.hpp"

namespace poppack::test {
namespace {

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

TEST_F(CApi, CacheHeedsItsCapAndGivesAnEntryThatCanBeRepacked) {
  const std::string directory = dir / "cache";
  auto options = POPPACK_INIT(poppack_cache_options);
  options.directory = directory.c_str();
  options.max_entries = 1;
  poppack_cache* cache = nullptr;
  ASSERT_OK(poppack_cache_open(&options, nullptr, &cache));
  const poppack_compile compile = [](void* descriptor, poppack_writer* entry) {
    return poppack_writer_add(entry, static_cast<poppack_descriptor*>(descriptor), "code", 4,
                              nullptr, nullptr);
  };
  ASSERT_OK(poppack_cache_put(cache, POPPACK_TEXT("{}"), compile, &opaque, nullptr));
  ASSERT_OK(poppack_cache_get(cache, POPPACK_TEXT(R"({"a": 1})"), compile, &opaque, nullptr,
                              &reader, nullptr));
  poppack_cache_free(cache);
  const auto isEntry = [](const fs::path& item) { return item.extension() == ".pop"; };
  EXPECT_EQ(std::count_if(fs::recursive_directory_iterator(directory), {}, isEntry), 1);

  const std::string copy = dir / "copy.pop";
  auto to = POPPACK_INIT(poppack_output);
  to.location = copy.c_str();
  ASSERT_OK(poppack_repack(reader, &to, nullptr, nullptr));
  EXPECT_EQ(Reader(copy).sections().size(), 2);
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

}  // namespace
}  // namespace poppack::test
