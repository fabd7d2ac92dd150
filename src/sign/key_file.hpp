#pragma once

#include <filesystem>
#include <vector>

#include "sign/crypto.hpp"

namespace poppack::sign::detail {

/// Key::allIn() for a file or a pipe. Errors name it.
std::vector<Key> readKeys(const std::filesystem::path& file, Half half);

/// Creates `file` and its ".pub", or neither.
void writeKeyPair(const Key& key, const std::filesystem::path& file);

}  // namespace poppack::sign::detail
