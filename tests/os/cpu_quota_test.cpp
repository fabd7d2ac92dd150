#include "os/linux/cpu_quota.hpp"

#include "support/support.hpp"

namespace poppack::test {
namespace {

unsigned quotaWith(const std::string& groups, const std::map<std::string, std::string>& files) {
  const TempDir root;
  fs::create_directories(root / "proc/self");
  writeFile(root / "proc/self/cgroup", groups);
  for (const auto& [name, content] : files) {
    const fs::path path = root / "sys/fs/cgroup" / name;
    fs::create_directories(path.parent_path());
    writeFile(path, content);
  }
  return os::cpuQuota(root.path());
}

TEST(CpuQuota, IsRoundedUp) {
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2U);
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "250000 100000\n"}}), 3U);
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "1000 100000\n"}}), 1U);
}

TEST(CpuQuota, IsTheLowestOnTheWayToTheGroup) {
  EXPECT_EQ(quotaWith("0::/pod/a:b/c\n", {{"pod/cpu.max", "800000 100000\n"},
                                          {"pod/a:b/cpu.max", "300000 100000\n"},
                                          {"pod/a:b/c/cpu.max", "max 100000\n"},
                                          {"other/cpu.max", "100000 100000\n"}}),
            3U);
}

TEST(CpuQuota, IsFoundInAContainerOfVersion1) {
  const std::map<std::string, std::string> files{{"cpu/cpu.cfs_quota_us", "400000\n"},
                                                 {"cpu/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(quotaWith("5:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/\n", files), 4U);
  EXPECT_EQ(quotaWith("3:cpuset:/docker/1\n", files), UINT_MAX);
}

TEST(CpuQuota, IgnoresTheGlobalLocale) {
  struct SpacedThousands : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new SpacedThousands});
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "200000 100000\n"}}), 2U);
  std::locale::global(before);
}

TEST(CpuQuota, IsNoneUnlessOneIsStated) {
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "max 100000\n"}}), UINT_MAX);
  EXPECT_EQ(quotaWith("0::/\n", {{"cpu.max", "5 0\n"}}), UINT_MAX);
  EXPECT_EQ(quotaWith("1:cpu:/\n",
                      {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            UINT_MAX);
  EXPECT_EQ(os::cpuQuota("/nonexistent"), UINT_MAX);
}

}  // namespace
}  // namespace poppack::test
