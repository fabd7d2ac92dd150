// hiredis connects, encodes and decodes. The waiting is done here, since its own timeout starts
// anew with each byte, and so is the sending, since its own raises SIGPIPE.

#include "remote/redis/redis_connection.hpp"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <vector>

namespace poppack::remote::detail {
namespace {

// What Redis takes by default.
constexpr std::size_t kLargestRedisValue = 512 << 20;

std::chrono::milliseconds timeLeft(const Deadline& deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline.at - Clock::now());
  if (left.count() <= 0) throw timedOut("the server", deadline.allowed);
  return std::min<std::chrono::milliseconds>(left, std::chrono::hours(1));
}

redisContext* connectWithin(const std::string& host, int port, std::chrono::milliseconds time) {
  return redisConnectWithTimeout(host.c_str(), port,
                                 {time.count() / 1000, time.count() % 1000 * 1000});
}

// Some errors name the user, and some go on to quote the command, which may hold a password.
std::string withoutArguments(std::string_view error) {
  if (error.starts_with("NOPERM")) return "NOPERM: this user may not do that";
  return quote(error.substr(0, std::min<std::size_t>(error.find_first_of("'`"), 200)));
}

}  // namespace

RedisConnection::RedisConnection(const std::string& host, int port, const Deadline& deadline)
    : context_(connectWithin(host, port, timeLeft(deadline)), redisFree) {
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0) failAsHiredisSays();
  os::closeOnExec(context_->fd);
}

bool RedisConnection::isStale() const {
  return os::waitUntilReady(context_->fd, os::Direction::Read, std::chrono::milliseconds(0));
}

std::optional<View> RedisConnection::call(std::initializer_list<Bytes> words,
                                          const Deadline& deadline) {
  send(words, deadline);
  void* parsed = nullptr;
  while (parsed == nullptr) {
    await(os::Direction::Read, deadline);
    if (redisBufferRead(context_.get()) != REDIS_OK ||
        redisGetReplyFromReader(context_.get(), &parsed) != REDIS_OK) {
      failAsHiredisSays();
    }
  }
  const std::shared_ptr<const redisReply> reply(static_cast<redisReply*>(parsed),
                                                [](redisReply* owned) { freeReplyObject(owned); });
  if (reply->type == REDIS_REPLY_ERROR) {
    throw ioError("the server says " + withoutArguments({reply->str, reply->len}), EPERM);
  }
  if (reply->type != REDIS_REPLY_STRING) return std::nullopt;
  return View({reply->str, reply->len}, reply);
}

void RedisConnection::send(std::initializer_list<Bytes> words, const Deadline& deadline) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const Bytes word : words) {
    if (word.size() > kLargestRedisValue) {
      throw ioError("Redis takes no entry of over 512 MiB", EPERM);
    }
    starts.push_back(word.empty() ? "" : reinterpret_cast<const char*>(word.data()));
    sizes.push_back(word.size());
  }
  char* encoded = nullptr;
  const auto size =
      redisFormatCommandArgv(&encoded, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owner(encoded, redisFreeCommand);

  for (std::string_view left(encoded, static_cast<std::size_t>(size)); !left.empty();) {
    await(os::Direction::Write, deadline);
    left.remove_prefix(os::sendSome(context_->fd, left));
  }
}

void RedisConnection::await(os::Direction direction, const Deadline& deadline) const {
  while (!os::waitUntilReady(context_->fd, direction, timeLeft(deadline))) {
  }
}

void RedisConnection::failAsHiredisSays() const {
  throw ioError("the connection failed: " + quote(context_->errstr));
}

}  // namespace poppack::remote::detail
