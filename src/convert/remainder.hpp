#pragma once

#include <optional>

#include "export_job.hpp"
#include "import_plan.hpp"

// A remainder is an imported file with its tensors cut out: see spec/convert.md.
namespace poppack::convert {

void addRemainder(ImportPlan& plan, Format format, const Region& file, const Contents& contents);

/// The format of the file that `section` is the remainder of, if it is one.
std::optional<Format> remainderFormat(const Section& section);

/// How many of a remainder's bytes came after all that its format describes.
std::uint64_t trailingBytes(const Section& remainder);

/// The imported file again, if one of the job's remainders describes just what the job has.
std::optional<FilePieces> restoreOriginal(ExportJob& job, Format format);

}  // namespace poppack::convert
