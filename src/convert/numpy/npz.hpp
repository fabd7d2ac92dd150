#pragma once

#include "convert/common/export_job.hpp"
#include "convert/common/import_plan.hpp"

namespace poppack::convert {

ImportPlan planNpz(const Region& file);

FilePieces writeNpz(ExportJob& job, Progress& progress);

}  // namespace poppack::convert
