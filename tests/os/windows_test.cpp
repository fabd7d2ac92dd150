// What Windows does in its own way, and the counterparts of the tests that fork.

#include <future>
#include <iostream>

#include "os/files/paths.hpp"
#include "os/memory.hpp"
#include "os/process/environment.hpp"
#include "os/programs/command_output.hpp"
#include "os/windows/win32.hpp"
#include "poppack/convert.hpp"
#include "poppack/sign.hpp"
#include "support/shell.hpp"

// It needs windows.h first.
#include <aclapi.h>

namespace poppack::test {
namespace {

using namespace std::chrono_literals;

class Windows : public Shell {
 protected:
  static void save(const Output& output, std::string_view payload) {
    Writer writer(output);
    writer.addOpaque({.name = "blob"}, payload);
    writer.close();
  }

  static std::string blobAt(const Input& input) {
    return text(Reader(input).opaque("blob").load());
  }

  static bool everyoneMayRead(const fs::path& file) {
    ACL* list = nullptr;
    void* security = nullptr;
    EXPECT_EQ(::GetNamedSecurityInfoW(file.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                                      nullptr, nullptr, &list, nullptr, &security),
              0U);
    bool may = list == nullptr;
    ACCESS_ALLOWED_ACE* entry = nullptr;
    for (DWORD i = 0; !may && ::GetAce(list, i, reinterpret_cast<void**>(&entry)) != FALSE; ++i) {
      may = entry->Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
            ::IsWellKnownSid(&entry->SidStart, WinWorldSid) != FALSE;
    }
    ::LocalFree(security);
    return may;
  }

  // A death test's process starts the test anew, so this is how it learns of its parent's file.
  fs::path sharedPath() const {
    constexpr const char* kVariable = "POPPACK_TEST_FILE";
    if (!os::rawVariable(kVariable)) {
      save(path, "old");
      os::setVariable(kVariable, toText(path));
    } else {
      fs::remove(dir.path());
    }
    return toPath(*os::rawVariable(kVariable));
  }
  void TearDown() override { os::unsetVariable("POPPACK_TEST_FILE"); }

  // Writes much, and is killed before it can finish.
  static void dieWriting(Writer writer) {
    writer.addOpaque({.name = "torn"}, noise(4 * kMiB));
    ::TerminateProcess(::GetCurrentProcess(), 9);
  }

  const fs::path path = dir / "a.pop";
};

TEST_F(Windows, SaveOverAnOpenOrMappedFileIsWholeOrRefused) {
  for (const bool isMapped : {false, true}) {
    const std::string old = noise(kMiB);
    save(path, old);
    std::optional<Section> section = Reader(path).opaque("blob");
    const View view = isMapped ? section->view() : View();
    if (isMapped) section.reset();
    const bool isRefused = fails([&] { save(path, "new"); }, ErrorCode::Io, {"a.pop", "is open"});
    EXPECT_TRUE(sameBytes(blobAt(path), isRefused ? old : "new"));
    EXPECT_TRUE(isMapped ? sameBytes(view, old) : sameBytes(section->load(), old));
    EXPECT_THAT(dir.list(), ElementsAre("a.pop"));
  }
}

TEST_F(Windows, SaveWaitsBrieflyForAProgramThatSharesNothing) {
  save(path, "old");
  const auto hold = [&] {
    return os::adopt(
        ::CreateFileW(path.c_str(), GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr));
  };
  os::File held = hold();
  EXPECT_ERROR(save(path, "new"), Io, "is open");
  held = {};
  EXPECT_EQ(blobAt(path), "old");
  held = hold();
  auto saving = std::async(std::launch::async, [&] { save(path, "new"); });
  saving.wait_for(50ms);
  held = {};
  saving.get();
  EXPECT_EQ(blobAt(path), "new");
}

TEST_F(Windows, RewriteInPlaceLeavesViewsIntactAndNoDebris) {
  save(path, prose(kMiB));
  {
    const View view = Reader(path).opaque("blob").view();
    repack(Reader(path), path, {.writer = {.compression = Compression::Zstd}});
    EXPECT_TRUE(sameBytes(view, prose(kMiB)));
  }
  EXPECT_FALSE(Reader(path).opaque("blob").isContiguous());
  EXPECT_THAT(dir.list(), ElementsAre("a.pop"));
}

TEST_F(Windows, KilledSaveKeepsTheOldFileAndLeavesNoDebris) {
  const fs::path file = sharedPath();
  EXPECT_EXIT(dieWriting(Writer(file)), testing::ExitedWithCode(9), "");
  EXPECT_EQ(blobAt(path), "old");
  EXPECT_THAT(dir.list(), ElementsAre("a.pop"));
}

TEST_F(Windows, KilledAppendFreesItsLockAndLosesNoEarlierSection) {
  const fs::path file = sharedPath();
  EXPECT_EXIT(dieWriting(Writer::append(file)), testing::ExitedWithCode(9), "");
  EXPECT_ERROR(Writer::append(path, {.lockTimeout = 10s}), Truncated, "poppack recover");
  EXPECT_EQ(text(Reader(path, {.allowTornTail = true}).opaque("blob").load()), "old");
}

TEST_F(Windows, AppendsOfManyProcessesAllLand) {
  save(path, "old");
  writeFile(dir / "x", noise(3 * kMiB));
  output("for i in 1 2 3 4; do poppack append a.pop --opaque $i=x & done; wait");
  verify(path);
  EXPECT_EQ(Reader(path).sections().size(), 5U);
}

TEST_F(Windows, AppendsLockKeepsNoOneFromReading) {
  save(path, "old");
  const Reader reader(path);
  const Writer writer = Writer::append(path);
  EXPECT_EQ(text(reader.opaque("blob").load()), "old");
}

TEST_F(Windows, WriteProtectedFileIsNotReplaced) {
  save(path, "old");
  ASSERT_TRUE(::SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_READONLY));
  EXPECT_ERROR(save(path, "new"), Io, "a.pop", "Permission denied");
  EXPECT_EQ(blobAt(path), "old");
  ::SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_NORMAL);
}

TEST_F(Windows, PrivateKeyIsPrivateAndAReplacementKeepsItsAccessList) {
  sign::PrivateKey::generate(dir / "key");
  EXPECT_FALSE(everyoneMayRead(dir / "key"));
  save(dir / "key", "in its place");
  EXPECT_FALSE(everyoneMayRead(dir / "key"));
  const bool isPublic = everyoneMayRead(dir / "key.pub");
  save(dir / "key.pub", "in its place");
  EXPECT_EQ(everyoneMayRead(dir / "key.pub"), isPublic);
}

TEST_F(Windows, PathsMayBeLongAndInAnyScript) {
  const std::string level = "é日本😀" + std::string(100, 'x') + '/';
  const std::string folder = level + level + level;
  os::makeDirectories(dir / toPath(folder));
  save(toText(dir.path()) + '/' + folder + "ü.pop", "far");
  EXPECT_EQ(output("poppack keygen " + folder + "ключ >/dev/null 2>&1; poppack sign " + folder +
                   "ü.pop --key " + folder +
                   "ключ >/dev/null 2>&1; "
                   "POPPACK_TRUSTED_KEYS=" +
                   folder + "ключ.pub popinspect extract " + folder +
                   "ü.pop blob -o -; "
                   "ls " +
                   folder + "; rm -r " + level),
            "farü.pop\nключ\nключ.pub\n");
}

TEST_F(Windows, NamesFromAFolderHaveSlashesAndPathsMayHaveDrives) {
  output("mkdir -p k/é; echo x > k/é/a; poppack create a.pop --executables 'k\\' --opaque 'ü=" +
         toText(dir.path()) + "\\k\\é\\a'");
  EXPECT_THAT(namesOf(Reader(path).sections()), testing::UnorderedElementsAre("é/a", "ü"));
}

TEST_F(Windows, NamesThatMeanSomethingElseAreNotWritten) {
  for (const char* name : {"..\\a", "c:a", "a:stream", "/a", "a/nul.txt", "COM1", "a.", "a /b"}) {
    const Reader reader(memory(
        fileOf([&](Writer& out) { out.addOpaque({.name = name, .format = "file"}, "x"sv); })));
    EXPECT_ERROR(convert::exportFolder(reader, dir / "out"), Corrupt, "not a file within");
  }
  writeFile(path, fileOf([](Writer& out) {
              for (const char* name : {"nul", "a.", "b", "B"})
                out.addOpaque({.name = name, .format = "file"}, "x"sv);
            }));
  EXPECT_EQ(output("mkdir to; for n in nul a.; do popinspect extract a.pop $n -o to; done; ls to"),
            "%6Eul\na%2E\n");
  EXPECT_THAT(
      complaint("poppack repack a.pop -o b.pop --drop nul --drop a.; poppack export b.pop -o out/"),
      HasSubstr("already has"));
}

TEST_F(Windows, StandardStreamsOfTheLibraryAreBinary) {
  const auto copyInput = [] {
    std::ostringstream out;
    Writer writer(out);
    writer.addOpaque({.name = "blob"}, Payload::from(std::cin));
    writer.close();
    return blobAt(memory(out.str()));
  };
  writeFile(dir / "in", "a\r\nb\032c");
  ASSERT_NE(::_wfreopen((dir / "in").c_str(), L"r", stdin), nullptr);
  EXPECT_EQ(copyInput(), "a\r\nb\032c");
  ASSERT_NE(std::freopen("NUL", "r", stdin), nullptr);
}

TEST_F(Windows, CommandGetsItsInputAndGivesItsOutputAndStatus) {
  EXPECT_EQ(os::outputOf("set /p word=& call echo got %word%", 60s, "this\r\n"sv), "got this\r\n");
  EXPECT_ERROR(os::outputOf("exit 3", 60s), Io, "status 3");
}

TEST_F(Windows, FindsBytesAsTheStandardLibraryDoes) {
  std::string within = noise(2000);
  for (char& c : within) c = static_cast<char>('a' + (c & 1));
  for (std::size_t size = 1; size < 40; ++size) {
    const std::string wanted = within.substr(1900, size) + 'a';
    const std::size_t at = within.find(wanted);
    EXPECT_EQ(os::findBytes(within, wanted), at == std::string::npos ? nullptr : &within[at]);
  }
}

}  // namespace
}  // namespace poppack::test
