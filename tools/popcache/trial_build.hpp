#pragma once

#include <functional>
#include <string>

namespace poppack::tools {

/// Loads the system's OpenCL loader, as the environment is now, and builds a small program twice
/// for each device. `afterEach` gets the device's name, safe to print. Throws if there is none.
void buildTwiceOnEachDevice(const std::function<void(const std::string& device)>& afterEach);

}  // namespace poppack::tools
