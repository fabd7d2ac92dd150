// Small files that ask for much, read with 256 MiB of address space.

#include <sys/resource.h>

#include "support/forgery.hpp"
#include "support/support.hpp"

#ifdef POPPACK_WITH_JSON
#include "poppack/json.hpp"
#endif

namespace poppack::test {
namespace {

class MemoryCap : public testing::Test {
 protected:
  void SetUp() override {
#ifdef POPPACK_SANITIZED
    GTEST_SKIP() << "a sanitizer reserves terabytes of address space";
#endif
  }

  static void capped(const std::function<void()>& work) {
    EXPECT_EQ(0, inChildProcess([&] {
                const rlimit limit{256 * kMiB, 256 * kMiB};
                ASSERT_EQ(::setrlimit(RLIMIT_AS, &limit), 0);
                EXPECT_ERROR(Buffer(256 * kMiB), OutOfMemory, "cannot allocate");
                work();
              }));
  }
};

// Whether it was refused. To run out of memory is to have believed the file.
bool refusedOnItsMerits(const std::function<void()>& work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    EXPECT_NE(error.code(), ErrorCode::OutOfMemory) << error.what();
    return true;
  }
}

bool readEveryWay(const std::string& file) {
  // The default is within the cap, and so would not show a size that was believed.
  const ReaderOptions options{.limits = {.maxDescriptorSize = 1 << 30}};
  refusedOnItsMerits([&] {
    const Reader reader(memory(file), options);
    reader.load(reader.sections());
  });
  refusedOnItsMerits([&] {
    StreamReader reader(memory(file), options);
    while (reader.next()) reader.load();
  });
  refusedOnItsMerits([&] {
    std::ostringstream out;
    recover(memory(file), out);
  });
  return refusedOnItsMerits([&] { verify(memory(file), options); });
}

TEST_F(MemoryCap, ShardsThatAreOpenForDirectIoHoldNoWorkingMemory) {
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  writeFile(path, fileOf([](Writer& out) { out.addOpaque({.name = "a"}, "abcd"sv); }));
  capped([&] {
    const Reader reader(std::vector<Input>(300, path), {.directIo = true});
    EXPECT_TRUE(sameBytes(reader.opaque("a").load(), "abcd"sv));
  });
}

TEST_F(MemoryCap, AHugeNumberInAnyFieldIsNotBelieved) {
  const Attributes attributes{{"k", Attribute::List{"text"}}};
  const std::string sound = fileOf(
      [&](Writer& out) {
        out.addOpaque({.name = "packed", .attributes = attributes}, prose(900),
                      {.compression = Compression::Zstd});
        out.addOpaque({.name = "plain"}, "abcd"sv);
      },
      {.attributes = attributes});
  const Forgery file(sound);
  const auto indexStart = file.get<std::uint64_t>(file.footer() + 32);
  capped([&] {
    int refused = 0;
    for (std::size_t at = 12; at + 4 <= sound.size(); ++at) {
      if (at == file.indexRecord() + 40) at = indexStart;
      // Just within the limits on a descriptor, an index and a payload, and past them all.
      for (const std::uint32_t claim : {(1U << 26) - 8, (1U << 30) - 8, 0xffU, UINT32_MAX}) {
        refused += readEveryWay(Forgery(file).set(at, claim).sealed()) ? 1 : 0;
        ASSERT_FALSE(HasFailure()) << claim << " at " << at;
      }
    }
    EXPECT_GT(refused, 2000);
  });
  RecordProperty("faults",
                 static_cast<int>(4 * (file.indexRecord() + 25 + sound.size() - indexStart)));
}

TEST_F(MemoryCap, APayloadLargerThanMemoryIsVerifiedAndRefusedByALimit) {
  const std::string file = fileOf([](Writer& out) {
    SectionWriter zeros = out.beginOpaque({.name = "zeros"}, {.compression = Compression::Zstd});
    const std::string chunk(kMiB, '\0');
    for (int i = 0; i < 512; ++i) zeros.write(chunk);
    zeros.close();
  });
  ASSERT_LT(file.size(), 100'000U);
  capped([&] {
    verify(memory(file), {.threads = 1});
    EXPECT_ERROR(Reader(memory(file)).opaque("zeros").load(), OutOfMemory, "cannot allocate");
    EXPECT_ERROR(Reader(memory(file), {.limits = {.maxDecodedSize = 64 * kMiB}}), LimitExceeded,
                 "maxDecodedSize");
  });
}

TEST_F(MemoryCap, DeepNestingIsRefusedBeforeTheStackRunsOut) {
  constexpr std::size_t kDepth = 1'000'000;
  std::string lists;
  for (std::size_t i = 0; i < kDepth; ++i) lists += "\x08\x01\0\0\0"sv;
  Forgery file(fileOf([](Writer&) {}, {.attributes = {{"k", Attribute::Blob(lists.size())}}}));
  // After the header come the map's tag and count, and the key.
  const std::string nested =
      Forgery(file.sealed().replace(40 + 5 + 5, lists.size(), lists)).sealed();
  capped([&] {
    EXPECT_ERROR(Attribute::fromCanonicalBytes(Bytes(lists)), LimitExceeded, "maxNesting");
    EXPECT_ERROR(verify(memory(nested)), LimitExceeded, "maxNesting");
#ifdef POPPACK_WITH_JSON
    EXPECT_TRUE(
        refusedOnItsMerits([&] { fromJson(std::string(kDepth, '[') + std::string(kDepth, ']')); }));
#endif
  });
}

}  // namespace
}  // namespace poppack::test
