#pragma once

#include <cstdint>

#include "poppack/source.hpp"

namespace poppack::remote::detail {

/// A file in $TMPDIR that has no name, and so vanishes with this object. Once it is filled, threads
/// may share it.
class Download {
 public:
  Download();
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  ~Download();

  std::uint64_t size() const { return size_; }
  void append(Bytes bytes);
  void read(const ReadRequest& request) const;

 private:
  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace poppack::remote::detail
