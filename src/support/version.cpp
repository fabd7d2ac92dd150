#include "poppack/version.hpp"

namespace poppack {

std::string_view libraryVersion() noexcept { return POPPACK_VERSION; }

}  // namespace poppack
