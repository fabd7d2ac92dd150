#include "remote/http/http_client.hpp"

#include <algorithm>
#include <list>
#include <random>

#include "remote/http/request.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostInFlight = 8;
constexpr unsigned kMostRedirects = 10;
constexpr std::chrono::milliseconds kFirstBackOff = 100ms;
// A request that brought this much before it failed is no reason to give up.
constexpr std::size_t kEnoughProgress = 256 << 10;
constexpr int kPollMilliseconds = 20;

// Random, so that a fleet that failed together does not come back together.
Clock::duration backOff(unsigned earlierFailures) {
  std::random_device random;
  const auto least = kFirstBackOff * (1U << std::min(earlierFailures, 6U));
  return least + least * (random() % 100) / 100;
}

void requireMultiOk(CURLMcode code) {
  if (code != CURLM_OK) throw ioError(fmt::format("libcurl: {}", curl().multi_strerror(code)));
}

// One Exchange, from its first request to its last.
class ActiveExchange {
 public:
  ActiveExchange(Exchange& exchange, const Address& address, const WaitOptions& waiting)
      : exchange_(exchange), address_(address), waiting_(waiting) {
    restart();
  }

  bool isDone() const { return done_; }

  void startIfDue(CURLM* multi) {
    if (!request_ && Clock::now() >= due_) {
      rangeAsked_ = exchange_.range();
      request_.emplace(multi, address_, url_, exchange_);
    }
  }

  void concludeIf(const CURL* handle, CURLcode code) {
    if (request_ && request_->has(handle)) act(request_->conclude(code));
  }

  void failIfStalled() {
    if (request_ && Clock::now() - request_->lastProgress() > waiting_.timeout) {
      act({timedOut(request_->server(), waiting_.timeout), true});
    }
  }

 private:
  void restart() {
    usesRedirectedUrl_ = !exchange_.redirectedUrl.empty();
    url_ = usesRedirectedUrl_ ? exchange_.redirectedUrl : exchange_.url;
    redirects_ = 0;
  }

  void act(const RequestOutcome& outcome) {
    if (request_->received() >= kEnoughProgress && exchange_.range() != rangeAsked_) failures_ = 0;
    request_.reset();
    if (outcome.failure) return retryOrThrow(outcome);
    if (!outcome.redirect.empty()) return follow(outcome.redirect);
    exchange_.redirectedUrl = url_ == exchange_.url ? "" : url_;
    done_ = exchange_.isComplete();
    restart();
  }

  void follow(const std::string& target) {
    if (++redirects_ > kMostRedirects) throw ioError("there are too many redirects", ELOOP);
    const std::string scheme = schemeOf(target);
    if (scheme != "https" && (scheme != "http" || schemeOf(url_) == "https")) {
      throw ioError(
          fmt::format("refusing a redirect from {} to {}", schemeOf(url_), quote(scheme)));
    }
    url_ = target;
  }

  void retryOrThrow(const RequestOutcome& outcome) {
    const Error& failure = *outcome.failure;
    exchange_.redirectedUrl.clear();
    if (outcome.mayPass && failures_ < waiting_.retries) {
      const Clock::duration asked = std::min<Clock::duration>(outcome.retryAfter, waiting_.timeout);
      due_ = Clock::now() + std::max(backOff(failures_++), asked);
    } else if (outcome.mayPass || !usesRedirectedUrl_) {  // A presigned URL expires.
      const std::string tries =
          failures_ == 0 ? "" : fmt::format("; tried {} times", failures_ + 1);
      throw Error(failure.code(), failure.what() + tries, failure.systemError());
    }
    restart();
  }

  Exchange& exchange_;
  const Address& address_;
  const WaitOptions& waiting_;
  std::string url_;
  std::string rangeAsked_;
  bool usesRedirectedUrl_ = false;
  unsigned redirects_ = 0;
  unsigned failures_ = 0;
  Clock::time_point due_;
  std::optional<Request> request_;
  bool done_ = false;
};

// Moves what has arrived to the exchanges. Whether any request ended.
bool receive(CURLM* multi, std::list<ActiveExchange>& active) {
  int count = 0;
  requireMultiOk(curl().multi_perform(multi, &count));
  bool anyEnded = false;
  while (const CURLMsg* message = curl().multi_info_read(multi, &count)) {
    anyEnded = true;
    const CURLMsg ended = *message;  // It goes with its request.
    for (ActiveExchange& exchange : active)
      exchange.concludeIf(ended.easy_handle, ended.data.result);
  }
  return anyEnded;
}

}  // namespace

void HttpClient::complete(std::span<Exchange* const> exchanges) const {
  const Clock::time_point start = Clock::now();
  std::unique_ptr<Connections> connections = idle_.take();
  if (!connections) connections = std::make_unique<Connections>();
  CURLM* multi = connections->multi.get();
  if (multi == nullptr) throw std::bad_alloc();
  // By default it would close connections as the requests run out.
  requireMultiOk((curl().multi_setopt)(multi, CURLMOPT_MAXCONNECTS, long{2 * kMostInFlight}));

  std::list<ActiveExchange> active;
  for (bool mayWait = false; !exchanges.empty() || !active.empty();) {
    for (; !exchanges.empty() && active.size() < kMostInFlight; exchanges = exchanges.subspan(1)) {
      active.emplace_back(*exchanges.front(), address_, waiting_);
    }
    for (ActiveExchange& exchange : active) exchange.startIfDue(multi);
    if (mayWait) requireMultiOk(curl().multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr));
    if (waiting_.onWait) waiting_.onWait();
    mayWait = !receive(multi, active);
    active.remove_if(std::mem_fn(&ActiveExchange::isDone));
    if (!waiting_.timeoutIsTotal) {
      for (ActiveExchange& exchange : active) exchange.failIfStalled();
    } else if (!active.empty() && Clock::now() - start > waiting_.timeout) {
      throw timedOut(address_.origin, waiting_.timeout);
    }
  }
  idle_.giveBack(std::move(connections));
}

}  // namespace poppack::remote::detail
