#include "code/common/region.hpp"

#include <array>

#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {

using namespace poppack::detail;

void Budget::spend(std::uint64_t size) {
  if (size > 512 * kMiB || (spent_ += size) > 2048 * kMiB) {
    fail(ErrorCode::LimitExceeded,
         "describing the code would take over 512 MiB at once, or over 2 GiB in all");
  }
}

// Even a short read checks a whole chunk if the last was in another, so very many are refused too.
void Budget::spendOnRead(std::uint64_t offset, std::uint64_t size) {
  const bool isNear = std::exchange(lastChunk_, offset / kMiB) == offset / kMiB;
  spend(std::max<std::uint64_t>(size, isNear ? 16 * kKiB : 256 * kKiB));
}

std::string Budget::keep(std::string_view text) {
  // What is kept adds up, so it counts for more than what is only read.
  spend(4 * (sizeof(std::string) + text.size()));
  return std::string(text);
}

Region Region::part(std::uint64_t offset, std::uint64_t size, std::string_view what) const {
  require(fitsWithin(offset, size, size_), "the code is cut short: {} runs past its end", what);
  Region part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

std::string Region::read(std::uint64_t offset, std::uint64_t size, std::string_view what) const {
  const Region wanted = part(offset, size, what);
  budget_->spendOnRead(wanted.offset_, size);
  std::string bytes(size, '\0');
  if (size != 0) source_->read(std::array{ReadRequest{wanted.offset_, bytes}});
  return bytes;
}

std::string Region::start(std::uint64_t size) const { return read(0, std::min(size, size_), {}); }

std::uint64_t Fields::number(std::uint64_t offset, std::size_t width) const {
  const std::string_view field = part(offset, width).bytes;
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value = value << 8 | static_cast<unsigned char>(field[isBigEndian ? i : width - 1 - i]);
  }
  return value;
}

Fields Fields::part(std::uint64_t offset, std::uint64_t size) const {
  require(fitsWithin(offset, size, bytes.size()), "a field of the code lies outside its table");
  return {bytes.substr(offset, size), isBigEndian};
}

std::string_view Fields::text(std::uint64_t offset) const {
  const std::size_t end = bytes.find('\0', offset);
  require(end != std::string_view::npos, "a name in the code has no end");
  return bytes.substr(offset, end - offset);
}

}  // namespace poppack::code::detail
