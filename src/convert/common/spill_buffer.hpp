#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "convert/common/region.hpp"
#include "os/files/temporary.hpp"

namespace poppack::convert {

/// Room for bytes that come in any order: in memory while they are few, and then in $TMPDIR.
class SpillBuffer {
 public:
  std::uint64_t size() const { return file_ ? file_->size() : memory_.size(); }
  void write(std::uint64_t offset, Bytes bytes);
  void append(Bytes bytes) { write(size(), bytes); }
  /// Hands over what was written.
  Region finish(std::string name = {}) &&;

 private:
  std::string memory_;
  std::shared_ptr<os::TemporaryFile> file_;
};

}  // namespace poppack::convert
