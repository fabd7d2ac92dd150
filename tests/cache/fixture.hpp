#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "poppack/cache_upkeep.hpp"
#include "support/support.hpp"

namespace poppack::test {

using cache::Cache;
using cache::CacheOptions;
using cache::Key;
using testing::AllOf;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using namespace std::chrono_literals;

/// Gives each test a home of its own, and an environment that says only to trust its servers.
class CacheTest : public testing::Test {
 protected:
  CacheTest();
  ~CacheTest() override;

  /// Until the test ends. Null unsets it.
  void setVariable(const std::string& name, const char* value);

  /// A cache whose warnings are collected, by default in `directory`.
  Cache open(CacheOptions options = {});
  /// The same, wherever the environment says.
  Cache openByEnvironment(CacheOptions options = {});
  std::vector<std::string> warnings() const;

  /// What getOrCompile() gives for named(name), whose compile gives "code of <name>".
  std::string build(const Cache& cache, const std::string& name);
  /// Puts "<origin> <name>" under each name, in a new cache directory called `origin`.
  fs::path record(const std::string& origin, const std::vector<std::string>& names);
  /// The same as a pack, called "<origin>.pop".
  fs::path recordPack(const std::string& origin, const std::vector<std::string>& names,
                      const WriterOptions& options = {});

  /// Where the entry of named(name) lies in `directory`, as spec/cache.md says.
  fs::path pathOf(const std::string& name, const char* extension = ".pop") const;
  /// The names of the entries in `directory`.
  std::vector<std::string> namesKept() const;

  /// Runs `work` in a child process that file modes bind, and gives its wait status.
  int withoutPrivileges(const std::function<void()>& work) const;

  TempDir dir;
  const fs::path directory = dir / "cache";
  const fs::path root = directory / "poppack-v1";
  std::atomic<int> compiles = 0;

 private:
  std::map<std::string, std::optional<std::string>> variablesBefore_;
  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
};

inline Key named(const std::string& name) { return {{"name", name}}; }

/// The entry's binary, or "(miss)".
std::string binaryOf(const std::optional<cache::Entry>& entry);

/// The names of the files anywhere under `folder`, or of those with this extension.
std::vector<std::string> filesUnder(const fs::path& folder, const std::string& extension = {});

/// Makes it look as if it was last written `age` ago.
void setAge(const fs::path& path, std::chrono::hours age);

}  // namespace poppack::test
