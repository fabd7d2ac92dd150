#include "os/machine/cpu.hpp"

#include <initializer_list>
#include <utility>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace poppack::os {
namespace {

#ifdef __x86_64__
using FeatureBits = std::initializer_list<std::pair<unsigned, const char*>>;

void addFeatures(Cpu& cpu, unsigned bits, FeatureBits names) {
  for (const auto& [bit, name] : names) {
    if ((bits >> bit & 1) != 0) cpu.features.insert(name);
  }
}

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
  constexpr unsigned kTileRegisters = 0x60000;
  constexpr unsigned kApxRegisters = 0x80000;
  const CpuidLeaf basic(1);
  const CpuidLeaf extended(0x80000001);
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
  addFeatures(cpu, extended.c,
              {{0, "sahf"}, {5, "lzcnt"}, {6, "sse4a"}, {8, "prfchw"}, {21, "tbm"}});
  addFeatures(cpu, more.b, {{3, "bmi"}, {8, "bmi2"}, {19, "adx"}, {29, "sha"}});
  addFeatures(cpu, more.c, {{8, "gfni"}});
  addFeatures(cpu, latest.a, {{7, "cmpccxadd"}});
  if ((saved & kApxRegisters) != 0) addFeatures(cpu, latest.d, {{21, "apxf"}});
  if ((saved & kTileRegisters) == kTileRegisters) {
    addFeatures(cpu, more.d, {{22, "amx-bf16"}, {24, "amx-tile"}, {25, "amx-int8"}});
    addFeatures(cpu, latest.a, {{21, "amx-fp16"}});
    addFeatures(cpu, latest.d, {{8, "amx-complex"}});
  }
  if ((saved & kAvxRegisters) != kAvxRegisters) return cpu;
  addFeatures(cpu, basic.c, {{12, "fma"}, {28, "avx"}, {29, "f16c"}});
  addFeatures(cpu, more.b, {{5, "avx2"}});
  addFeatures(cpu, more.c, {{9, "vaes"}, {10, "vpclmulqdq"}});
  addFeatures(cpu, extended.c, {{11, "xop"}, {16, "fma4"}});
  addFeatures(cpu, latest.a,
              {{0, "sha512"}, {1, "sm3"}, {2, "sm4"}, {4, "avxvnni"}, {23, "avxifma"}});
  addFeatures(cpu, latest.d, {{4, "avxvnniint8"}, {5, "avxneconvert"}, {10, "avxvnniint16"}});
  if ((saved & kAvx512Registers) != kAvx512Registers) return cpu;
  addFeatures(cpu, more.b,
              {{16, "avx512f"},
               {17, "avx512dq"},
               {21, "avx512ifma"},
               {26, "avx512pf"},
               {27, "avx512er"},
               {28, "avx512cd"},
               {30, "avx512bw"},
               {31, "avx512vl"}});
  addFeatures(cpu, more.c,
              {{1, "avx512vbmi"},
               {6, "avx512vbmi2"},
               {11, "avx512vnni"},
               {12, "avx512bitalg"},
               {14, "avx512vpopcntdq"}});
  addFeatures(
      cpu, more.d,
      {{2, "avx5124vnniw"}, {3, "avx5124fmaps"}, {8, "avx512vp2intersect"}, {23, "avx512fp16"}});
  addFeatures(cpu, latest.a, {{5, "avx512bf16"}});
  addFeatures(cpu, latest.d, {{19, "avx10.1"}});
  if (cpu.features.contains("avx10.1") && (CpuidLeaf(0x24).b & 0xff) >= 2)
    cpu.features.insert("avx10.2");
  return cpu;
}
#else
Cpu detectCpu() { return cpuAsTheSystemSays(); }
#endif

}  // namespace

Cpu hostCpu() { return detectCpu(); }

}  // namespace poppack::os
