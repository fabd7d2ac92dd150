#pragma once

#include "io/file_source.hpp"

namespace poppack::detail {

/// The same file, read past the page cache. Where the system refuses that, now or at a later read,
/// it warns and reads `cached`. Mappings are always those of `cached`.
std::shared_ptr<const Source> bypassingCache(std::shared_ptr<const FileSource> cached);

}  // namespace poppack::detail
