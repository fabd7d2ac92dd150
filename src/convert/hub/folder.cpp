#include "convert/hub/folder.hpp"

#include <algorithm>
#include <set>

#include "os/files/folder_bounds.hpp"
#include "os/files/paths.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

bool endsWithAny(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool isAtTop(std::string_view name) { return name.find('/') == std::string_view::npos; }

struct FolderWalk {
  void visit(const std::filesystem::path& path, const std::string& name) {
    const std::string shown = printable(toText(path));
    const bool isFolder = os::hasType(path, os::FileType::Directory);
    if (!os::hiddenPart(toPath(name)).empty() || (!isFolder && name.ends_with(".pop"))) {
      leftOut.insert(isFolder ? name + '/' : name);
      return;
    }
    const std::optional<os::FileStatus> status = os::statusOf(path);
    if (!status) withContext(shown, [cause = errno] { detail::failSystem("examine it", cause); });
    if (!isUtf8(name)) fail(ErrorCode::Unsupported, "{}: its name is not UTF-8", shown);
    if (!isFolder) {
      files.push_back(name);
    } else if (std::ranges::count(parents, status->id) != 0) {
      fail(ErrorCode::Unsupported, "{}: it is a link to a folder that holds it", shown);
    } else {
      parents.push_back(status->id);
      for (const std::filesystem::path& each : bounds.enter(path, status->id))
        visit(each, toText(toPath(name) / each.filename()));
      parents.pop_back();
    }
  }

  os::FolderBounds bounds;
  FileNames files{};
  std::set<std::string> leftOut{};
  std::vector<os::FileId> parents{};
};

void noteLeftOut(const std::set<std::string>& names, Notes& notes) {
  FileNames quoted;
  std::ranges::transform(names, std::back_inserter(quoted), quote);
  noteEach(notes, "left out", quoted);
}

}  // namespace

FileNames listFolder(const std::filesystem::path& folder, Notes& notes) {
  FolderWalk walk{os::FolderBounds(folder)};
  walk.visit(folder, "");
  std::ranges::sort(walk.files);
  noteLeftOut(walk.leftOut, notes);
  return std::move(walk.files);
}

FileNames withoutHidden(const FileNames& names, Notes& notes) {
  FileNames kept;
  std::set<std::string> leftOut;
  for (const std::string& name : names) {
    if (const std::string hidden = toText(os::hiddenPart(toPath(name))); hidden.empty()) {
      kept.push_back(name);
    } else {
      leftOut.insert(hidden == name ? name : hidden + '/');
    }
  }
  noteLeftOut(leftOut, notes);
  return kept;
}

FileNames likelyWeights(const FileNames& names) {
  // In the order in which transformers looks.
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::ranges::count(names, usual) != 0) return {usual};
  }
  FileNames found;
  for (const char* ending : {".safetensors.index.json", ".safetensors", ".gguf"}) {
    std::ranges::copy_if(names, std::back_inserter(found), [&](const std::string& name) {
      const bool isLaterPart = isNumbered(name) && name.find("00001-of-") == std::string::npos;
      return isAtTop(name) && name.ends_with(ending) && !isLaterPart;
    });
    if (!found.empty()) break;
  }
  return found;
}

bool looksLikeAModel(const FileNames& names) {
  return likelyWeights(names).size() == 1 ||
         std::ranges::any_of(names, [](const std::string& name) {
           return isAtTop(name) &&
                  endsWithAny(name, {"config.json", "model_index.json", "tokenizer.json"});
         });
}

// Safetensors in a subfolder are a further part of the model.
bool holdsOtherWeights(std::string_view name) {
  return endsWithAny(name, {".bin", ".bin.index.json", ".pt", ".pth", ".ckpt", ".h5", ".msgpack",
                            ".ot", ".onnx", ".onnx_data", ".tflite", ".mlmodel", ".gguf"}) ||
         (isAtTop(name) && endsWithAny(name, {".safetensors", ".safetensors.index.json"}));
}

bool isNumbered(std::string_view name) {
  const std::size_t at = name.rfind("-of-0");
  return at != std::string_view::npos && at > 0 && name[at - 1] >= '0' && name[at - 1] <= '9';
}

}  // namespace poppack::convert
