#include "os/machine/cpu.hpp"

#include <sys/utsname.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include <utility>

namespace poppack::os {

Cpu cpuAsTheSystemSays() {
  utsname system{};
  ::uname(&system);
  Cpu cpu{system.machine, {}};
  if (cpu.arch == "arm64" || cpu.arch == "aarch64") cpu = {"aarch64", {"fp", "simd"}};
#ifdef __APPLE__
  for (const auto& [ours, theirs] : {std::pair("aes", "AES"),
                                     {"bf16", "BF16"},
                                     {"dotprod", "DotProd"},
                                     {"fp16", "FP16"},
                                     {"i8mm", "I8MM"},
                                     {"lse", "LSE"},
                                     {"sha2", "SHA256"},
                                     {"sha3", "SHA3"},
                                     {"sme", "SME"},
                                     {"sme2", "SME2"}}) {
    int has = 0;
    std::size_t size = sizeof has;
    const std::string name = std::string("hw.optional.arm.FEAT_") + theirs;
    if (::sysctlbyname(name.c_str(), &has, &size, nullptr, 0) == 0 && has != 0)
      cpu.features.insert(ours);
  }
#endif
  return cpu;
}

}  // namespace poppack::os
