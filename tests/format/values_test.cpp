#ifndef _WIN32
#include <sys/mman.h>
#endif

#include <numeric>

#include "support/support.hpp"

namespace poppack::test {
namespace {

// Calls that would compile into something other than what they seem to say.
static_assert(!std::is_constructible_v<Bytes, const float*, std::size_t>);
static_assert(!std::is_constructible_v<MutableBytes, float*, std::size_t>);
static_assert(!std::is_constructible_v<MutableBytes, std::vector<float>>);
static_assert(!std::is_constructible_v<Bytes, std::vector<std::string_view>>);
static_assert(!std::is_constructible_v<Payload, decltype("literal")>);

TEST(Hash, ZeroExtendsAndPrintsTheHighHalfFirst) {
  EXPECT_EQ(Hash(0xabc).toHex(), "00000000000000000000000000000abc");
  EXPECT_EQ(Hash(1, 2).toHex(), "00000000000000010000000000000002");
}

TEST(Hash, ReadsHexAsPeopleTypeIt) {
  EXPECT_EQ(Hash::fromHex("ABC"), Hash(0xabc));
  EXPECT_EQ(Hash::fromHex("0xabc"), Hash(0xabc));
  EXPECT_EQ(Hash::fromHex("10000000000000002"), Hash(1, 2));
  EXPECT_EQ(Hash::fromHex(std::string(32, 'f')), Hash(UINT64_MAX, UINT64_MAX));
  for (const std::string& bad :
       std::vector<std::string>{"", "0x", "-1", "12g", std::string(33, '1')}) {
    EXPECT_ERROR(Hash::fromHex(bad), InvalidArgument, "hex digits");
  }
}

TEST(Buffer, IsAlignedAtAnySizeAndEmptyOnceMovedFrom) {
  for (const std::size_t size : {std::size_t{1}, kMiB, 3 * kMiB + 1}) {
    Buffer buffer(size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0U);
    buffer.data()[size - 1] = std::byte{7};
    const Buffer moved = std::move(buffer);
    EXPECT_EQ(moved.data()[size - 1], std::byte{7});
    EXPECT_TRUE(buffer.empty());  // NOLINT(bugprone-use-after-move)
  }
}

TEST(Buffer, ReportsAnImpossibleSize) {
  EXPECT_ERROR(Buffer{SIZE_MAX}, OutOfMemory, "cannot allocate");
  EXPECT_ERROR(Buffer{1ULL << 60}, OutOfMemory, "cannot allocate");
}

#ifndef _WIN32
TEST(Buffer, OneKeptFromAJointLoadDoesNotPinTheOthers) {
  const std::string large = prose(16 * kMiB);
  const Reader reader(memory(fileOf([&](Writer& out) {
    out.addOpaque({.name = "small"}, "kept"sv);
    out.addOpaque({.name = "large"}, large);
  })));
  std::vector<Buffer> buffers = reader.load(reader.sections());
  const auto residentPages = [start = buffers[0].data()] {
    std::vector<unsigned char> pages(16 * kMiB / static_cast<std::size_t>(::getpagesize()));
    EXPECT_EQ(::mincore(start, 16 * kMiB, pages.data()), 0);
    return std::accumulate(pages.begin(), pages.end(), 0) * ::getpagesize();
  };
  EXPECT_EQ(residentPages(), 16 << 20);
  buffers.pop_back();
  EXPECT_LE(residentPages(), 2 << 20);
  EXPECT_EQ(text(buffers[0]), "kept");
}
#endif

TEST(Error, KeepsControlCharactersInNamesOffTheTerminal) {
  const Reader reader(memory(fileOf([](Writer&) {})));
  // The escape character, a line feed, a right-to-left override and a C1 control.
  const std::string name = std::string("a\033[2J\n\xe2\x80") + "\xae\xc2\x9b\"é";
  EXPECT_ERROR(reader.opaque(name), NotFound, R"("a\x1b[2J\x0a\u202e\u009b\"é")");
  if (kOnWindows) {
    EXPECT_ERROR(Reader("no\033such\xff"), InvalidArgument, R"("no\x1bsuch\xff" is not UTF-8)");
    return;
  }
  EXPECT_ERROR(Reader("no\033such\xff"), Io, R"(no\x1bsuch\xff: cannot open)");
}

TEST(Error, CarriesTheSystemsCode) {
  const TempDir dir;
  const Error error = probe(dir / "missing").error.value();
  EXPECT_EQ(error.systemError(), std::errc::no_such_file_or_directory);
  EXPECT_EQ(toString(error.code()), "io");
}

}  // namespace
}  // namespace poppack::test
