#include "remote/http_source.hpp"

#include <algorithm>
#include <mutex>

#include "poppack/log.hpp"
#include "remote/download.hpp"
#include "remote/failure.hpp"
#include "remote/ranges.hpp"

namespace poppack::remote::detail {
namespace {

// With these two kept, a probe is two requests, and so is opening a file of some 300 tensors.
constexpr std::uint64_t kHeadSize = 4 << 10;
constexpr std::uint64_t kKeptTailSize = 64 << 10;

// The first request: the object's version and its head, or all of it if the server has no ranges.
struct FirstFetch final : Exchange {
  std::string range() const override { return wantsAll ? "" : fmt::format("0-{}", kHeadSize - 1); }

  void begin(const Reply& reply) override {
    version = {0, tagOf(reply)};
    head.clear();
    whole.reset();
    if (reply.status != 206) {
      whole = std::make_unique<Download>();
      return;
    }
    const ContentRange sent = contentRangeOf(reply);
    if (sent.first != 0 || wantsAll)
      throw ioError("the server sent another range than was asked for");
    version.size = sent.total.value_or(0);
    wantsAll = !sent.total;
  }

  bool take(Bytes bytes) override {
    if (whole) {
      whole->append(bytes);
      version.size = whole->size();
      return true;
    }
    head.insert(head.end(), bytes.begin(), bytes.end());
    return head.size() <= kHeadSize;
  }

  bool isComplete() const override { return whole || !wantsAll; }

  // An empty object has no such range.
  bool accepts(const Reply& reply) override {
    version = {};
    return reply.status == 416 && !wantsAll;
  }

  bool wantsAll = false;  // Set if the server did not know the size.
  ObjectVersion version;
  std::vector<std::byte> head;
  std::unique_ptr<Download> whole;
};

class HttpSource final : public Source {
 public:
  HttpSource(std::string name, Address address, Patience patience)
      : name_(std::move(name)), client_(std::move(address), std::move(patience)) {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return first().version.size; }
  bool isRemote() const override { return true; }

  void read(std::span<const ReadRequest> requests) const override {
    const FirstFetch& known = first();
    const std::uint64_t size = known.version.size;
    const std::uint64_t tailStart = size - std::min(size, kKeptTailSize);
    std::vector<ReadRequest> missing;
    for (const ReadRequest& request : requests) {
      const auto& [offset, out] = request;
      if (offset > size || out.size() > size - offset) refuse("a read goes past the end");
      if (out.empty()) continue;
      if (known.whole) {
        known.whole->read(request);
      } else if (offset + out.size() <= known.head.size()) {
        std::copy_n(&known.head[offset], out.size(), out.data());
      } else if (offset >= tailStart) {
        std::copy_n(&tail(known.version, tailStart)[offset - tailStart], out.size(), out.data());
      } else {
        missing.push_back(request);
      }
    }
    std::ranges::sort(missing, {}, &ReadRequest::offset);
    fetch(known.version, missing);
  }

 private:
  const FirstFetch& first() const {
    const std::lock_guard lock(keptMutex_);
    if (first_) return *first_;
    auto made = std::make_unique<FirstFetch>();
    made->url = client_.address().url;
    client_.complete(*made);
    if (made->whole && made->version.size > kKeptTailSize) {
      logWarning(name_ + ": the server ignores ranges, so all of it was copied to $TMPDIR");
    }
    remember(*made);
    return *(first_ = std::move(made));
  }

  Bytes tail(const ObjectVersion& version, std::uint64_t start) const {
    const std::lock_guard lock(keptMutex_);
    if (tail_.empty()) {
      Buffer bytes(version.size - start);
      const ReadRequest request{start, bytes};
      fetch(version, {&request, 1});
      tail_ = std::move(bytes);
    }
    return tail_;
  }

  void fetch(const ObjectVersion& version, std::span<const ReadRequest> requests) const {
    if (requests.empty()) return;
    std::deque<RangeFetch> fetches = planFetches(version, requests);
    std::vector<Exchange*> exchanges;
    for (RangeFetch& one : fetches) {
      one.url = client_.address().url;
      one.shortcut = shortcut();
      exchanges.push_back(&one);
    }
    client_.complete(exchanges);
    remember(fetches.back());
  }

  std::string shortcut() const {
    const std::lock_guard lock(shortcutMutex_);
    return shortcut_;
  }

  void remember(const Exchange& completed) const {
    const std::lock_guard lock(shortcutMutex_);
    shortcut_ = completed.shortcut;
  }

  std::string name_;
  HttpClient client_;
  mutable std::mutex keptMutex_;  // For the next two, which do not change once they are set.
  mutable std::unique_ptr<const FirstFetch> first_;
  mutable Buffer tail_;
  mutable std::mutex shortcutMutex_;
  mutable std::string shortcut_;
};

}  // namespace

std::shared_ptr<Source> makeHttpSource(std::string name, Address address, Patience patience) {
  return std::make_shared<HttpSource>(std::move(name), std::move(address), std::move(patience));
}

}  // namespace poppack::remote::detail
