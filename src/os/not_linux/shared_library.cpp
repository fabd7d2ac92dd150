#include "os/programs/shared_library.hpp"
#include "support/fail.hpp"

namespace poppack::os {

MemoryLibrary::MemoryLibrary(std::string_view /*name*/, Bytes /*bytes*/) : handle_(nullptr) {
  detail::fail(ErrorCode::Unsupported, "only the build for Linux can load a library from memory");
}

MemoryLibrary::~MemoryLibrary() = default;

void* MemoryLibrary::find(const char* /*name*/) const noexcept { return handle_; }

}  // namespace poppack::os
