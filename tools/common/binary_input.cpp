#include "common/binary_input.hpp"

#include <algorithm>

#include "os/files/spool.hpp"
#include "poppack/code.hpp"
#include "poppack/remote.hpp"
#include "support/bytes.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"
#include "support/region.hpp"

namespace poppack::tools {

std::string startOf(const Source& source) {
  // PTX may start with this much of comments.
  std::string start(std::min<std::uint64_t>(source.size(), 64 * detail::kKiB), '\0');
  if (!start.empty()) detail::readAt(source, 0, start);
  return start;
}

BinaryInput::Type typeOf(std::string_view start) {
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return BinaryInput::Type::Zip;
  // An error comes only after a format has been recognised.
  const bool isCode = detail::tolerating(
      [&] { return code::measure(*Source::fromMemory(Bytes(start)), {.threads = 1}).has_value(); },
      [](const Error&) { return true; });
  return isCode ? BinaryInput::Type::Code : BinaryInput::Type::Poppack;
}

BinaryInput openBinary(const std::string& name, const SharedFlags& flags) {
  const Input input = seekableInput(name, [](Bytes start) {
    return typeOf(startOf(*Source::fromMemory(start))) != BinaryInput::Type::Poppack;
  });
  const std::shared_ptr<const Source> source = input.open();
  return detail::withContext(source->name(), [&]() -> BinaryInput {
    const std::string start = startOf(*source);
    const BinaryInput::Type type = typeOf(start);
    if (type == BinaryInput::Type::Poppack) {
      return {type, remote::isUrl(name) ? Input(source) : input, source};
    }
    if (!flags.keyFiles.empty()) {
      throw Error(ErrorCode::Untrusted, "it is not a Poppack file, and so is not signed");
    }
    return {type, input, source->isRemote() ? localCopyOf(*source, start) : source};
  });
}

std::shared_ptr<const Source> localCopyOf(const Source& source, const std::string& start) {
  const auto copy = std::make_shared<os::Spool>(source.name());
  copy->append(start);
  Buffer buffer(std::min<std::uint64_t>(16 * detail::kMiB, source.size() - start.size()));
  while (copy->size() < source.size()) {
    const MutableBytes piece(buffer.data(),
                             std::min<std::uint64_t>(buffer.size(), source.size() - copy->size()));
    detail::readAt(source, copy->size(), piece);
    copy->append(piece);
  }
  return copy;
}

}  // namespace poppack::tools
