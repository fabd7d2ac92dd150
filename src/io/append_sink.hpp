#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "io/file_source.hpp"
#include "poppack/sink.hpp"

namespace poppack::detail {

/// Adds to the end of a file under an exclusive lock. Cuts the file back unless commit() succeeds.
class AppendSink final : public Sink {
 public:
  /// The last `sealSize` bytes written make the rest valid, so they reach the file only after the
  /// rest has reached the disk.
  AppendSink(const std::filesystem::path& path, std::size_t sealSize,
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
  const File& file() const { return *existing_->file(); }

  std::shared_ptr<FileSource> existing_;
  std::filesystem::path path_;
  std::size_t sealSize_;
  std::vector<std::byte> heldBack_;
  bool sync_;
  bool needsRollBack_ = false;
  pid_t creator_;
};

}  // namespace poppack::detail
