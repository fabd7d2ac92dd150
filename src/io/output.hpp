#pragma once

#include "poppack/sink.hpp"

namespace poppack::detail {

/// Whether committing `sink` may replace the file that `source` reads, by whatever names the two
/// know it. Where names cannot tell, a file with the same size and end counts as the same.
bool wouldReplace(Sink& sink, const Source& source);

}  // namespace poppack::detail
