#include "cache/fixture.hpp"

#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>

namespace poppack::test {

CacheTest::CacheTest() {
  for (const char* name :
       {"DIR", "PATH", "MAX_SIZE", "MAX_ENTRIES", "READ_ONLY", "DISABLE", "REPORT_DIR", "REMOTE",
        "REMOTE_READ_ONLY", "REMOTE_TIMEOUT", "TRUSTED_KEYS", "SIGNING_KEY", "SIGNING_COMMAND"}) {
    setVariable(std::string("POPPACK_CACHE_") + name, nullptr);
  }
  fs::create_directory(dir / "home");
  setVariable("HOME", (dir / "home").c_str());
  setVariable("XDG_CACHE_HOME", nullptr);
  setVariable("XDG_STATE_HOME", nullptr);
  setVariable("POPPACK_TRUSTED_KEYS", nullptr);
  setVariable("POPPACK_CACHE_TRUST_REMOTE", "1");
  setVariable("XDG_DATA_DIRS", (dir / "share").c_str());
}

CacheTest::~CacheTest() {
  for (const auto& [name, value] : variablesBefore_) {
    setVariable(name, value ? value->c_str() : nullptr);
  }
}

void CacheTest::setVariable(const std::string& name, const char* value) {
  const char* before = std::getenv(name.c_str());
  variablesBefore_.try_emplace(
      name, before == nullptr ? std::nullopt : std::optional<std::string>(before));
  if (value == nullptr) {
    ::unsetenv(name.c_str());
  } else {
    ::setenv(name.c_str(), value, 1);
  }
}

Cache CacheTest::open(CacheOptions options) {
  if (options.directory.empty()) options.directory = directory;
  return openByEnvironment(std::move(options));
}

Cache CacheTest::openByEnvironment(CacheOptions options) {
  options.onWarning = [this](std::string_view message) {
    const std::lock_guard lock(mutex_);
    warnings_.emplace_back(message);
  };
  return Cache(std::move(options));
}

std::vector<std::string> CacheTest::warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

std::string CacheTest::build(const Cache& cache, const std::string& name) {
  return binaryOf(cache.getOrCompile(named(name), [&] {
    ++compiles;
    return "code of " + name;
  }));
}

fs::path CacheTest::record(const std::string& origin, const std::vector<std::string>& names) {
  const Cache cache = open({.directory = dir / origin});
  const std::string prefix = origin + ' ';
  for (const std::string& name : names) EXPECT_TRUE(cache.replace(named(name), prefix + name));
  return dir / origin;
}

fs::path CacheTest::recordPack(const std::string& origin, const std::vector<std::string>& names,
                               const WriterOptions& options) {
  fs::path pack = dir / (origin + ".pop");
  EXPECT_EQ(cache::writePack(std::vector{record(origin, names)}, pack, options,
                             {.sign = static_cast<bool>(options.signingKey)}),
            names.size());
  fs::remove_all(dir / origin);
  return pack;
}

fs::path CacheTest::pathOf(const std::string& name, const char* extension) const {
  const Attribute::Blob key =
      Attribute(Attributes{{"fields", named(name)}, {"version", ""}}).canonicalBytes();
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  const std::string id = Hash(hash.high64, hash.low64).toHex();
  return root / id.substr(0, 2) / (id + extension);
}

std::vector<std::string> CacheTest::namesKept() const {
  std::vector<std::string> names;
  cache::forEachEntry(directory, [&](const cache::EntryInfo& entry) {
    names.push_back(entry.damage.empty() ? entry.key.at("name").as<std::string>() : "(damaged)");
  });
  std::ranges::sort(names);
  return names;
}

int CacheTest::withoutPrivileges(const std::function<void()>& work) const {
  fs::permissions(dir.path(), fs::perms::all);
  return inChildProcess([&] {
    constexpr uid_t kNobody = 65534;
    ASSERT_TRUE(::geteuid() != 0 || ::seteuid(kNobody) == 0);
    work();
  });
}

std::string binaryOf(const std::optional<cache::Entry>& entry) {
  return entry ? text(entry->binary()) : "(miss)";
}

std::vector<std::string> filesUnder(const fs::path& folder, const std::string& extension) {
  std::vector<std::string> names;
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(folder)) {
    if (item.is_directory() || (!extension.empty() && item.path().extension() != extension))
      continue;
    names.push_back(item.path().filename());
  }
  return names;
}

void setAge(const fs::path& path, std::chrono::hours age) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - age);
}

}  // namespace poppack::test
