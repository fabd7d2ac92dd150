#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/files/file.hpp"
#include "support/export.hpp"

namespace poppack::os {

/// A library that is loaded at run time. It is never unloaded, since a thread may be using it as
/// the program exits. Failures are Error(Unsupported), with the loader's words.
class POPPACK_SUPPORT SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  template <typename Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  /// The file that it was loaded from.
  std::filesystem::path path() const;
  /// ElfFile::buildId() of that file.
  std::string buildId() const;

 private:
  void* symbol(const char* name) const;

  void* handle_;
};

/// A library that is loaded from a sealed copy of `bytes` in memory, and unloaded with this object.
/// Failures are as for SharedLibrary.
class POPPACK_SUPPORT MemoryLibrary {
 public:
  /// `name` is only what /proc/PID/maps calls it.
  MemoryLibrary(std::string_view name, Bytes bytes);
  MemoryLibrary(const MemoryLibrary&) = delete;
  MemoryLibrary& operator=(const MemoryLibrary&) = delete;
  ~MemoryLibrary();

  /// Null if there is no such symbol.
  void* find(const char* name) const noexcept;

 private:
  File file_;  // Stays open, so that debuggers and profilers can read the symbols.
  void* handle_;
};

}  // namespace poppack::os
