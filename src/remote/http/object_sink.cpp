#include "remote/http/object_sink.hpp"

namespace poppack::remote::detail {
namespace {

struct Look final : Exchange {
  void begin(const Reply& reply) override {
    etag = reply.etag;
    version = ObjectVersion{reply.length.value_or(0), tagOf(reply)};
  }
  bool accepts(const Reply& reply) override { return reply.status == 404; }

  std::string etag;
  std::optional<ObjectVersion> version;
};

}  // namespace

void ObjectSink::publish(Exchange& last) const {
  if (pinned_) {
    const std::optional<ObjectVersion> read = pinned_->versionRead();
    last.condition = read ? "If-Match: " + etagIfStill(*read) : "If-None-Match: *";
  }
  client_.complete(last);
}

// This look is all the protection there is on a server that ignores conditions, as nginx does.
std::string ObjectSink::etagIfStill(const ObjectVersion& version) const {
  Look now;
  now.method = "HEAD";
  now.url = client_.address().url;
  client_.complete(now);
  // Reading an empty object gives no tag.
  if (!now.version ||
      (version.size == 0 ? now.version->size != 0 : now.version->tag != version.tag)) {
    throw changedSinceRead();
  }
  if (now.etag.empty() || now.etag.starts_with("W/")) {
    throw Error(ErrorCode::Unsupported,
                "the server gives it no strong ETag, so replacing it could undo another save; save "
                "it under a new name");
  }
  return now.etag;
}

}  // namespace poppack::remote::detail
