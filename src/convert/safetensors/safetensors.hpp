#pragma once

#include <filesystem>

#include "convert/common/export_job.hpp"
#include "convert/common/identify.hpp"
#include "convert/common/import_plan.hpp"
#include "convert/common/input_file.hpp"

namespace poppack::convert {

/// The segment attribute that holds `__metadata__`.
inline constexpr const char* kMetadataAttribute = "metadata";

/// Reads the header at the start of `bytes`, for a file of `fileSize` bytes.
Contents readSafetensors(const Region& bytes, std::uint64_t fileSize);

/// All the shards that the index names, which are in `folder`. With `keepsShards`, each gets a
/// remainder that has its name, unless not all its tensors are imported.
ImportPlan planShardedSafetensors(const Region& indexFile, const std::filesystem::path& folder,
                                  const OpenCompanion& open, bool keepsShards = false);

FilePieces writeSafetensors(ExportJob& job);

}  // namespace poppack::convert
