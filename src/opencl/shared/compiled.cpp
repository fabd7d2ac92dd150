#include "opencl/shared/compiled.hpp"

#include "support/content.hpp"
#include "support/hashing.hpp"

namespace poppack::opencl::detail {
namespace {

constexpr const char* kNotesSection = "opencl.notes";

}  // namespace

std::string hashOfOptions(std::string_view options) {
  return poppack::detail::hash128(options).toHex().substr(0, 4);
}

Compiled Compiled::from(const cache::Entry& entry) {
  auto notes = Attribute::fromCanonicalBytes(
                   poppack::detail::contentOf(entry.reader().opaque(kNotesSection)))
                   .as<Attributes>();
  Compiled compiled{entry.binary(), Answers(notes["answers"].as<Attributes>()),
                    notes.contains("options") ? hashOfOptions(notes["options"].as<std::string>())
                                              : notes["options_hash"].as<std::string>()};
  for (const Attribute& launch : notes["launches"].as<Attribute::List>()) {
    compiled.launches.insert(launch.as<std::string>());
  }
  return compiled;
}

void Compiled::writeTo(Writer& entry) const {
  const Attribute notes =
      Attributes{{"answers", answers.stored()},
                 {"options_hash", optionsHash},
                 {"launches", Attribute::List(launches.begin(), launches.end())}};
  entry.addOpaque({.name = kNotesSection}, notes.canonicalBytes());
  entry.addExecutable({.name = "main", .format = "opencl-binary"}, binary);
}

}  // namespace poppack::opencl::detail
