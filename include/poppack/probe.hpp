#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "poppack/error.hpp"
#include "poppack/reader.hpp"

namespace poppack {

/// What a probe requires besides a whole file of a known version.
struct Expectations {
  std::vector<Kind> kinds{};
  std::optional<Hash> hash{};
  /// Whose hash is meant. Setting this or `device` makes the probe read the index.
  std::string program{};
  /// An executable must fit it.
  std::optional<Target> device{};
  /// Applies when the index is read.
  OnConflict onConflict = OnConflict::Error;
  Limits limits{};
};

struct ProbeResult {
  /// Why the file will not do, if it will not.
  std::optional<Error> error{};
  /// That of the program asked about, or else the file's only one.
  std::optional<Hash> hash{};

  explicit operator bool() const noexcept { return !error; }
};

/// Checks a file cheaply: two reads of at most 4 KiB, and one more for each further segment.
/// Finds the wrong type of file, truncation, an unknown version, a missing kind and another hash.
/// It does not see damage in the index or a payload. It never waits on a FIFO or a lock, and never
/// preloads.
POPPACK_API ProbeResult probe(const Input& input, const Expectations& expectations = {}) noexcept;

/// The files directly in `directory` that pass checkFileForValidExecutable(), whatever they are
/// called, by hash and then in order of name. A directory that does not exist has none.
POPPACK_API std::map<Hash, std::vector<std::filesystem::path>> scanDirectory(
    const std::filesystem::path& directory);

}  // namespace poppack
