#pragma once

#include <functional>
#include <span>

#include "remote/common/curl_library.hpp"
#include "remote/common/pool.hpp"
#include "remote/http/address.hpp"
#include "remote/http/exchange.hpp"

namespace poppack::remote::detail {

struct WaitOptions {
  std::chrono::milliseconds timeout{};
  /// Whether that is for all of a call, retries and all, and not for each silence within it.
  bool timeoutIsTotal = false;
  unsigned retries = 0;
  std::function<void()> onWait{};
};

/// Sees exchanges through redirects and retries, on the calling thread. Safe to share among
/// threads.
class HttpClient {
 public:
  HttpClient(Address address, WaitOptions waiting)
      : address_(std::move(address)), waiting_(std::move(waiting)) {}

  const Address& address() const { return address_; }

  /// Keeps several in flight. Throws at the first that fails for good.
  void complete(std::span<Exchange* const> exchanges) const;
  void complete(Exchange& exchange) const {
    Exchange* const only = &exchange;
    complete({&only, 1});
  }

 private:
  // libcurl keeps connections with the handle that used them.
  struct Connections {
    std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl().multi_init(), curl().multi_cleanup};
  };

  Address address_;
  WaitOptions waiting_;
  mutable Pool<Connections> idle_;
};

}  // namespace poppack::remote::detail
