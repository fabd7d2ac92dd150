#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "io/built_in_sink.hpp"
#include "os/file_lock.hpp"
#include "os/undo_on_signal.hpp"

namespace poppack::detail {

/// Adds to the end of a file under an exclusive lock. Cuts the file back unless commit() succeeds.
class AppendSink final : public BuiltInSink {
 public:
  /// The last `footerSize` bytes written make the rest valid, so they reach the file only after
  /// the rest has reached the disk.
  AppendSink(const std::filesystem::path& path, std::size_t footerSize,
             std::chrono::milliseconds lockTimeout, bool sync);
  AppendSink(const AppendSink&) = delete;
  AppendSink& operator=(const AppendSink&) = delete;
  ~AppendSink() override;

  /// The file as it was when the lock was taken.
  const std::shared_ptr<FileSource>& existing() const noexcept { return existing_; }

  std::string name() const override { return existing_->name(); }
  void write(Bytes bytes) override;
  void commit() override;

 private:
  const os::File& file() const { return *existing_->file(); }

  std::shared_ptr<FileSource> existing_;
  os::FileLock lock_;
  os::UndoOnSignal undo_;
  std::filesystem::path path_;
  std::size_t footerSize_;
  std::vector<std::byte> heldBack_;
  bool sync_;
  bool needsRollBack_ = false;
  int creator_;
};

}  // namespace poppack::detail
