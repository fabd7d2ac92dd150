// Deltas: a forged one never decodes to other bytes than it states, and a made one always decodes.

#include "fuzz/harness.hpp"
#include "fuzz/mutation.hpp"
#include "fuzz/reseal.hpp"
#include "support/versions.hpp"

namespace poppack::fuzz {
namespace {

// The seeds are deltas of these.
const std::vector<Input>& earlierVersions() {
  static const Input first = Source::fromMemory(test::versionFile(0));
  static const std::vector<Input> files{
      first, Source::fromMemory(test::deltaOf(Source::fromMemory(test::versionFile(1)), {first}))};
  return files;
}

void readForged(const std::string& file) {
  const auto input = Source::fromMemory(Bytes(file));
  ReaderOptions options{
      .threads = 1, .limits = {.maxDecodedSize = 1 << 24}, .bases = earlierVersions()};
  const bool sound = accepts([&] { verify(input, options); });
  const bool loaded = accepts([&] {
    const Reader reader(input, options);
    for (const Section& section : reader.sections()) {
      const std::optional<Hash> base = section.baseDigest();
      const Buffer payload = section.load();
      for (const Section& old : Reader(earlierVersions().front()).sections()) {
        if (old.digest() != base) continue;
        Buffer held = old.load();
        const LoadRequest request{section, held};
        const bool updated = accepts([&] { reader.updateInPlace({&request, 1}); });
        require(updated || text(held) == old.loadText(), "a refused update changes nothing");
        require(!updated || !sound || text(held) == text(payload), "an update equals a load");
      }
    }
  });
  require(loaded || !sound, "what verifies can be loaded");
  // As a base, it may lead back to itself.
  options.bases = {input};
  accepts([&] { verify(input, options); });
}

void roundTrip(std::string_view before, std::string_view after) {
  const auto save = [](std::string_view bytes, std::vector<Input> bases) {
    const auto file = std::make_shared<StringSink>();
    Writer out(file, {.threads = 1, .bases = std::move(bases)});
    out.addOpaque({}, bytes);
    out.addTensor("w", {ElementType::F32, {bytes.size() / 4}}, bytes.substr(bytes.size() % 4));
    out.close();
    return Source::fromMemory(std::move(file->bytes));
  };
  const auto base = save(before, {});
  const Reader delta(save(after, {base}), {.threads = 1, .bases = {base}});
  require(delta.opaque("").loadText() == after && after.ends_with(delta.tensor("w").loadText()),
          "a delta decodes to what it was made from");
}

}  // namespace
}  // namespace poppack::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  return poppack::fuzz::mutateInPlace(data, size, most, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string file(data, data + size);
  const std::string sealed = poppack::fuzz::resealed(file);
  poppack::fuzz::readForged(sealed);
  poppack::fuzz::roundTrip(file,
                           std::string_view(sealed).substr(size == 0 ? 0 : data[size / 4] % 2));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
