#include "opencl/shared/compiled.hpp"

#include "base/call_context.hpp"

namespace poppack::opencl::detail {
namespace {

constexpr const char* kNotesSection = "opencl.notes";

}  // namespace

Compiled Compiled::from(const cache::Entry& entry) {
  const poppack::detail::InternalCalls internal;
  auto notes =
      Attribute::fromCanonicalBytes(entry.reader().opaque(kNotesSection).load()).as<Attributes>();
  Compiled compiled{entry.binary(), Answers(notes["answers"].as<Attributes>()),
                    notes["options"].as<std::string>()};
  for (const Attribute& launch : notes["launches"].as<Attribute::List>()) {
    compiled.launches.insert(launch.as<std::string>());
  }
  compiled.kernelsCreated = notes["kernels_created"] == Attribute(true);
  return compiled;
}

void Compiled::writeTo(Writer& entry) const {
  const Attribute notes =
      Attributes{{"answers", answers.stored()},
                 {"options", options},
                 {"kernels_created", kernelsCreated},
                 {"launches", Attribute::List(launches.begin(), launches.end())}};
  entry.addOpaque({.name = kNotesSection}, notes.canonicalBytes());
  entry.addExecutable({.name = "main", .format = "opencl-binary"}, binary);
}

}  // namespace poppack::opencl::detail
