// hiredis encodes and decodes. libcurl connects, since only some builds of hiredis have TLS.

#include "remote/redis/redis_connection.hpp"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <vector>

#include "support/call_context.hpp"

namespace poppack::remote::detail {
namespace {

using poppack::detail::kStopPollInterval;
using poppack::detail::throwIfStopped;

// What Redis takes by default.
constexpr std::size_t kLargestRedisValue = 512 << 20;

std::chrono::milliseconds timeLeft(const Deadline& deadline) {
  if (deadline.hasPassed()) throw timedOut("the server", deadline.allowed());
  return std::clamp<std::chrono::milliseconds>(deadline.left(), std::chrono::milliseconds(1),
                                               std::chrono::hours(1));
}

// Some errors name the user, and some go on to quote the command, which may hold a password.
std::string withoutArguments(std::string_view error) {
  if (error.starts_with("NOPERM")) return "NOPERM: this user may not do that";
  return quote(error.substr(0, std::min<std::size_t>(error.find_first_of("'`"), 200)));
}

}  // namespace

RedisConnection::RedisConnection(const RedisServer& server, const Deadline& deadline)
    : subject_(server.usesTls ? "the connection over TLS failed" : "the connection failed"),
      // It sends no request, so the scheme only says whether to shake hands.
      handle_((server.usesTls ? "https://" : "http://") + server.hostAndPort, server.caFile,
              SystemCertificates::Both),
      reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
  handle_.set(CURLOPT_CONNECT_ONLY, 1L);
  handle_.set(CURLOPT_PROXY, "");
  handle_.set(CURLOPT_SSL_ENABLE_ALPN, 0L);
  handle_.set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(timeLeft(deadline).count()));
  if (!server.clientCertificate.empty())
    handle_.set(CURLOPT_SSLCERT, server.clientCertificate.c_str());
  const CURLcode code = connect();
  if (code == CURLE_OPERATION_TIMEDOUT) throw timedOut("the server", deadline.allowed());
  if (code != CURLE_OK) throw handle_.failure(subject_, code);
}

// In steps, so that the caller can stop it.
CURLcode RedisConnection::connect() {
  multi_ = {curl().multi_init(), [easy = handle_.get()](CURLM* multi) {
              if (multi == nullptr) return;
              curl().multi_remove_handle(multi, easy);
              curl().multi_cleanup(multi);
            }};
  if (!multi_ || curl().multi_add_handle(multi_.get(), handle_.get()) != CURLM_OK)
    throw std::bad_alloc();
  for (int count = 0; curl().multi_perform(multi_.get(), &count) == CURLM_OK;) {
    if (const CURLMsg* end = curl().multi_info_read(multi_.get(), &count)) return end->data.result;
    curl().multi_poll(multi_.get(), nullptr, 0, static_cast<int>(kStopPollInterval.count()),
                      nullptr);
    throwIfStopped();
  }
  return CURLE_OUT_OF_MEMORY;
}

bool RedisConnection::isStale() const {
  char unexpected = 0;
  std::size_t size = 0;
  return curl().easy_recv(handle_.get(), &unexpected, 1, &size) != CURLE_AGAIN;
}

std::optional<View> RedisConnection::call(std::initializer_list<Bytes> words, Deadline& deadline) {
  send(words, deadline);
  void* parsed = nullptr;
  for (std::uint64_t received = 0; parsed == nullptr;) {
    // The time limit follows progress, so it would never end an endless reply.
    if ((received += receive(deadline)) > 2 * kLargestRedisValue)
      throw ioError("a reply is over 1 GiB");
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK)
      throw ioError(subject_ + ": " + quote(reader_->errstr));
  }
  const std::shared_ptr<const redisReply> reply(static_cast<redisReply*>(parsed),
                                                [](redisReply* owned) { freeReplyObject(owned); });
  if (reply->type == REDIS_REPLY_ERROR) {
    throw ioError("the server says " + withoutArguments({reply->str, reply->len}), EPERM);
  }
  if (reply->type != REDIS_REPLY_STRING && reply->type != REDIS_REPLY_STATUS) return std::nullopt;
  return View({reply->str, reply->len}, reply);
}

void RedisConnection::send(std::initializer_list<Bytes> words, Deadline& deadline) {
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
    std::size_t sent = 0;
    const CURLcode code = curl().easy_send(handle_.get(), left.data(), left.size(), &sent);
    if (code == CURLE_AGAIN) {
      await(os::Direction::Write, deadline);
      continue;
    }
    if (code != CURLE_OK) throw handle_.failure(subject_, code);
    left.remove_prefix(sent);
    deadline.addBytes(sent);
  }
}

std::size_t RedisConnection::receive(Deadline& deadline) {
  std::array<char, 32 << 10> piece;
  std::size_t size = 0;
  CURLcode code = CURLE_OK;
  // TLS may hold bytes that the socket no longer shows, so it reads before it waits.
  while ((code = curl().easy_recv(handle_.get(), piece.data(), piece.size(), &size)) ==
         CURLE_AGAIN) {
    await(os::Direction::Read, deadline);
  }
  if (code != CURLE_OK) throw handle_.failure(subject_, code);
  if (size == 0) throw ioError(subject_ + ": the server closed it", ECONNRESET);
  if (redisReaderFeed(reader_.get(), piece.data(), size) != REDIS_OK) throw std::bad_alloc();
  deadline.addBytes(size);
  return size;
}

void RedisConnection::await(os::Direction direction, const Deadline& deadline) const {
  os::waitUntilReady(handle_.info<curl_socket_t>(CURLINFO_ACTIVESOCKET), direction,
                     std::min(timeLeft(deadline), kStopPollInterval));
  throwIfStopped();
}

}  // namespace poppack::remote::detail
