// A file that replaces another is never readable by more users.

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "support/support.hpp"

namespace poppack::test {
namespace {

class Permissions : public testing::Test {
 protected:
  unsigned mode() const { return static_cast<unsigned>(fs::status(path).permissions()); }

  bool runs(const std::string& command) const {
    return std::system(("cd '" + dir.path().string() + "' && " + command).c_str()) == 0;
  }
  std::string accessList() const {
    EXPECT_TRUE(runs("getfacl -cn a.pop >list"));
    return readFile(dir / "list");
  }

  TempDir dir;
  const fs::path path = dir / "a.pop";
};

TEST_F(Permissions, AreThoseThatTheFileHasAtTheCommit) {
  for (const bool existsAtFirst : {false, true}) {
    fs::remove(path);
    if (existsAtFirst) writeFile(path, "old");
    Writer out(path);
    writeFile(path, "private");
    fs::permissions(path, fs::perms(0600));
    out.close();
    EXPECT_EQ(mode(), 0600);
  }
}

TEST_F(Permissions, OfAGroupThatCannotBeKeptGoToNoOtherGroup) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give a file to another group";
  constexpr unsigned kNobody = 65534;
  fs::permissions(dir.path(), fs::perms(0777));
  for (const auto& [before, after] : {std::pair{0640U, 0600U}, {0604U, 0600U}, {0664U, 0644U}}) {
    writeFile(path, "old");
    ASSERT_EQ(::chown(path.c_str(), kNobody, 1234), 0);
    fs::permissions(path, fs::perms(before));
    EXPECT_EQ(0, inChildProcess([&] {
                ASSERT_TRUE(::setgroups(0, nullptr) == 0 && ::setegid(kNobody) == 0 &&
                            ::seteuid(kNobody) == 0);
                const CapturedLog log;
                Writer(path).close();
                EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("permissions")));
              }));
    EXPECT_EQ(mode(), after);
  }
}

#ifdef POPPACK_ON_LINUX
TEST_F(Permissions, KeepTheAccessListAndInheritNone) {
  writeFile(path, "old");
  fs::permissions(path, fs::perms(0640));
  if (!runs("setfacl -d -m u:1234:r .")) GTEST_SKIP() << "there are no access lists here";
  for (const char* change : {"true", "setfacl -m g::-,u:4321:r a.pop"}) {
    ASSERT_TRUE(runs(change));
    const std::string before = accessList();
    Writer(path).close();
    EXPECT_EQ(accessList(), before);
  }
}
#endif

}  // namespace
}  // namespace poppack::test
