#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "open_file.hpp"
#include "region.hpp"

namespace poppack::convert {

/// Room for bytes that come in any order: in memory while they are few, and then in $TMPDIR.
class Scratch {
 public:
  std::uint64_t size() const { return size_; }
  void write(std::uint64_t offset, Bytes bytes);
  void append(Bytes bytes) { write(size_, bytes); }
  /// Hands over what was written.
  Region finish(std::string name = {}) &&;

 private:
  std::string memory_;
  std::shared_ptr<OpenFile> file_;
  std::uint64_t size_ = 0;
};

}  // namespace poppack::convert
