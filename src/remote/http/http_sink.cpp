#include "remote/http/http_sink.hpp"

#include "remote/http/http_source.hpp"
#include "remote/http/upload_body.hpp"

namespace poppack::remote::detail {
namespace {

class HttpSink final : public Sink {
 public:
  HttpSink(std::string name, Address address, WaitOptions waiting)
      : name_(std::move(name)),
        waiting_(waiting),
        client_(std::move(address), std::move(waiting)) {}

  std::string name() const override { return name_; }
  std::shared_ptr<const Source> replaced() const override {
    return makeHttpSource(name_, client_.address(), waiting_);
  }
  void write(Bytes bytes) override { body_.append(bytes); }

  void commit() override {
    Exchange put;
    put.method = "PUT";
    put.url = client_.address().url;
    put.isForPresignedUrl = put.url.find('?') != std::string::npos;
    put.upload = body_.finish();
    client_.complete(put);
  }

 private:
  std::string name_;
  WaitOptions waiting_;
  HttpClient client_;
  UploadBody body_{Buffer(), /*isHashed=*/false};
};

}  // namespace

std::shared_ptr<Sink> makeHttpSink(std::string name, Address address, WaitOptions waiting) {
  return std::make_shared<HttpSink>(std::move(name), std::move(address), std::move(waiting));
}

}  // namespace poppack::remote::detail
