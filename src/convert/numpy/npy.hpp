#pragma once

#include <string>

#include "convert/common/export_job.hpp"
#include "convert/common/import_plan.hpp"

namespace poppack::convert {

/// Reads the header at the start of `bytes`, for a file of `fileSize` bytes.
Contents readNpy(const Region& bytes, std::uint64_t fileSize, const std::string& tensorName);

/// A header and the tensor's bytes.
Region npyFileOf(const ExportJob& job, OutgoingTensor& tensor);

FilePieces writeNpy(ExportJob& job);

}  // namespace poppack::convert
