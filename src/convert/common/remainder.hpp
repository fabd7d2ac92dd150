#pragma once

#include <optional>

#include "convert/common/import_plan.hpp"

// A remainder is an imported file with its tensors cut out: see spec/convert.md.
namespace poppack::convert {

void addRemainder(ImportPlan& plan, Format format, const Region& file, const Contents& contents);

/// The format of the file that `section` is the remainder of, if it is one.
std::optional<Format> remainderFormat(const Section& section);

/// How many of a remainder's bytes came after all that its format describes.
std::uint64_t trailingBytes(const Section& remainder);

/// The size of the file that it was cut from.
std::uint64_t originalFileSize(const Section& remainder);

}  // namespace poppack::convert
