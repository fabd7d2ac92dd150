#include "io/range_source.hpp"

#include <vector>

#include "support/access.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::detail {

class RangeSource final : public Source {
 public:
  RangeSource(std::shared_ptr<const Source> whole, std::uint64_t offset, std::uint64_t size,
              std::string name)
      : whole_(std::move(whole)), offset_(offset), size_(size), name_(std::move(name)) {}

  const Source& whole() const noexcept { return *whole_; }

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return size_; }
  bool isRemote() const override { return whole_->isRemote(); }

  void read(std::span<const ReadRequest> requests) const override {
    std::vector<ReadRequest> shifted(requests.begin(), requests.end());
    for (ReadRequest& request : shifted) request.offset += offset_;
    whole_->read(shifted);
  }
  std::optional<View> map(std::uint64_t offset, std::uint64_t size) const override {
    return whole_->map(offset_ + offset, size);
  }
  std::optional<Buffer> mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const override {
    return whole_->mapCopyOnWrite(offset_ + offset, size);
  }

 private:
  const RangeSource* asRangeSource() const noexcept override { return this; }

  std::shared_ptr<const Source> whole_;
  std::uint64_t offset_;
  std::uint64_t size_;
  std::string name_;
};

std::shared_ptr<const Source> rangeOf(std::shared_ptr<const Source> whole, std::uint64_t offset,
                                      std::uint64_t size, std::string name) {
  if (!fitsWithin(offset, size, whole->size())) {
    fail(ErrorCode::Truncated, "truncated: the file ends at byte {}, before the range does",
         whole->size());
  }
  return std::make_shared<RangeSource>(std::move(whole), offset, size, std::move(name));
}

const Source& wholeOf(const Source& source) {
  const Source* whole = &source;
  while (const RangeSource* range = Access::asRange(*whole)) whole = &range->whole();
  return *whole;
}

}  // namespace poppack::detail
