#include "remote/http/request.hpp"

#include <algorithm>

#include "poppack/version.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {
namespace {

// A trickle of single bytes is no progress.
constexpr std::size_t kProgressStep = 4096;
constexpr std::size_t kLongestFailureBody = 1 << 14;
constexpr long kReceiveBuffer = 1 << 18;

bool isSuccess(long status) { return status >= 200 && status < 300; }

bool isAmong(auto value, std::initializer_list<decltype(value)> values) {
  return std::ranges::find(values, value) != values.end();
}

// The rest of such a body can repeat the request, with its credentials.
std::string s3CodeIn(std::string_view body) {
  constexpr std::string_view kTag = "<Code>";
  const std::size_t at = body.find(kTag);
  if (at == body.npos) return {};
  const std::string_view rest = body.substr(at + kTag.size(), 48);
  return std::string(rest.substr(
      0, rest.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789")));
}

std::pair<const char*, int> meaningOf(long status) {
  if (status == 401) return {"credentials are missing or wrong", EACCES};
  if (status == 403) return {"access denied", EACCES};
  if (status == 404 || status == 410) return {"not found", ENOENT};
  if (status == 429 || status == 503) return {"the server is busy", 0};
  if (status == 413) return {"it is too large for the server", EPERM};
  if (status >= 500 && status != 501) return {"the server failed", 0};
  return {"the server refused the request", EPERM};
}

}  // namespace

void Request::set(CURLoption option, auto value) {
  const CURLcode code = (curl().easy_setopt)(handle_.get(), option, value);
  if (code != CURLE_OK) throw ioError(fmt::format("libcurl: {}", curl().easy_strerror(code)));
}

template <typename T>
T Request::info(CURLINFO what) const {
  T value{};
  (curl().easy_getinfo)(handle_.get(), what, &value);
  return value;
}

Request::Request(CURLM* multi, const Address& address, const std::string& url, Exchange& exchange)
    : multi_(multi),
      address_(address),
      origin_(Url(url).origin()),
      exchange_(exchange),
      headers_(nullptr, curl().slist_free_all),
      handle_(curl().easy_init(), curl().easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  // One connection for each request in flight is faster in bulk than streams on one.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_PATH_AS_IS, address.region.empty() ? 0L : 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, kReceiveBuffer);
  set(CURLOPT_USERAGENT, fmt::format("poppack/{}", libraryVersion()).c_str());
  set(CURLOPT_ERRORBUFFER, details_.data());
  set(CURLOPT_WRITEFUNCTION, onBody);
  set(CURLOPT_WRITEDATA, this);
  if (!address.caFile.empty()) {
    set(CURLOPT_CAINFO, address.caFile.c_str());
    (curl().easy_setopt)(handle_.get(), CURLOPT_CAPATH, nullptr);
  }
  if (const std::string range = exchange.range(); !range.empty()) set(CURLOPT_RANGE, range.c_str());
  if (exchange.upload) {
    set(CURLOPT_CUSTOMREQUEST, "PUT");
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange.upload->size()));
    set(CURLOPT_POSTFIELDS,
        exchange.upload->empty() ? static_cast<const void*>("") : exchange.upload->data());
    addHeader("Content-Type: application/octet-stream");
  }
  if (origin_ == address.origin && !(address.user.empty() && address.password.empty())) {
    set(CURLOPT_USERNAME, address.user.c_str());
    set(CURLOPT_PASSWORD, address.password.c_str());
    if (!address.sigV4.empty()) set(CURLOPT_AWS_SIGV4, address.sigV4.c_str());
    for (const std::string& line : address.headers) addHeader(line);
  }
  set(CURLOPT_HTTPHEADER, headers_.get());
  if (curl().multi_add_handle(multi_, handle_.get()) != CURLM_OK) throw std::bad_alloc();
}

// NOLINTNEXTLINE(bugprone-exception-escape): libcurl was loaded by the constructor.
Request::~Request() { curl().multi_remove_handle(multi_, handle_.get()); }

std::string Request::server() const {
  return origin_ == address_.origin && address_.region.empty() ? "the server" : origin_;
}

void Request::addHeader(const std::string& line) {
  curl_slist* list = curl().slist_append(headers_.get(), line.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(list);
}

std::size_t Request::onBody(char* data, std::size_t /*unit*/, std::size_t count,
                            void* self) noexcept {
  Request& request = *static_cast<Request*>(self);
  try {
    request.hungUp_ = !request.takeBody({data, count});
  } catch (...) {
    request.thrown_ = std::current_exception();
  }
  return request.hungUp_ || request.thrown_ ? CURL_WRITEFUNC_ERROR : count;
}

bool Request::takeBody(Bytes bytes) {
  const std::size_t before = std::exchange(received_, received_ + bytes.size());
  if (received_ / kProgressStep != before / kProgressStep) lastProgress_ = Clock::now();
  if (isSuccess(reply().status)) return exchange_.take(bytes);
  failureBody_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return failureBody_.size() < kLongestFailureBody;
}

const Reply& Request::reply() {
  if (reply_) return *reply_;
  reply_ = {info<long>(CURLINFO_RESPONSE_CODE), header("ETag"), header("Last-Modified"),
            header("Content-Range")};
  if (const auto length = info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T); length >= 0) {
    reply_->length = length;
  }
  if (isSuccess(reply_->status)) exchange_.begin(*reply_);
  return *reply_;
}

std::string Request::header(const char* name) const {
  curl_header* found = nullptr;
  const CURLHcode code = curl().easy_header(handle_.get(), name, 0, CURLH_HEADER, -1, &found);
  return code == CURLHE_OK ? found->value : "";
}

RequestOutcome Request::conclude(CURLcode code) {
  if (thrown_) std::rethrow_exception(thrown_);
  if (code != CURLE_OK && !hungUp_) return transportFailure(code);
  const long status = reply().status;
  if (isSuccess(status)) return {};
  const char* target = info<const char*>(CURLINFO_REDIRECT_URL);
  if (target != nullptr && isAmong(status, {301, 302, 303, 307, 308})) return {.redirect = target};
  reply_->s3Code = s3CodeIn(failureBody_);
  return exchange_.accepts(*reply_) ? RequestOutcome() : statusFailure();
}

RequestOutcome Request::transportFailure(CURLcode code) const {
  const int errorNumber = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
  std::string cause = curl().easy_strerror(code);
  // Other details can quote a proxy's password.
  if (isAmong(code, {CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE})) {
    cause = "TLS: " + quote(details_.data());
  } else if (errorNumber != 0) {
    cause += ": " + std::generic_category().message(errorNumber);
  }
  return {ioError(server() + ": " + cause, errorNumber),
          isAmong(code, {CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_SEND_ERROR,
                         CURLE_RECV_ERROR, CURLE_GOT_NOTHING, CURLE_PARTIAL_FILE,
                         CURLE_OPERATION_TIMEDOUT, CURLE_COULDNT_RESOLVE_HOST})};
}

RequestOutcome Request::statusFailure() const {
  const long status = reply_->status;
  const auto [meaning, errorNumber] = meaningOf(status);
  std::string cause = fmt::format("{} (HTTP {}{}{})", meaning, status,
                                  reply_->s3Code.empty() ? "" : ", ", reply_->s3Code);
  const std::string region = header("x-amz-bucket-region");
  if (!address_.region.empty() && !region.empty() && region != address_.region) {
    cause += "; set AWS_REGION to the bucket's, " + quote(region);
  } else if (!address_.region.empty() && address_.user.empty() && errorNumber == EACCES) {
    cause += "; AWS_ACCESS_KEY_ID is not set";
  }
  const bool mayPass = (status >= 500 && status != 501) || status == 429 || status == 408 ||
                       reply_->s3Code == "RequestTimeout";
  return {ioError(cause, errorNumber), mayPass,
          std::chrono::seconds(
              std::clamp<curl_off_t>(info<curl_off_t>(CURLINFO_RETRY_AFTER), 0, 3600))};
}

}  // namespace poppack::remote::detail
