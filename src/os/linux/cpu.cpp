#include <sys/auxv.h>
#include <sys/utsname.h>

#include <array>
#include <cstdint>
#include <sstream>

#include "os/machine/cpu.hpp"

namespace poppack::os {
namespace {

// The names of the bits of AT_HWCAP, AT_HWCAP2 and AT_HWCAP3, from the lowest.
#ifdef __aarch64__
constexpr std::array kNames{
    "fp simd evtstrm aes pmull sha1 sha2 crc lse fphp fp16 cpuid asimdrdm jscvt fcma lrcpc dcpop "
    "sha3 sm3 sm4 dotprod sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca pacg gcs cmpbr "
    "fprcvt f8mm8 f8mm4 svef16mm sveeltperm sveaes2 svebfscale sve2p2 sme2p2 smesbitperm smeaes "
    "smesfexpa smestmop smesmop4",
    "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm svef32mm svef64mm "
    "svebf16 i8mm bf16 dgh rng bti mte ecv afp rpres mte3 sme smei16i64 smef64f64 smei8i32 "
    "smef16f32 smeb16f32 smef32f32 smefa64 wfxt ebf16 sveebf16 cssc rprfm sve2p1 sme2 sme2p1 "
    "smei16i32 smebi32i32 smeb16b16 smef16f16 mops hbc sveb16b16 lrcpc3 lse128 fpmr lut faminmax "
    "f8cvt f8fma f8dp4 f8dp2 f8e4m3 f8e5m2 smelutv2 smef8f16 smef8f32 smesf8fma smesf8dp4 "
    "smesf8dp2 poe",
    "mtefar mtestoreonly lsfe"};
#else
constexpr std::array kNames{"", "", ""};
#endif

}  // namespace

// A bit without a name gets a number, since code that was compiled here may still need it.
Cpu cpuAsTheSystemSays() {
  constexpr unsigned long kHwcap3 = 29;  // An old system's headers lack it.
  utsname system{};
  ::uname(&system);
  Cpu cpu{system.machine, {}};
  unsigned word = 0;
  for (std::uint64_t bits : {::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2), ::getauxval(kHwcap3)}) {
    std::istringstream names(kNames[word]);
    for (unsigned number = 64 * word++; bits != 0; ++number, bits >>= 1) {
      std::string name;
      if (!(names >> name)) name = "hwcap" + std::to_string(number);
      if ((bits & 1) != 0) cpu.features.insert(name);
    }
  }
  return cpu;
}

}  // namespace poppack::os
