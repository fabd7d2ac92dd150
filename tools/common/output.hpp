#pragma once

#include "common/files.hpp"
#include "common/shared_flags.hpp"

namespace poppack::tools {

/// The extension of a path or a URL, with its dot.
std::string extensionOf(const std::string& output);

/// openBinaryOutput() for a Poppack file. Refuses the name of another format, and the signing key.
std::shared_ptr<Sink> openPoppackOutput(const std::string& name, const SharedFlags& flags);

}  // namespace poppack::tools
