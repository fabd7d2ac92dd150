#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "os/files/readiness.hpp"
#include "poppack/buffer.hpp"
#include "remote/common/curl_handle.hpp"
#include "remote/common/deadline.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming)

namespace poppack::remote::detail {

struct RedisServer {
  std::string hostAndPort;
  bool usesTls = false;
  std::string caFile{};
  std::string clientCertificate{};  ///< A PEM file that also has its key.
};

/// For one thread at a time, and not to be used again once it has thrown.
class RedisConnection {
 public:
  RedisConnection(const RedisServer& server, const Deadline& deadline);

  /// Whether the server has closed it since its last reply.
  bool isStale() const;

  /// The reply if that is a string or a status, and otherwise nothing. Throws if it is an error.
  std::optional<View> call(std::initializer_list<Bytes> words, Deadline& deadline);

 private:
  CURLcode connect();
  void send(std::initializer_list<Bytes> words, Deadline& deadline);
  std::size_t receive(Deadline& deadline);
  void await(os::Direction direction, const Deadline& deadline) const;

  std::string subject_;  // For messages.
  CurlHandle handle_;
  std::shared_ptr<CURLM> multi_;  // It owns the connection.
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace poppack::remote::detail
