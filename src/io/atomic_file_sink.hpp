#pragma once

#include <optional>
#include <string>

#include "io/file.hpp"
#include "poppack/sink.hpp"

namespace poppack::detail {

/// Writes a new file beside `target` and renames it into place at commit(). Where the file system
/// allows, the new file has no name until then, so even a killed process leaves nothing behind.
class AtomicFileSink final : public Sink {
 public:
  /// `target` is not a symbolic link. `replaced` describes the regular file there, if any.
  AtomicFileSink(std::string name, const std::filesystem::path& target,
                 const std::optional<struct stat>& replaced, bool sync);
  AtomicFileSink(const AtomicFileSink&) = delete;
  AtomicFileSink& operator=(const AtomicFileSink&) = delete;
  ~AtomicFileSink() override;

  std::string name() const override { return name_; }
  void write(Bytes bytes) override;
  void commit() override;

 private:
  void inheritAccess() const;

  std::string name_;
  std::string targetName_;
  std::optional<struct stat> replaced_;
  bool sync_;
  // Held open, so that a change of working directory does not move the result.
  File directory_;
  File file_;
  std::string temporaryName_;  // Empty while there is nothing to remove.
  pid_t creator_;
};

}  // namespace poppack::detail
