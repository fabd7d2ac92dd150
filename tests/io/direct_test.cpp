// These hold whether or not the temporary folder allows direct I/O.

#ifdef POPPACK_ON_LINUX
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "support/support.hpp"

namespace poppack::test {
namespace {

class DirectIo : public testing::Test {
 protected:
  void save(Compression compression) const {
    Writer out(path, {.compression = compression, .sync = true});
    for (std::size_t i = 0; i < payloads.size(); ++i) {
      out.addOpaque({.name = std::to_string(i)}, payloads[i]);
    }
    out.close();
  }

  void expectAllLoads(const Reader& reader) const {
    const std::vector<Buffer> loaded = reader.load(reader.sections());
    ASSERT_EQ(loaded.size(), payloads.size());
    for (std::size_t i = 0; i < loaded.size(); ++i) EXPECT_TRUE(sameBytes(loaded[i], payloads[i]));
  }

#ifdef POPPACK_ON_LINUX
  // Says how many pages of the file are in the page cache, and asks for them to be dropped.
  std::size_t dropCachedPages() const {
    const int file = ::open(path.c_str(), O_RDONLY);
    const std::size_t size = fs::file_size(path);
    void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    std::vector<unsigned char> pages(size / 4096);
    EXPECT_EQ(::mincore(mapping, size, pages.data()), 0);
    ::munmap(mapping, size);
    ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    ::close(file);
    return static_cast<std::size_t>(std::ranges::count(pages, 1));
  }
#endif

  const CapturedLog log;
  const TempDir dir;
  const fs::path path = dir / "a.pop";
  const std::vector<std::string> payloads{
      "a",         noise(3 * kMiB + 4097), "", noise(kMiB - 1), noise(700'001),
      prose(kMiB), noise(2 * kMiB)};
};

TEST_F(DirectIo, LoadsEverySizeAtAnyAlignment) {
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    save(compression);
    const Reader reader(path, {.directIo = true});
    expectAllLoads(reader);
    Buffer memory(4 * kMiB);
    for (const std::size_t shift : {0U, 1U, 512U, 4096U}) {
      for (const std::size_t offset : {std::size_t{0}, std::size_t{3}, kMiB}) {
        const MutableBytes out = MutableBytes(memory).subspan(shift, 2 * kMiB + 9);
        reader.opaque("1").readInto(out, offset);
        EXPECT_TRUE(sameBytes(out, payloads[1].substr(offset, out.size())));
      }
    }
  }
}

#ifdef POPPACK_ON_LINUX
TEST_F(DirectIo, LeavesThePageCacheAlone) {
  save(Compression::None);
  dropCachedPages();
  const int probe = ::open(path.c_str(), O_RDONLY | O_DIRECT);
  ::close(probe);
  if (probe < 0 || dropCachedPages() != 0) GTEST_SKIP() << "this folder is always cached";
  expectAllLoads(Reader(path, {.directIo = true}));
  EXPECT_EQ(dropCachedPages(), 0U);
  EXPECT_THAT(log.messages(), ElementsAre());
  expectAllLoads(Reader(path));
  EXPECT_GT(dropCachedPages(), 0U);
}
#endif

TEST_F(DirectIo, StillMapsAndOpensATornFile) {
  save(Compression::None);
  writeFile(path, readFile(path) + "\x89POP");
  const Reader reader(path, {.allowTornTail = true, .directIo = true});
  expectAllLoads(reader);
  EXPECT_TRUE(sameBytes(reader.opaque("1").view(), payloads[1]));
  EXPECT_ERROR(Reader(path, {.directIo = true}), Truncated, "truncated");
}

TEST_F(DirectIo, ReportsDamageAndACutAsUsual) {
  save(Compression::None);
  std::string file = readFile(path);
  file.at(2 * kMiB) ^= 1;
  writeFile(path, file);
  const Reader reader(path, {.directIo = true});
  EXPECT_ERROR(reader.opaque("1").load(), Corrupt, "chunk 1");
  fs::resize_file(path, 7 * kMiB + 5);
  EXPECT_ERROR(reader.opaque("6").load(), Truncated, "truncated while open");
}

}  // namespace
}  // namespace poppack::test
