#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "os/readiness.hpp"
#include "poppack/buffer.hpp"
#include "remote/common/failure.hpp"

struct redisContext;

namespace poppack::remote::detail {

/// The end of the time that one get or put may take.
struct Deadline {
  std::chrono::milliseconds allowed;
  Clock::time_point at = Clock::now() + allowed;
};

/// For one thread at a time, and not to be used again once it has thrown.
class RedisConnection {
 public:
  RedisConnection(const std::string& host, int port, const Deadline& deadline);

  /// Whether the server has closed it since its last reply.
  bool isStale() const;

  /// The reply if that is a string, and otherwise nothing. Throws if it is an error.
  std::optional<View> call(std::initializer_list<Bytes> words, const Deadline& deadline);

 private:
  void send(std::initializer_list<Bytes> words, const Deadline& deadline);
  void await(os::Direction direction, const Deadline& deadline) const;
  [[noreturn]] void failAsHiredisSays() const;

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace poppack::remote::detail
