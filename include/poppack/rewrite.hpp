#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "poppack/reader.hpp"
#include "poppack/writer.hpp"

// New files from old ones, in bounded memory. Every payload is checked as it is copied, and
// descriptors are copied byte for byte, so what this release does not understand survives.
//
// The output may be the path of an input. Appends to that file then wait for the rewrite, and go
// to the new file. If one has come since the Reader opened the file, the rewrite throws
// Error(Conflict) and changes nothing.
namespace poppack {

struct RewriteOptions {
  /// Which sections to copy; by default all. An alias outlives the section that it was tied to.
  std::function<bool(const Section&)> keep{};
  /// Stores equal payloads of one segment once. That does not tie them.
  bool deduplicate = true;
  /// Without compression, every payload becomes contiguous. Sections keep a larger alignment that
  /// they were given, and `attributes` are laid over those of the input.
  WriterOptions writer{};
};

/// Stores the same segments and sections anew. Digests and program hashes stay as they are. So
/// do signatures, unless they would no longer hold: with a section left out, `attributes` set or
/// several files.
POPPACK_API void repack(const Reader& in, const Output& out, const RewriteOptions& options = {});

/// Makes one segment with one section of each identity. The Reader's onConflict chooses between
/// different ones. Throws Error(Conflict) if what remains mixes two builds of a program, or has an
/// alias whose original was replaced without it. Signatures are left out.
POPPACK_API void merge(const Reader& in, const Output& out, const RewriteOptions& options = {});

struct Recovery {
  std::uint64_t sectionsKept = 0;
  /// What was lost and why, each safe to print. Empty if nothing was.
  std::vector<std::string> dropped{};
};

/// Copies every section of a cut or damaged file that is still whole. It uses an index where that
/// is intact, and otherwise walks forward from the start. If no section is left, it throws and
/// writes nothing. What is left of a program keeps its hash, so a probe does not show the loss.
POPPACK_API Recovery recover(const Input& in, const Output& out, const WriterOptions& options = {},
                             const ReaderOptions& reading = {});

}  // namespace poppack
