// Further executables of a program, as spec/registry.md describes them.

#include "format/descriptor_codec.hpp"
#include "support/fail.hpp"

namespace poppack {
namespace {

constexpr const char* kPartOf = "poppack.part_of";

}  // namespace

Descriptor asPartOf(std::string_view program, Descriptor executable) {
  if (program.empty() || executable.name.empty()) {
    detail::fail(ErrorCode::InvalidArgument, "a part needs a name, and the name of its program");
  }
  if (executable.name.find('/') != std::string::npos) {
    detail::fail(ErrorCode::InvalidArgument, "the name of a part cannot have a slash: {}",
                 detail::quote(executable.name));
  }
  executable.name = std::string(program) + '/' + executable.name;
  executable.program.clear();
  executable.attributes[kPartOf] = program;
  return executable;
}

std::optional<std::string> SectionInfo::partOf() const {
  if (kind() != Kind::Executable || name().find('/') == std::string_view::npos) return std::nullopt;
  const Attributes attributes = descriptor().attributes;
  const auto found = attributes.find(kPartOf);
  if (found == attributes.end()) return std::nullopt;
  const auto* whole = std::get_if<std::string>(&found->second.value());
  if (whole == nullptr || !name().starts_with(*whole + '/')) return std::nullopt;
  return *whole;
}

}  // namespace poppack
