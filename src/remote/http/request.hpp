#pragma once

#include <array>
#include <exception>
#include <memory>

#include "remote/common/curl_library.hpp"
#include "remote/common/failure.hpp"
#include "remote/http/address.hpp"
#include "remote/http/exchange.hpp"

namespace poppack::remote::detail {

/// How a request ended. With neither a failure nor a redirect, its Exchange has had the answer.
struct RequestOutcome {
  std::optional<Error> failure{};
  bool mayPass = false;  ///< The failure is worth another try.
  std::chrono::seconds retryAfter{};
  std::string redirect{};
};

/// One HTTP request for an Exchange, in flight on `multi` for as long as this lives.
class Request {
 public:
  Request(CURLM* multi, const Address& address, const std::string& url, Exchange& exchange);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request();

  bool has(const CURL* handle) const { return handle == handle_.get(); }
  /// For messages: its origin, unless the URL that the user gave shows that.
  std::string server() const;
  std::size_t received() const { return received_; }
  /// When it started, or last got a few more kilobytes.
  Clock::time_point lastProgress() const { return lastProgress_; }

  /// Given what libcurl ended it with. Rethrows what the Exchange threw.
  RequestOutcome conclude(CURLcode code);

 private:
  static std::size_t onBody(char* data, std::size_t unit, std::size_t count, void* self) noexcept;
  bool takeBody(Bytes bytes);
  const Reply& reply();
  std::string header(const char* name) const;
  RequestOutcome transportFailure(CURLcode code) const;
  RequestOutcome statusFailure() const;

  void set(CURLoption option, auto value);
  void addHeader(const std::string& line);
  template <typename T>
  T info(CURLINFO what) const;

  CURLM* multi_;
  const Address& address_;
  std::string origin_;
  Exchange& exchange_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_;
  std::array<char, CURL_ERROR_SIZE> details_{};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;

  std::optional<Reply> reply_;
  std::string failureBody_;
  bool hungUp_ = false;
  std::exception_ptr thrown_;
  Clock::time_point lastProgress_ = Clock::now();
  std::size_t received_ = 0;
};

}  // namespace poppack::remote::detail
