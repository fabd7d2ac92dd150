#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "convert/common/identify.hpp"
#include "convert/common/input_file.hpp"
#include "convert/common/json_text.hpp"
#include "convert/common/remainder.hpp"
#include "convert/safetensors/safetensors.hpp"
#include "os/files/paths.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

// By its spelling, which is all that a URL has. Links are checked when a shard is opened.
std::string shardWithinFolder(const std::string& name) {
  const std::filesystem::path path = toPath(name);
  if (name.empty() || !os::isOrdinaryName(name) ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    fail(ErrorCode::Corrupt, "shard {} is not a file within the index's folder", quote(name));
  }
  return toText(path.lexically_normal());
}

struct ShardIndex {
  std::map<std::string, std::string> shardOfTensor;
  Attributes metadata;
};

ShardIndex readShardIndex(const Region& file) {
  if (file.size() > kLongestJson) {
    fail(ErrorCode::LimitExceeded, "the index has {} bytes, over the limit of {}", file.size(),
         kLongestJson);
  }
  detail::JsonTree tree = parseJsonObject(file.start(file.size()), "the index");
  nlohmann::json& json = tree.root;
  if (!json["weight_map"].is_object()) {
    fail(ErrorCode::Unsupported, "it is JSON, but no safetensors index: it has no \"weight_map\"");
  }
  ShardIndex index;
  for (const auto& [tensor, shard] : json["weight_map"].items()) {
    if (!shard.is_string()) {
      fail(ErrorCode::Corrupt, "the shard of {} is not a string", tensorCalled(tensor));
    }
    index.shardOfTensor[tensor] = shardWithinFolder(shard.get<std::string>());
  }
  if (!json["metadata"].is_object()) return index;
  for (const auto& [key, value] : json["metadata"].items()) {
    if (key == "total_size" || key == "total_parameters") continue;
    index.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return index;
}

Contents readShard(const Region& file) {
  if (identify(file.start(kEnoughToIdentify)) != InputKind::Safetensors) {
    fail(ErrorCode::Unsupported, "this shard is not a safetensors file");
  }
  return readSafetensors(file, file.size());
}

}  // namespace

ImportPlan planShardedSafetensors(const Region& indexFile, const std::filesystem::path& folder,
                                  const OpenCompanion& open, bool keepsShards) {
  const ShardIndex index = withContext(indexFile.name(), [&] { return readShardIndex(indexFile); });
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index.shardOfTensor) shards.insert(shard);

  ImportPlan plan;
  Attributes metadata;
  std::set<std::string> found;
  std::vector<std::string> spareTensors;
  std::vector<std::string> spareMetadata;
  const auto addMetadata = [&](const Attributes& more, const Region& file) {
    for (const auto& [key, value] : more) {
      if (metadata.emplace(key, value).first->second == value) continue;
      spareMetadata.push_back(fmt::format("{} of {}", quote(key), file.name()));
    }
  };
  for (const std::string& shard : shards) {
    const Region file = withContext(indexFile.name(), [&] { return open(folder / toPath(shard)); });
    const Contents contents = withContext(file.name(), [&] { return readShard(file); });
    const std::size_t sparesBefore = spareTensors.size();
    for (const StoredTensor& tensor : contents.tensors) {
      const auto listed = index.shardOfTensor.find(tensor.name);
      if (listed != index.shardOfTensor.end() && listed->second != shard) {
        spareTensors.push_back(fmt::format("{} of {}", tensorCalled(tensor.name), file.name()));
      } else if (found.insert(tensor.name).second) {
        plan.add(tensor, file);
      } else {
        fail(ErrorCode::Corrupt, "{}: {} is in two shards, and not in the index", indexFile.name(),
             tensorCalled(tensor.name));
      }
    }
    if (keepsShards && spareTensors.size() == sparesBefore) {
      addRemainder(plan, Format::Safetensors, file, contents, shard);
    } else {
      plan.neededFiles.insert(shard);
    }
    for (const auto& [name, map] : contents.attributes) addMetadata(map.as<Attributes>(), file);
  }
  for (const auto& [tensor, shard] : index.shardOfTensor) {
    if (found.contains(tensor)) continue;
    fail(ErrorCode::Corrupt, "{}: {} is not in its shard {}", indexFile.name(),
         tensorCalled(tensor), quote(shard));
  }
  addMetadata(index.metadata, indexFile);
  if (!metadata.empty()) plan.attributes[kMetadataAttribute] = std::move(metadata);
  if (keepsShards) return plan;
  noteEach(plan.notes, "left out what the index takes from another shard", spareTensors);
  noteEach(plan.notes, "left out metadata that differs from an earlier shard's", spareMetadata);
  return plan;
}

}  // namespace poppack::convert
