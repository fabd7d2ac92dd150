#include "popcache/layer.hpp"

#include "common/text.hpp"
#include "os/files/file_status.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"

namespace poppack::tools {

namespace fs = std::filesystem;

std::vector<fs::path> layersInEnvironment() {
  const auto layers = os::splitPathList(os::rawVariable("OPENCL_LAYERS").value_or(""));
  return {layers.begin(), layers.end()};
}

bool isOurLayer(const fs::path& layer) {
  return layer.filename().native().starts_with("libpoppack");
}

std::optional<fs::path> ownLayer() {
  const fs::path fromTool = POPPACK_LAYER_FROM_TOOL;
  if (fromTool.empty()) return std::nullopt;
  fs::path layer = (os::ownExecutable().parent_path() / fromTool).lexically_normal();
  if (!os::exists(layer))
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
  os::setVariable("OPENCL_LAYERS", list + layer.native());
}

}  // namespace poppack::tools
