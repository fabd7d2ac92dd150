#pragma once

#include <filesystem>
#include <map>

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

using SafetensorsMetadata = std::map<std::string, std::string>;

struct SafetensorsLayout {
  /// The start of the file.
  std::string header;
  /// The tensors' numbers, in the order in which their bytes must follow.
  std::vector<std::size_t> order;
};

/// Throws Error(Unsupported) for a tensor that the format cannot hold.
SafetensorsLayout layOutSafetensors(const std::vector<NamedTensor>& tensors,
                                    const std::optional<SafetensorsMetadata>& metadata);

FilePieces writeSafetensors(ExportJob& job);

}  // namespace poppack::convert
