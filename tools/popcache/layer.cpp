#include "popcache/layer.hpp"

#include <cstdlib>
#include <sstream>

#include "common/text.hpp"

namespace poppack::tools {

namespace fs = std::filesystem;

std::vector<fs::path> layersInEnvironment() {
  const char* list = std::getenv("OPENCL_LAYERS");
  std::istringstream parts(list == nullptr ? "" : list);
  std::vector<fs::path> layers;
  for (std::string part; std::getline(parts, part, ':');) {
    if (!part.empty()) layers.emplace_back(part);
  }
  return layers;
}

bool isOurLayer(const fs::path& layer) {
  return layer.filename().native().starts_with("libpoppack");
}

std::optional<fs::path> ownLayer() {
  const fs::path fromTool = POPPACK_LAYER_FROM_TOOL;
  if (fromTool.empty()) return std::nullopt;
  const fs::path layer =
      (fs::canonical("/proc/self/exe").parent_path() / fromTool).lexically_normal();
  if (!fs::exists(layer))
    throw std::runtime_error("the layer is missing: " + quote(layer.native()));
  if (layer.native().find(':') != std::string::npos) {
    throw std::runtime_error("OPENCL_LAYERS cannot hold a path with a colon: " +
                             quote(layer.native()));
  }
  return layer;
}

void useLayer(const fs::path& layer) {
  std::string list;
  for (const fs::path& other : layersInEnvironment()) {
    if (!isOurLayer(other)) list += other.native() + ':';
  }
  ::setenv("OPENCL_LAYERS", (list + layer.native()).c_str(), 1);
}

}  // namespace poppack::tools
