#include "remote/http/http_client.hpp"

#include "remote/http/active_exchange.hpp"
#include "support/call_context.hpp"

namespace poppack::remote::detail {
namespace {

constexpr int kPollMilliseconds = 20;

void requireMultiOk(CURLMcode code) {
  if (code != CURLM_OK) throw ioError(fmt::format("libcurl: {}", curl().multi_strerror(code)));
}

}  // namespace

Transfers::Transfers(const HttpClient& client)
    : client_(client), connections_(client.idle_.take()) {
  if (!connections_) connections_ = std::make_unique<HttpClient::Connections>();
  if (!connections_->multi) throw std::bad_alloc();
  // By default it would close connections as the requests run out.
  requireMultiOk((curl().multi_setopt)(connections_->multi.get(), CURLMOPT_MAXCONNECTS,
                                       long{2 * kMostInFlight}));
}

Transfers::~Transfers() = default;

std::size_t Transfers::size() const noexcept { return active_.size(); }
void Transfers::add(Exchange& exchange) { active_.emplace_back(exchange, client_); }
void Transfers::finish() { client_.idle_.giveBack(std::move(connections_)); }

void Transfers::restartTimeLimits() {
  for (ActiveExchange& exchange : active_) exchange.restartTimeLimit();
}

std::uint64_t Transfers::advance(bool mayWait) {
  CURLM* multi = connections_->multi.get();
  for (ActiveExchange& exchange : active_) mayWait = !exchange.startIfDue(multi) && mayWait;
  if (mayWait) requireMultiOk(curl().multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr));
  poppack::detail::throwIfStopped();
  int count = 0;
  requireMultiOk(curl().multi_perform(multi, &count));
  std::uint64_t moved = 0;
  for (ActiveExchange& exchange : active_) moved += exchange.noteProgress();
  bool anyEnded = false;
  while (const CURLMsg* message = curl().multi_info_read(multi, &count)) {
    anyEnded = true;
    const CURLMsg ended = *message;  // It goes with its request.
    for (ActiveExchange& exchange : active_)
      exchange.concludeIf(ended.easy_handle, ended.data.result);
  }
  active_.remove_if(std::mem_fn(&ActiveExchange::isDone));
  // Ending one may have waited for new credentials, so the others get a turn before they are
  // judged.
  if (anyEnded || client_.waiting_.timeoutIsTotal) return moved;
  for (ActiveExchange& exchange : active_) exchange.failIfStalled();
  return moved;
}

void HttpClient::complete(std::span<Exchange* const> exchanges) const {
  // The time that a provider takes is not the server's.
  address_.credentials.get();
  Deadline total(waiting_.timeout, kStoreProgressStep);
  Transfers transfers(*this);
  while (!exchanges.empty() || transfers.size() != 0) {
    for (; !exchanges.empty() && transfers.size() < Transfers::kMostInFlight;
         exchanges = exchanges.subspan(1)) {
      transfers.add(*exchanges.front());
    }
    total.addBytes(transfers.advance(true));
    if (waiting_.timeoutIsTotal && transfers.size() != 0 && total.hasPassed()) {
      throw timedOut(address_.origin, waiting_.timeout);
    }
  }
  transfers.finish();
}

}  // namespace poppack::remote::detail
