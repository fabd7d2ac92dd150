#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/store.hpp"
#include "poppack/writer.hpp"

// A compile cache for any compiler. Link poppack::cache.
namespace poppack::cache {

namespace detail {
class Core;
}  // namespace detail

/// Everything that a compile depends on, as named fields. Types count: see Attribute.
using Key = Attributes;

/// What is left unset here comes from the environment variable named beside it.
struct CacheOptions {
  /// Your program and its version. Caches of different versions never share an entry.
  std::string version{};
  /// Where entries are kept. POPPACK_CACHE_DIR; by default $XDG_CACHE_HOME/poppack.
  std::filesystem::path directory{};
  /// Directories and packs that are only read, in order, before those of POPPACK_CACHE_PATH.
  std::vector<std::filesystem::path> searchPath{};
  /// Packs that are not files, such as one embedded in the program. Read before the search path.
  std::vector<std::shared_ptr<const Source>> packs{};
  /// Asked after those, and given each new entry. One that fails is not asked again.
  std::vector<std::shared_ptr<Store>> stores{};
  /// The URL of one more store: see remote::openStore(). POPPACK_CACHE_REMOTE.
  std::string remote{};
  bool remoteReadOnly = false;  ///< Or POPPACK_CACHE_REMOTE_READ_ONLY.
  /// See remote::StoreOptions. POPPACK_CACHE_REMOTE_TIMEOUT, in seconds; by default 5.
  std::optional<std::chrono::milliseconds> remoteTimeout{};
  /// With this or `signingKey`, unsigned entries are neither shared nor taken, but from the
  /// directory of a cache that cannot sign. POPPACK_CACHE_TRUSTED_KEYS lists files of public keys.
  Trust trustedKeys{};
  /// The file of a private key, which signs new entries and is trusted. POPPACK_CACHE_SIGNING_KEY.
  std::filesystem::path signingKey{};
  std::optional<std::uint64_t> maxBytes{};    ///< POPPACK_CACHE_MAX_SIZE; by default 5 GiB.
  std::optional<std::uint64_t> maxEntries{};  ///< POPPACK_CACHE_MAX_ENTRIES; by default 1,000,000.
  bool readOnly = false;                      ///< Writes nothing. Or POPPACK_CACHE_READ_ONLY.
  bool disabled = false;                      ///< Reads nothing either. Or POPPACK_CACHE_DISABLE.
  /// How long to wait for someone else's compile of the same key before compiling it here too.
  std::chrono::milliseconds lockTimeout = std::chrono::minutes(10);
  /// Called often during that wait, on the waiting thread. Throw to give up.
  std::function<void()> onWait{};
  /// Told once of each kind of trouble, on any thread. By default, the log callback is.
  std::function<void(std::string_view message)> onWarning{};
};

/// What goes into an entry. It refers to what it is made from, so make it in the call that takes
/// it.
class Content {
 public:
  /// Bytes, which become the entry's executable.
  template <std::convertible_to<Bytes> B>
  Content(const B& bytes)
      : write_([all = Bytes(bytes)](Writer& out, const Hash& id) { writeBinary(out, id, all); }) {}
  /// A function that returns such bytes, as a string, a vector or a Buffer.
  template <std::invocable F>
  Content(F&& compile)  // NOLINT(bugprone-forwarding-reference-overload)
      : write_([&compile](Writer& out, const Hash& id) { writeBinary(out, id, compile()); }) {}
  /// A function that adds any sections to the entry. It must not close the Writer.
  template <std::invocable<Writer&> F>
  Content(F&& compile)  // NOLINT(bugprone-forwarding-reference-overload)
      : write_([&compile](Writer& out, const Hash& /*id*/) { compile(out); }) {}

 private:
  friend class detail::Core;
  static void writeBinary(Writer& out, const Hash& id, Bytes bytes) {
    out.addExecutable({.name = "main", .hash = id}, bytes);
  }

  std::function<void(Writer&, const Hash&)> write_;
};

/// A compile's result, whole, checked and in memory: nothing that happens to the cache can touch
/// it. Cheap to copy; safe to share among threads.
class POPPACK_API Entry {
 public:
  /// The bytes of its executable. Throws Error(NotFound) or Error(Ambiguous) unless it has one.
  View binary() const;
  /// Its sections: the compile's own, and an opaque one called "poppack.cache.key".
  const Reader& reader() const noexcept { return reader_; }
  /// False if this call compiled it.
  bool wasHit() const noexcept { return wasHit_; }

 private:
  friend class detail::Core;
  Entry(Reader reader, bool wasHit) : reader_(std::move(reader)), wasHit_(wasHit) {}

  Reader reader_;
  bool wasHit_;
};

/// Why something was compiled although no look-up missed.
enum class Shortfall {
  Uncacheable,  ///< Its inputs could not be established, so it was never looked up.
  Incomplete,   ///< Its entry was found, but did not spare all the compiling.
};

/// Never fails the job: whatever goes wrong with storage is a miss and a warning. Cheap to copy;
/// safe to share among threads, and its directory among processes.
class POPPACK_API Cache {
 public:
  explicit Cache(CacheOptions options = {});

  /// The entry for `key`. If there is none, one caller compiles it while the others wait. What
  /// `compile` throws reaches the caller, and nothing is stored.
  Entry getOrCompile(const Key& key, const Content& compile) const;

  std::optional<Entry> get(const Key& key) const;
  /// Like get(), but counts as no hit, miss or use.
  std::optional<Entry> peek(const Key& key) const;
  /// Stores an entry unless there is one. Whether the directory took it.
  bool put(const Key& key, const Content& content) const;
  /// Stores an entry that from now on is found in place of any other. The same result as put().
  bool replace(const Key& key, const Content& content) const;

  /// Counts a compile for `popcache stats`, and keeps `reason` for `popcache why`.
  void report(Shortfall shortfall, const Key& key, std::string_view reason) const;

  /// The options in force, with the environment and the defaults filled in. The directory is empty
  /// if there is none to be had.
  const CacheOptions& options() const noexcept;

 private:
  std::shared_ptr<detail::Core> core_;
};

}  // namespace poppack::cache
