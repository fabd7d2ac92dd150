#pragma once

#include <iosfwd>
#include <memory>

#include "poppack/sink.hpp"

// Sinks that pass bytes on as they come, and so cannot take them back.
namespace poppack::detail {

/// For a device, a FIFO, or a descriptor that the process already has.
std::shared_ptr<Sink> makeDeviceSink(const std::filesystem::path& path, bool sync);

/// For a regular file, which is created or emptied at the first write.
std::shared_ptr<Sink> makeOverwritingSink(const std::filesystem::path& path, bool sync);

/// `stream` must outlive it. `name` may be empty.
std::shared_ptr<Sink> makeStreamSink(std::ostream& stream, const std::string& name);

}  // namespace poppack::detail
