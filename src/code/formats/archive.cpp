// Static archives, with the long names of GNU's ar and of BSD's.

#include "code/formats/formats.hpp"
#include "support/bytes.hpp"
#include "support/fail.hpp"

namespace poppack::code::detail {
namespace {

constexpr std::uint64_t kMemberHeaderSize = 60;

std::uint64_t archiveNumber(std::string_view field) {
  const auto number = poppack::detail::parseNumber<std::uint64_t>(poppack::detail::trimmed(field));
  require(number.has_value(), "the header of a member has a field that is not a number");
  return *number;
}

// BSD's ar puts a long name before the content, so this may shorten `content`.
std::string takeMemberName(std::string_view name, std::string_view longNames, Region& content,
                           Budget& budget) {
  if (name.starts_with("#1/")) {
    const std::string padded = content.text(0, archiveNumber(name.substr(3)), "a member's name");
    content = content.slice(padded.size(), content.size() - padded.size());
    return budget.keep(std::string_view(padded).substr(0, padded.find('\0')), kDescriptionCost);
  }
  if (name.starts_with('/')) {
    const std::uint64_t at = archiveNumber(name.substr(1));
    require(at < longNames.size(), "a member's name lies outside the table of names");
    name = longNames.substr(at);
    name = name.substr(0, name.find_first_of(std::string_view("\n\0", 2)));
  }
  if (name.ends_with('/')) name.remove_suffix(1);
  return budget.keep(name, kDescriptionCost);
}

}  // namespace

std::optional<Description> describeArchive(const Region& code, Job& job) {
  const std::string magic = code.start(8);
  if (magic == "!<thin>\n") {
    poppack::detail::fail(ErrorCode::Unsupported,
                          "it is a thin archive, which only names its members; give those instead");
  }
  if (magic != "!<arch>\n") return std::nullopt;
  Description archive{.format = "archive", .size = code.size(), .storedSize = code.size()};
  std::string longNames;
  for (std::uint64_t at = magic.size(); at < code.size();) {
    const std::string bytes = code.text(at, kMemberHeaderSize, "the header of a member");
    const std::string_view header = bytes;
    require(header.ends_with("`\n"), "the header of a member has the wrong ending");
    Region content =
        code.slice(at + header.size(), archiveNumber(header.substr(48, 10)), "a member");
    at = poppack::detail::alignUp(at + header.size() + content.size(), 2);

    const std::string_view field = poppack::detail::trimmed(header.substr(0, 16));
    if (field == "//") longNames = content.start(content.size());
    if (field == "//" || field == "/" || field == "/SYM64/" || field.starts_with("/<")) continue;
    std::string name = takeMemberName(field, longNames, content, job.budget);
    if (name.starts_with("__.SYMDEF")) continue;
    Description member =
        poppack::detail::withContext([&] { return "member " + poppack::detail::quote(name); },
                                     [&] { return describeCode(content, job); })
            .value_or(Description{"unknown"});
    member.name = std::move(name);
    member.size = member.storedSize = content.size();
    archive.images.push_back(std::move(member));
  }
  return archive;
}

}  // namespace poppack::code::detail
