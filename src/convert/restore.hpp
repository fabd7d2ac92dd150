#pragma once

#include <optional>

#include "convert/common/export_job.hpp"

namespace poppack::convert {

/// The imported file again, if one of the job's remainders describes just what the job has.
std::optional<FilePieces> restoreOriginal(ExportJob& job, Format format);

}  // namespace poppack::convert
