#include <thread>

#include "poppack/code.hpp"
#include "support/samples.hpp"

namespace poppack::test {
namespace {

std::string sharedObject(const std::string& source, const std::string& flags = "") {
  const TempDir folder;
  writeFile(folder / "a.c", source);
  const std::string command = "cd '" + folder.path().string() +
                              "' && cc -shared -fPIC a.c -o a.so -Wl,-soname,same.so " + flags;
  EXPECT_EQ(std::system(command.c_str()), 0);
  return readFile(folder / "a.so");
}

std::string returning(int number, const std::string& flags = "") {
  return sharedObject(
      "int calls; int get(void) { ++calls; return " + std::to_string(number) + "; }", flags);
}

Section sectionOf(const std::string& bytes, const Target& target = {}) {
  const auto fill = [&](Writer& out) {
    out.addExecutable({.name = "net", .target = target}, bytes);
  };
  return Reader(memory(fileOf(fill, {.compression = Compression::Zstd}))).executable();
}

int resultOf(const code::Library& library) { return library.symbol<int()>("get")(); }

TEST(Library, GivesItsOwnSymbolsBesideOthers) {
  const Section section = sectionOf(returning(1));
  const code::Library first(section);
  const code::Library again(section);
  const code::Library other(sectionOf(returning(2)));
  EXPECT_EQ(resultOf(first), 1);
  EXPECT_EQ(resultOf(other), 2);
  EXPECT_EQ(*first.symbol<int>("calls"), 1);
  EXPECT_EQ(*again.symbol<int>("calls"), 0);
  EXPECT_ERROR(first.symbol("absent"), NotFound, "\"net\" has no symbol \"absent\"");
}

TEST(Library, IsNotMistakenForOneThatCouldNotBeUnloaded) {
  const Section stays = sectionOf(returning(1, "-Wl,-z,nodelete"));
  const Section next = sectionOf(returning(2));
  for (int turn = 0; turn < 3; ++turn) {
    EXPECT_EQ(resultOf(code::Library(stays)), 1);
    EXPECT_EQ(resultOf(code::Library(next)), 2);
  }
}

TEST(Library, ThreadsLoadAndUnloadWithoutALeak) {
  const std::array sections{sectionOf(returning(0)), sectionOf(returning(1))};
  const auto countFiles = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = countFiles();
  {
    std::vector<std::jthread> threads;
    threads.reserve(2);
    for (const int number : {0, 1}) {
      threads.emplace_back([&, number] {
        for (int i = 0; i < 100; ++i)
          ASSERT_EQ(resultOf(code::Library(sections.at(number))), number);
      });
    }
  }
  EXPECT_EQ(countFiles(), before);
  EXPECT_THAT(readFile("/proc/self/maps"), Not(HasSubstr("memfd:net")));
}

TEST(Library, SaysWhyItCannotBeLoaded) {
  const std::string sound = returning(1);
  EXPECT_ERROR(code::Library{sectionOf("text")}, Mismatch, "not a shared object");
  EXPECT_ERROR(code::Library{sectionOf(sound.substr(0, 5000))}, Corrupt, "truncated");
  EXPECT_ERROR(
      code::Library{sectionOf(sharedObject("int lost(void); int get(void) { return lost(); }"))},
      Unsupported, "\"net\": cannot load it: undefined symbol: lost");
  EXPECT_ERROR(code::Library{sectionOf(sound, {{{"arch", "x86-64-v9"}}})}, Mismatch, "x86-64-v9");
  std::string foreign = sound;
  foreign[18] = 22;
  EXPECT_ERROR(code::Library{sectionOf(foreign)}, Mismatch, "s390x", "this CPU is");

  std::string file = fileOf([&](Writer& out) { out.addExecutable({.name = "net"}, sound); });
  file[file.find(sound) + 5000] ^= 1;
  EXPECT_ERROR(code::Library{Reader(memory(file)).executable()}, Corrupt, "checksum");
}

}  // namespace
}  // namespace poppack::test
