#include <sstream>

#include "c_source/uncacheable.hpp"
#include "cuda/key.hpp"
#include "cuda/nvrtc.hpp"
#include "support/call_context.hpp"
#include "support/content.hpp"

namespace poppack::cuda {
namespace {

Reader compileUncached(const Code& code) {
  std::ostringstream file;
  Writer writer(file);
  detail::compileInto(writer, code);
  writer.close();
  return Reader(Source::fromMemory(std::move(file).str()), {.allowUnsigned = true});
}

}  // namespace

Compiled::Compiled(const Reader& entry, bool wasHit)
    : executable_(entry.executable()),
      log_(entry.opaque(detail::kLogSection).loadText()),
      wasHit_(wasHit) {}

Compiled compile(const cache::Cache& cache, const Code& code) {
  Code whole = code;
  if (whole.arch.empty()) {
    // The first of these is the GPU's own, with all its features.
    whole.arch = currentTargets().front().properties.at("arch");
  }
  detail::checkCode(whole);
  try {
    const cache::Key key = detail::keyOf(whole);
    const cache::Entry entry = cache.getOrCompile(key, [&](Writer& out) {
      detail::compileInto(out, whole);
      if (detail::keyOf(whole) == key) return;
      throw c_source::Uncacheable("a header changed during the compile");
    });
    return {entry.reader(), entry.wasHit()};
  } catch (const c_source::Uncacheable& reason) {
    cache.report(cache::Shortfall::Uncacheable, detail::givenFields(whole), reason.what());
    return {compileUncached(whole), false};
  }
}

SectionId saveModule(Writer& writer, Descriptor descriptor, const Compiled& compiled) {
  const Descriptor own = compiled.executable().descriptor();
  descriptor.format = own.format;
  for (const auto& [key, value] : own.target.properties) descriptor.target.properties[key] = value;
  for (const auto& [name, value] : own.attributes) descriptor.attributes[name] = value;
  return writer.addExecutable(descriptor, poppack::detail::contentOf(compiled.executable()));
}

}  // namespace poppack::cuda
