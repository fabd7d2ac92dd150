#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "code/common/job.hpp"
#include "os/programs/elf_file.hpp"
#include "poppack/code.hpp"

namespace poppack::code::detail {

/// Tries each format but that of archives.
std::optional<Description> describeCode(const Region& code, Job& job);

// Each gives nothing unless the code starts as its format does.

std::optional<Description> describeElf(const Region& code, Job& job);
std::optional<Description> describePtx(const Region& code, Job& job);
std::optional<Description> describePtxText(const char* text, Job& job);
std::optional<Description> describeSpirv(const Region& code, Job& job);
std::optional<Description> describeFatbin(const Region& code, Job& job);
std::optional<Description> describeBundle(const Region& code, Job& job);
std::optional<Description> describeArchive(const Region& code, Job& job);
/// For an image that is in memory. It does not look into a CPU's code, so nesting ends here.
std::optional<Description> describeElfImage(const Region& code, Job& job);

Description describeCubin(const os::ElfFile& elf, Job& job);
Description describeAmdCode(const os::ElfFile& elf, Job& job);

/// The images of all the fatbins or bundles in `code`: only as their tables list them, or decoded.
enum class Images { Listed, Decoded };
std::vector<Description> imagesOfFatbins(const Region& code, Images how, Job& job);
std::vector<Description> imagesOfBundles(const Region& code, Images how, Job& job);

/// These give, piece by piece, a copy of `code` with only some of the images above.
using Emit = std::function<void(const Region&)>;
void copyFatbins(const Region& code, const std::vector<bool>& isKept, const Emit& emit, Job& job);
void copyBundles(const Region& code, const std::vector<bool>& isKept, const Emit& emit, Job& job);

inline Region regionOf(std::string bytes) { return Region(Source::fromMemory(std::move(bytes))); }

/// `source` must outlive the result.
inline Region borrowed(const Source& source) {
  return Region(std::shared_ptr<const Source>(std::shared_ptr<void>(), &source));
}

inline std::string littleEndian(std::uint64_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// How the "arch" of a processor starts if only its number is known.
inline constexpr std::string_view kUnlistedCpu = "elf-machine-";
inline constexpr std::string_view kUnlistedAmdGpu = "amdgpu-mach-";

/// The processor and settings that end such as "amdgcn-amd-amdhsa--gfx942:xnack-", or empty.
std::string amdArchIn(std::string_view triple);

}  // namespace poppack::code::detail
