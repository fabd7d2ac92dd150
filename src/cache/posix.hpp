#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "poppack/buffer.hpp"
#include "poppack/error.hpp"

// The system calls that the cache needs beyond those behind Sink.
namespace poppack::cache::detail {

namespace fs = std::filesystem;

/// `text` in quotes, safe to print.
std::string inQuotes(std::string_view text);

/// Throws Error(Io): "<path>: cannot <action>: <what errno means>".
[[noreturn]] void failOn(const fs::path& path, std::string_view action, int errorNumber = errno);

enum class Locking { Held, TimedOut, Declined, Unsupported };

/// An open regular file.
class OpenFile {
 public:
  /// Nothing if there is no such file. Throws for anything else, and never waits on a FIFO.
  static std::optional<OpenFile> open(const fs::path& path, int flags);

  OpenFile(OpenFile&& other) noexcept;
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  /// As it was when opened.
  const struct stat& status() const noexcept { return status_; }
  /// Whether its path still leads to it.
  bool isInPlace() const noexcept;

  /// Fills `out` from `offset`, and gives how much: less only where the file ends.
  std::size_t read(MutableBytes out, std::uint64_t offset = 0) const;
  /// Writes over the start of the file.
  void overwrite(Bytes bytes) const;
  /// Sets its modification time to the present, if this user may.
  void touch() const noexcept;

  /// Takes a lock that lasts as long as this object, or its process. Declined if `keepWaiting`
  /// says no.
  Locking lock(std::chrono::steady_clock::time_point deadline,
               const std::function<bool()>& keepWaiting = {});

 private:
  explicit OpenFile(fs::path path) : path_(std::move(path)) {}

  fs::path path_;
  int descriptor_ = -1;
  struct stat status_ {};
  pid_t lockedBy_ = 0;
};

std::chrono::system_clock::time_point modificationTime(const struct stat& status);

}  // namespace poppack::cache::detail
