#pragma once

#include <string>

namespace poppack::fuzz {

/// Makes the checksums of any bytes right, as far as they follow the format's grammar. One bit of
/// each header's checksum says whether to copy what the records say into the index as well, so
/// that a fuzzer can try both a changed section and an index that disagrees.
std::string resealed(std::string file);

}  // namespace poppack::fuzz
