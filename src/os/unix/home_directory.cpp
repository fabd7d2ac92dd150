#include "os/process/home_directory.hpp"

#include <pwd.h>

#include <array>

#include "os/process/environment.hpp"

namespace poppack::os {

std::filesystem::path homeDirectory(const std::string& user) {
  if (user.empty()) return variable("HOME").value_or("");
  passwd record{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  ::getpwnam_r(user.c_str(), &record, storage.data(), storage.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

}  // namespace poppack::os
