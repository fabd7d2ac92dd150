#pragma once

#include <optional>

#include "convert/common/import_plan.hpp"
#include "poppack/convert.hpp"

// A remainder is an imported file with its tensors cut out: see spec/convert.md.
namespace poppack::convert {

/// `name` is the path of the file within its folder, if a folder is being imported.
void addRemainder(ImportPlan& plan, Format format, const Region& file, const Contents& contents,
                  const std::string& name = "");

/// The format of the file that `section` is the remainder of, if it is one.
std::optional<Format> remainderFormat(const Section& section);

/// How many of a remainder's bytes came after all that its format describes.
std::uint64_t trailingBytes(const Section& remainder);

/// The size of the file that it was cut from.
std::uint64_t originalFileSize(const Section& remainder);

/// That file's path within its folder, if `section` is a remainder that came from one.
std::optional<std::string> originalFileName(const Section& section);

}  // namespace poppack::convert
