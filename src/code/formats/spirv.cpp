#include <algorithm>
#include <map>

#include "code/formats/formats.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::uint64_t kSpirvMagic = 0x07230203;
constexpr std::uint64_t kOpEntryPoint = 15;
constexpr std::uint64_t kOpCapability = 17;
constexpr std::uint64_t kOpFunction = 54;
constexpr std::uint64_t kOpFunctionEnd = 56;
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

std::optional<Description> describeSpirv(const Region& code, Job& job) {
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
  std::multimap<std::uint64_t, std::size_t> placesOfFunction;
  std::uint64_t functionAt = 0;
  for (std::uint64_t at = 20, size = 0; at < bytes.size(); at += size) {
    const std::uint64_t opcode = words.number(at, 4) & 0xffff;
    // All that describes a module comes before these.
    if (opcode == kOpFunction && !job.measures()) break;
    size = (words.number(at, 4) >> 16) * 4;
    require(size != 0, "a SPIR-V instruction has no length");
    const Fields instruction = words.part(at, size);
    if (opcode == kOpCapability && instruction.number(4, 4) == kKernelCapability) {
      spirv.target = targetFor("opencl", "");
    } else if (opcode == kOpEntryPoint) {
      placesOfFunction.emplace(instruction.number(8, 4), spirv.kernels.size());
      job.addKernel(spirv, spirvText(instruction.part(12, size - 12)));
    } else if (opcode == kOpFunction) {
      functionAt = at;
    } else if (opcode == kOpFunctionEnd && functionAt != 0) {
      const Region function = code.slice(functionAt, at + size - functionAt);
      const std::uint64_t id = words.number(std::exchange(functionAt, 0) + 8, 4);
      while (const auto place = placesOfFunction.extract(id)) {
        spirv.kernels[place.mapped()].size = function.size();
        job.digest(spirv.kernels[place.mapped()], function);
      }
    }
  }
  return spirv;
}

}  // namespace poppack::code::detail
