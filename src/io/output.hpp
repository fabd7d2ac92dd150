#pragma once

#include "poppack/sink.hpp"

namespace poppack::detail {

/// Whether committing `sink` may replace the file that `source` reads, by whatever names the two
/// know it. Where names cannot tell, a file with the same size and end counts as the same.
bool wouldReplace(Sink& sink, const Source& source);

/// If `sink` uploads to the very object that `input` reads, keeps it from replacing any other
/// version of it. Throws Error(Conflict) if one is there already.
void pinIfReplaced(Sink& sink, const Source& input);

}  // namespace poppack::detail
