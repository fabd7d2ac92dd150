#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "convert/common/export_job.hpp"
#include "convert/common/import_plan.hpp"
#include "convert/common/input_file.hpp"

// An ONNX model is stored as its files: the graph as an executable, and the others as they are.
namespace poppack::convert {

/// `path` is empty if the file has none, and so has no folder.
ImportPlan planOnnx(const Region& file, const std::filesystem::path& path,
                    const OpenCompanion& open);

/// The name of the file that `section` was, if it is an imported graph.
std::optional<std::string> onnxFileName(const Section& section);

/// The imported graph of each program in `scope`, without its variants.
std::vector<Section> onnxGraphs(const Reader& in, const Scope& scope);

/// The imported graph. Throws Error(Unsupported) if it needs other files.
FilePieces restoreOnnx(const Reader& in, const ExportOptions& options, Notes& notes);

}  // namespace poppack::convert
