#include <algorithm>

#include "code/formats/formats.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::uint64_t kSpirvMagic = 0x07230203;
constexpr std::uint64_t kOpEntryPoint = 15;
constexpr std::uint64_t kOpCapability = 17;
constexpr std::uint64_t kOpFunction = 54;
constexpr std::uint64_t kKernelCapability = 6;

// Text fills each word from its lowest byte.
std::string spirvText(const Fields& words) {
  std::string text(words.bytes);
  for (auto word = text.begin(); words.isBigEndian && word != text.end(); word += 4) {
    std::reverse(word, word + 4);
  }
  return std::string(Fields{text}.text(0));
}

}  // namespace

std::optional<Description> describeSpirv(const Region& code, Budget& budget) {
  const std::string start = code.start(4);
  if (start.size() < 4) return std::nullopt;
  const bool isBigEndian = Fields{start}.number(0, 4) != kSpirvMagic;
  if (Fields{start, isBigEndian}.number(0, 4) != kSpirvMagic) return std::nullopt;

  const std::string bytes = code.start(code.size());
  require(bytes.size() >= 20 && bytes.size() % 4 == 0,
          "truncated: the SPIR-V ends in its header or in a word");
  const Fields words{bytes, isBigEndian};
  const std::uint64_t version = words.number(4, 4);
  Description spirv{"spirv", targetFor("vulkan", ""),
                    fmt::format("{}.{}", version >> 16 & 0xff, version >> 8 & 0xff)};
  for (std::uint64_t at = 20, size = 0; at < bytes.size(); at += size) {
    const std::uint64_t opcode = words.number(at, 4) & 0xffff;
    if (opcode == kOpFunction) break;  // All that describes a module comes before these.
    size = (words.number(at, 4) >> 16) * 4;
    require(size != 0, "a SPIR-V instruction has no length");
    const Fields instruction = words.part(at, size);
    if (opcode == kOpCapability && instruction.number(4, 4) == kKernelCapability) {
      spirv.target = targetFor("opencl", "");
    } else if (opcode == kOpEntryPoint) {
      spirv.entryPoints.push_back(budget.keep(spirvText(instruction.part(12, size - 12))));
    }
  }
  return spirv;
}

}  // namespace poppack::code::detail
