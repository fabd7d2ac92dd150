#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "support/support.hpp"

namespace poppack::test {

fs::path makeTemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "poppack-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  return pattern;
}

void removeFolder(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

int runShell(const std::string& command) {
  const int status = std::system(command.c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string shellPath(const fs::path& path) { return path; }

fs::path makePipe(const fs::path& wanted) {
  EXPECT_EQ(::mkfifo(wanted.c_str(), 0600), 0);
  return wanted;
}

void makeLink(const fs::path& target, const fs::path& link) { fs::create_symlink(target, link); }

std::size_t mappingsOf(const fs::path& file) {
  std::ifstream maps("/proc/self/maps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.ends_with(file.string()) ? 1U : 0U;
  return count;
}

std::ptrdiff_t threadCount() {
  return std::distance(fs::directory_iterator("/proc/self/task"), fs::directory_iterator());
}

void makeReadOnly(void* pages, std::size_t size) {
  ASSERT_EQ(::mprotect(pages, size, PROT_READ), 0);
}

int inChildProcess(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    EXPECT_NO_THROW(work());
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

}  // namespace poppack::test
