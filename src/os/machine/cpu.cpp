#include "os/machine/cpu.hpp"

#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#include <sys/utsname.h>
#endif

namespace poppack::os {
namespace {

using FeatureBits = std::initializer_list<std::pair<unsigned, const char*>>;

[[maybe_unused]] void addFeatures(Cpu& cpu, std::uint64_t bits, FeatureBits names) {
  for (const auto& [bit, name] : names) {
    if ((bits >> bit & 1) != 0) cpu.features.insert(name);
  }
}

#ifdef __x86_64__
struct CpuidLeaf {
  explicit CpuidLeaf(unsigned leaf, unsigned subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
  }

  unsigned a = 0, b = 0, c = 0, d = 0;
};

// The groups of registers that the kernel saves, without which an instruction cannot be used.
unsigned savedRegisters(const CpuidLeaf& basic) {
  unsigned low = 0;
  unsigned high = 0;
  if ((basic.c & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

Cpu detectCpu() {
  constexpr unsigned kAvxRegisters = 0x06;
  constexpr unsigned kAvx512Registers = 0xe6;
  const CpuidLeaf basic(1);
  const CpuidLeaf more(7);
  const CpuidLeaf latest(7, 1);
  const unsigned saved = savedRegisters(basic);
  Cpu cpu{"x86_64", {"sse", "sse2"}};
  addFeatures(cpu, basic.c,
              {{0, "sse3"},
               {1, "pclmul"},
               {9, "ssse3"},
               {13, "cx16"},
               {19, "sse4.1"},
               {20, "sse4.2"},
               {22, "movbe"},
               {23, "popcnt"},
               {25, "aes"},
               {27, "xsave"}});
  addFeatures(cpu, CpuidLeaf(0x80000001).c, {{0, "sahf"}, {5, "lzcnt"}});
  addFeatures(cpu, more.b, {{3, "bmi"}, {8, "bmi2"}, {19, "adx"}, {29, "sha"}});
  addFeatures(cpu, more.c, {{8, "gfni"}});
  if ((saved & kAvxRegisters) != kAvxRegisters) return cpu;
  addFeatures(cpu, basic.c, {{12, "fma"}, {28, "avx"}, {29, "f16c"}});
  addFeatures(cpu, more.b, {{5, "avx2"}});
  addFeatures(cpu, more.c, {{9, "vaes"}, {10, "vpclmulqdq"}});
  addFeatures(cpu, latest.a, {{4, "avxvnni"}});
  if ((saved & kAvx512Registers) != kAvx512Registers) return cpu;
  addFeatures(cpu, more.b,
              {{16, "avx512f"},
               {17, "avx512dq"},
               {21, "avx512ifma"},
               {28, "avx512cd"},
               {30, "avx512bw"},
               {31, "avx512vl"}});
  addFeatures(cpu, more.c,
              {{1, "avx512vbmi"},
               {6, "avx512vbmi2"},
               {11, "avx512vnni"},
               {12, "avx512bitalg"},
               {14, "avx512vpopcntdq"}});
  addFeatures(cpu, more.d, {{23, "avx512fp16"}});
  addFeatures(cpu, latest.a, {{5, "avx512bf16"}});
  return cpu;
}
#elif defined(__aarch64__)
// The bits are those of the kernel's asm/hwcap.h, of which an old system has only some.
Cpu detectCpu() {
  Cpu cpu{"aarch64", {}};
  addFeatures(cpu, ::getauxval(AT_HWCAP),
              {{0, "fp"},
               {1, "simd"},
               {3, "aes"},
               {6, "sha2"},
               {7, "crc"},
               {8, "lse"},
               {10, "fp16"},
               {20, "dotprod"},
               {22, "sve"}});
  addFeatures(cpu, ::getauxval(AT_HWCAP2), {{1, "sve2"}, {13, "i8mm"}, {14, "bf16"}, {23, "sme"}});
  return cpu;
}
#else
Cpu detectCpu() {
  utsname system{};
  ::uname(&system);
  return {system.machine, {}};
}
#endif

}  // namespace

Cpu hostCpu() { return detectCpu(); }

}  // namespace poppack::os
