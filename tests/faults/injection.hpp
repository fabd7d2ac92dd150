#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace poppack::test {

enum class Fault {
  IoError,      ///< One system call fails with EIO.
  DiskDies,     ///< So does every call after it.
  DiskFills,    ///< A write takes half, and from then on whatever needs room gets ENOSPC.
  Short,        ///< A read or a write moves half of its bytes.
  Interrupted,  ///< A call that can wait fails with EINTR.
  NoMemory,     ///< One allocation fails.
  Killed,       ///< The process gets SIGKILL at a call, or half-way through a write.
};

/// While it lives, `fault` strikes the `nth` call that it applies to, from 1, on any thread.
class Injection {
 public:
  Injection(Fault fault, std::int64_t nth);
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  ~Injection();

  /// Whether the latest one struck.
  static bool fired();
  /// Whether it made an fsync fail.
  static bool failedASync();
  /// How many succeeded since it began.
  static int syncs();
};

/// A call that has changed a file or a name, or made a change durable.
struct DiskCall {
  enum Kind { Wrote, Resized, Synced, Named };
  Kind kind;
  int file = -1;
  std::size_t offset = 0;
  std::string_view bytes{};
};

/// While it lives, `onCall` is told of each, on the thread that made it.
class DiskWatch {
 public:
  explicit DiskWatch(std::function<void(const DiskCall&)> onCall);
  DiskWatch(const DiskWatch&) = delete;
  DiskWatch& operator=(const DiskWatch&) = delete;
  ~DiskWatch();

 private:
  std::function<void(const DiskCall&)> onCall_;
};

}  // namespace poppack::test
