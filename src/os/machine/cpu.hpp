#pragma once

#include <set>
#include <string>

namespace poppack::os {

struct Cpu {
  std::string arch;                ///< Such as "x86_64" or "aarch64".
  std::set<std::string> features;  ///< Named as in spec/registry.md.
};

/// The CPU that runs this process, with the features that the kernel has also turned on.
Cpu hostCpu();
/// What hostCpu() gives where the CPU itself cannot be asked.
Cpu cpuAsTheSystemSays();

}  // namespace poppack::os
