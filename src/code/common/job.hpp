#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "code/common/budget.hpp"
#include "poppack/code.hpp"
#include "support/arch.hpp"
#include "support/parallel.hpp"

namespace poppack::code::detail {

/// How far to look, least first.
enum class Depth {
  Outline,  ///< Not into the device code within a CPU's code.
  Names,    ///< Into its tables, for describe().
  Kernels,  ///< Into everything, for measure().
};

/// One call of describe() or measure(). Safe to share among threads.
struct Job {
  Budget budget;
  Depth depth = Depth::Names;
  unsigned threads = 1;
  bool withDigests = false;

  bool measures() const { return depth == Depth::Kernels; }
  /// Adds a kernel, even for describe(), which later takes only its name.
  Kernel& addKernel(Description& code, std::string_view name);
  /// Makes `bytes` a further part of the kernel's digest, if that is wanted.
  void digest(Kernel& kernel, const Region& bytes) const;
  /// Runs `decode` for each index below `count`. To bound memory, the large ones run alone.
  void decodeEach(std::size_t count, const std::function<std::uint64_t(std::size_t)>& sizeOf,
                  const poppack::detail::Task& decode) const;
};

/// What a Description takes of memory, with its target.
inline constexpr std::uint64_t kDescriptionCost = 1024;

/// Where the first of `marks` from `offset` on starts, or else the end of `code`.
std::uint64_t findMark(const Region& code, std::uint64_t offset,
                       std::initializer_list<std::string_view> marks);

inline Target targetFor(const std::string& api, const std::string& arch) {
  if (arch.empty()) return {{{"api", api}}};
  return {{{"api", api}, {"arch", arch}}};
}

using poppack::detail::archOf;
inline std::string archOf(const Description& code) { return archOf(code.target); }

}  // namespace poppack::code::detail
