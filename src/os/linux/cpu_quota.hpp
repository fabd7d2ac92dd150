#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string>

namespace poppack::os {

/// The CPUs' worth of time that one control group allows, rounded up, or UINT_MAX for no limit.
inline unsigned quotaOfGroup(const std::filesystem::path& group, bool isVersion2) {
  // Version 2 says "max" for no limit, and version 1 says -1.
  std::int64_t quota = 0;
  std::int64_t period = 0;
  const auto numbersIn = [&](const char* name) {
    std::ifstream file(group / name);
    file.imbue(std::locale::classic());
    return file;
  };
  if (isVersion2) {
    numbersIn("cpu.max") >> quota >> period;
  } else {
    numbersIn("cpu.cfs_quota_us") >> quota;
    numbersIn("cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return UINT_MAX;
  return static_cast<unsigned>(std::min<std::int64_t>((quota - 1) / period + 1, UINT_MAX));
}

/// The lowest quota of this process's groups and those above them. `root` is / except in tests.
inline unsigned cpuQuota(const std::filesystem::path& root) {
  unsigned lowest = UINT_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, name);) {
    const bool isVersion2 = controllers.empty();
    if (!isVersion2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // A container may have its own group mounted at the top, while `name` is the host's for it.
    std::filesystem::path group = root / (isVersion2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    lowest = std::min(lowest, quotaOfGroup(group, isVersion2));
    for (const auto& part : std::filesystem::path(name).relative_path()) {
      lowest = std::min(lowest, quotaOfGroup(group /= part, isVersion2));
    }
  }
  return lowest;
}

}  // namespace poppack::os
