#pragma once

#include <zip.h>

#include <exception>
#include <functional>
#include <list>
#include <memory>

#include "convert/common/regions.hpp"
#include "os/files/spool.hpp"

namespace poppack::convert {

/// One libzip archive on our own bytes. What they throw is carried around libzip's C frames.
class ZipSession {
 public:
  explicit ZipSession(const Region& archive);
  /// `archive` must outlive this, and is filled by close().
  explicit ZipSession(os::Spool& archive);

  ZipSession(const ZipSession&) = delete;
  ZipSession& operator=(const ZipSession&) = delete;

  zip_t* get() const { return archive_.get(); }
  /// The caller owns the result.
  zip_source_t* sourceOf(const Region& bytes);
  void close();

  /// Throws what a source threw, or else `error`, which by default is the archive's.
  [[noreturn]] void raise(zip_error_t* error = nullptr) const;

 private:
  using Commands = std::function<zip_int64_t(zip_source_cmd_t, void* data, zip_uint64_t size)>;
  struct Callback {
    ZipSession* session;
    Commands commands;
  };

  static zip_int64_t dispatch(void* callback, void* data, zip_uint64_t size,
                              zip_source_cmd_t command) noexcept;
  zip_source_t* makeSource(Commands commands);
  void open(zip_source_t* source, int flags);

  std::exception_ptr thrown_;
  std::list<Callback> callbacks_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

}  // namespace poppack::convert
