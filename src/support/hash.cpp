#include "poppack/hash.hpp"

#include <algorithm>
#include <charconv>
#include <ostream>

#include "support/fail.hpp"

namespace poppack {

Hash Hash::fromHex(std::string_view text) {
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  const std::string_view digits = text.substr(prefixed ? 2 : 0);
  if (digits.empty() || digits.size() > 32 ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
    detail::fail(ErrorCode::InvalidArgument, "{} is not a hash: expected 1 to 32 hex digits",
                 detail::quote(text));
  }
  const char* end = digits.data() + digits.size();
  const char* middle = end - std::min<std::size_t>(digits.size(), 16);
  Hash hash;
  std::from_chars(digits.data(), middle, hash.high, 16);
  std::from_chars(middle, end, hash.low, 16);
  return hash;
}

std::string Hash::toHex() const { return fmt::format("{:016x}{:016x}", high, low); }

std::ostream& operator<<(std::ostream& out, const Hash& hash) { return out << hash.toHex(); }

}  // namespace poppack
