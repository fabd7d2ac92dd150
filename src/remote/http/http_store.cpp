#include "remote/http/http_store.hpp"

#include <fmt/core.h>

#include "remote/http/http_client.hpp"
#include "remote/url/url.hpp"

namespace poppack::remote::detail {
namespace {

// Enough to ride out a hiccup, within the timeout.
constexpr unsigned kStoreRetries = 2;

struct EntryFetch final : Exchange {
  void begin(const Reply& /*reply*/) override { file = std::make_shared<std::vector<std::byte>>(); }

  bool take(Bytes bytes) override {
    file->insert(file->end(), bytes.begin(), bytes.end());
    return true;
  }

  bool accepts(const Reply& reply) override {
    file.reset();
    return reply.status == 404 && reply.s3Code != "NoSuchBucket";
  }

  std::shared_ptr<std::vector<std::byte>> file;
};

class HttpStore final : public cache::Store {
 public:
  HttpStore(Address address, StoreSettings settings)
      : settings_(std::move(settings)),
        client_(std::move(address),
                {.timeout = settings_.timeout, .timeoutIsTotal = true, .retries = kStoreRetries}) {}

  std::string name() const override { return settings_.name; }

  std::optional<View> get(const Hash& id) override {
    EntryFetch fetch;
    fetch.url = urlOf(id);
    client_.complete(fetch);
    if (!fetch.file) return std::nullopt;
    return View(*fetch.file, fetch.file);
  }

  void put(const Hash& id, Bytes file) override {
    if (settings_.readOnly) return;
    Exchange upload;
    upload.url = urlOf(id);
    upload.upload = file;
    client_.complete(upload);
  }

 private:
  std::string urlOf(const Hash& id) const {
    return Url(client_.address().url).below(fmt::format("poppack-v1/{0:.2}/{0}.pop", id.toHex()));
  }

  StoreSettings settings_;
  HttpClient client_;
};

}  // namespace

std::shared_ptr<cache::Store> makeHttpStore(Address address, StoreSettings settings) {
  return std::make_shared<HttpStore>(std::move(address), std::move(settings));
}

}  // namespace poppack::remote::detail
