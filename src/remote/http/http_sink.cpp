#include "remote/http/http_sink.hpp"

#include "remote/http/object_sink.hpp"
#include "remote/http/upload_body.hpp"

namespace poppack::remote::detail {
namespace {

class HttpSink final : public ObjectSink {
 public:
  using ObjectSink::ObjectSink;

  void write(Bytes bytes) override { body_.append(bytes); }

  void commit() override {
    Exchange put;
    put.method = "PUT";
    put.url = client().address().url;
    put.isForPresignedUrl = put.url.find('?') != std::string::npos;
    put.upload = body_.finish();
    publish(put);
  }

 private:
  UploadBody body_{Buffer(), /*isHashed=*/false};
};

}  // namespace

std::shared_ptr<Sink> makeHttpSink(std::string name, Address address, WaitOptions waiting) {
  return std::make_shared<HttpSink>(std::move(name), std::move(address), waiting);
}

}  // namespace poppack::remote::detail
