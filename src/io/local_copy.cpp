#include "io/local_copy.hpp"

#include "io/byte_stream.hpp"
#include "io/input.hpp"
#include "os/files/temporary.hpp"
#include "support/call_context.hpp"

namespace poppack::detail {
namespace {

class LocalCopy final : public Source {
 public:
  LocalCopy(const Input& input, void (*checkStart)(Bytes)) : name_(nameOf(input)) {
    ByteStream in(input);
    Buffer piece(kMiB);
    for (std::size_t got = piece.size(); got == piece.size();) {
      throwIfStopped();
      got = in.read(piece);
      if (checkStart != nullptr && file_.size() == 0) checkStart({piece.data(), got});
      file_.append({piece.data(), got});
    }
  }

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return file_.size(); }
  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) file_.readAt(offset, out);
  }

 private:
  std::string name_;
  os::TemporaryFile file_;
};

}  // namespace

std::shared_ptr<const Source> localCopyOf(const Input& input, void (*checkStart)(Bytes)) {
  return std::make_shared<LocalCopy>(input, checkStart);
}

}  // namespace poppack::detail
