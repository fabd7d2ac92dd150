#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "poppack/sink.hpp"

namespace poppack::convert {

/// Fills a folder that is new or empty. Half a model may load and give other results, so with
/// `atomic` the files wait in a private subfolder until commit(), which moves them in the order in
/// which they were created. Without that call, all that was made is removed.
class NewFolder {
 public:
  NewFolder(std::filesystem::path path, bool sync, bool atomic);

  /// `name` is the file's path within the folder.
  std::shared_ptr<Sink> create(const std::filesystem::path& name);
  void commit();

 private:
  void moveIntoPlace();

  struct Made {
    Made() = default;
    Made(const Made&) = delete;
    Made& operator=(const Made&) = delete;
    ~Made();

    std::vector<std::filesystem::path> paths;
  };

  std::filesystem::path path_;
  std::filesystem::path staging_;
  bool sync_;
  bool atomic_;
  Made made_;
  std::vector<std::filesystem::path> folders_;  // Each after its parent.
  std::vector<std::filesystem::path> files_;
};

}  // namespace poppack::convert
