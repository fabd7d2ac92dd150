#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace poppack::remote::detail {

/// Where an http://, https:// or s3:// URL leads, and how to be let in there.
struct Address {
  std::string url;     ///< For HTTP, without a user or a password.
  std::string origin;  ///< All below but `caFile` goes to this origin, and to no other.
  std::string user{};
  std::string password{};
  std::string sigV4{};  ///< As libcurl takes it; empty for basic authentication or none.
  std::vector<std::string> headers{};
  std::string caFile{};
  /// For an S3 URL, the region that was assumed.
  std::string region{};
};

/// For an http:// or https:// URL. Reads the environment. Throws Error(InvalidArgument).
Address httpAddress(std::string_view url);

}  // namespace poppack::remote::detail
