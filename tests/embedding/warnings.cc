// Clang's -verify requires each of these warnings, and no other. .ci/packaging runs it.

#include <poppack/cache.hpp>
#include <poppack/poppack.hpp>

using namespace poppack;

void misuse(const Reader& reader, std::span<const float> values, const Buffer& buffer) {
  const Bytes ofVector = std::vector<char>(9);      // expected-warning {{will be destroyed}}
  const Bytes ofLoad = reader.executable().load();  // expected-warning {{will be destroyed}}
  auto* data = reader.executable().load().data();   // expected-warning {{will be destroyed}}
  const auto& tensors = Model(reader).tensors();    // expected-warning {{will be destroyed}}
  reader.sections();                                // expected-warning {{nodiscard}}
  probe("a.pop");                                   // expected-warning {{nodiscard}}
  CallScope{CallOptions{}};                         // expected-warning {{nodiscard}}

  const Bytes ofSpan = values.first(1);
  const Bytes ofBytes = Bytes(buffer);
  const Payload owning = std::vector<char>(9);
  const cache::Content content = std::string("code");
}
