#pragma once

#include <memory>

#include "os/files/file.hpp"

// Which files this process is reading, where the system cannot be asked. Safe among threads.
namespace poppack::os {

/// The note holds for as long as the result lives.
std::shared_ptr<const void> noteReading(const File& file);
bool isNotedAsRead(const FileId& file);

}  // namespace poppack::os
