#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "poppack/buffer.hpp"

namespace poppack::remote::detail {

/// What a server said before the body. A header that it did not send is empty.
struct Reply {
  long status = 0;
  std::string etag{};
  std::string lastModified{};
  std::string contentRange{};
  std::optional<std::uint64_t> length{};
  std::string s3Code{};  ///< From the body of a failure, such as "NoSuchKey".
};

/// One thing that is wanted of a server. With redirects and retries it may take several requests.
/// What these functions throw is final.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// What the next request asks for, such as "0-99", or empty for all.
  virtual std::string range() const { return {}; }
  /// A successful reply starts, in place of any before it.
  virtual void begin(const Reply& /*reply*/) {}
  /// More of its body. False hangs up.
  virtual bool take(Bytes /*bytes*/) { return true; }
  /// After that body: false asks again.
  virtual bool isComplete() const { return true; }
  /// Whether a reply that is no success ends the exchange as if it were one.
  virtual bool accepts(const Reply& /*reply*/) { return false; }

  std::string url;
  /// Where redirects from `url` led last, if anywhere. It is tried first, and kept up to date.
  std::string redirectedUrl;
  /// Makes it a PUT.
  std::optional<Bytes> upload;
};

}  // namespace poppack::remote::detail
