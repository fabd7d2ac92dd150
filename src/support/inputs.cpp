#include "support/inputs.hpp"

#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::detail {
namespace {

std::string nameOfWhole(const Input& input) {
  if (const auto* path = std::get_if<std::filesystem::path>(&Access::from(input)))
    return toText(*path);
  const auto* source = std::get_if<std::shared_ptr<const Source>>(&Access::from(input));
  if (source == nullptr) return "<stream>";
  if (!*source) fail(ErrorCode::InvalidArgument, "the Source is null");
  return (*source)->name();
}

}  // namespace

std::string nameOf(const Input& input) {
  const auto& details = Access::details(input);
  const std::string whole = nameOfWhole(input);
  if (!details.name.empty()) return details.name;
  return details.size ? fmt::format("{} from byte {}", whole, details.offset) : whole;
}

const std::filesystem::path* pathOf(const Input& input) noexcept {
  if (Access::details(input).size) return nullptr;
  return std::get_if<std::filesystem::path>(&Access::from(input));
}

}  // namespace poppack::detail
