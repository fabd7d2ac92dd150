#pragma once

#include <memory>

#include "poppack/sink.hpp"

namespace poppack::detail {

/// `sync` and `atomic` apply to a path. Errors name the output.
std::shared_ptr<Sink> openSink(const Output& output, std::optional<bool> sync, bool atomic);

/// Whether committing `sink` may replace the file that `source` reads, by whatever names the two
/// know it. Where names cannot tell, a file with the same size and end counts as the same.
bool wouldReplace(Sink& sink, const Source& source);

}  // namespace poppack::detail
