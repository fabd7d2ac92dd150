#pragma once

#include "export_job.hpp"
#include "import_plan.hpp"

namespace poppack::convert {

ImportPlan planNpz(const Region& file);

FilePieces writeNpz(ExportJob& job, Progress& progress);

}  // namespace poppack::convert
