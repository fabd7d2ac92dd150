#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace poppack::tools {

/// What OPENCL_LAYERS names.
std::vector<std::filesystem::path> layersInEnvironment();

bool isOurLayer(const std::filesystem::path& layer);

/// The one that was built with this tool: nothing if it was built without OpenCL. Throws if that
/// is missing or cannot be named in OPENCL_LAYERS, for a loader would say nothing.
std::optional<std::filesystem::path> ownLayer();

/// Puts `layer` into OPENCL_LAYERS, next to the program, in place of any other copy of it.
void useLayer(const std::filesystem::path& layer);

}  // namespace poppack::tools
