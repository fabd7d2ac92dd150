#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "convert/common/messages.hpp"

// A model's folder, laid out as on the Hugging Face Hub. Its files are named by their paths in it.
namespace poppack::convert {

using FileNames = std::vector<std::string>;

/// Sorted. Leaves out hidden files and folders, and Poppack files. Follows a link to a folder only
/// within the FolderBounds; whoever opens a file must check that file.
FileNames listFolder(const std::filesystem::path& folder, Notes& notes);

/// Leaves out the names that have a level which starts with a dot.
FileNames withoutHidden(const FileNames& names, Notes& notes);

/// The safetensors files, indexes or GGUF files that may be the model. Only one, if that is clear.
FileNames likelyWeights(const FileNames& names);

/// Whether the folder has likely weights, or the configuration of a model or a tokenizer.
bool looksLikeAModel(const FileNames& names);

/// Whether the file is more weights, or weights in a format that is not imported.
bool holdsOtherWeights(std::string_view name);

/// Whether the name says that it is a part of a split GGUF model, or a shard.
bool isNumbered(std::string_view name);

}  // namespace poppack::convert
