#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace poppack::remote {

/// What lets a client in. It is sent only to the scheme, host and port of the URL that it is for,
/// and is never put in a message.
struct Credentials {
  /// For any URL over HTTP, such as {"Authorization", "Bearer TOKEN"}.
  std::map<std::string, std::string> headers{};
  /// These three are for s3:// URLs. If they are empty, those of the environment are used.
  std::string accessKeyId{};
  std::string secretAccessKey{};
  std::string sessionToken{};
  /// Leave it empty if they hold until a server refuses them.
  std::optional<std::chrono::system_clock::time_point> expires{};
};

/// Gives the current Credentials, on any thread. It is called for the first request, and again five
/// minutes before its answer expires, or half-way through a short life. If it then throws an Error,
/// that answer is used until it does expire; any other exception fails the request. It is called
/// once more, with `refused` true, when a server refuses an answer.
using CredentialProvider = std::function<Credentials(bool refused)>;

}  // namespace poppack::remote
