// Every reader of the container. On a file that verify() accepts, they must all agree.

#include "fuzz/harness.hpp"
#include "fuzz/mutation.hpp"
#include "fuzz/reseal.hpp"
#include "poppack/sign.hpp"

namespace poppack::fuzz {
namespace {

using Contents = std::vector<std::pair<Attribute, std::string>>;
const ReaderOptions kReading{.threads = 1, .limits = {.maxDecodedSize = 1 << 24}};

Contents byIndex(const Input& input, const ReaderOptions& options = kReading) {
  Contents contents;
  for (const Section& section : Reader(input, options).sections()) {
    contents.emplace_back(section.canonical(), text(section.load()));
    require(!section.isContiguous() || text(section.view()) == contents.back().second,
            "a view equals a load");
  }
  return contents;
}

void requireForwardToGive(const Contents& contents, const Input& input) {
  StreamReader reader(input, kReading);
  for (const auto& [descriptor, payload] : contents) {
    const auto section = reader.next();
    require(section && section->info.canonical() == descriptor, "the descriptors are equal");
    require(section->original || text(reader.load()) == payload, "the payloads are equal");
  }
  require(!reader.next(), "the readers end together");
}

void lookEverythingUp(const Input& input) {
  const Reader reader(input, kReading);
  const Target device{{{"arch", "sm_90"}}, {"fp8"}};
  accepts([&] { reader.attributes(); });
  accepts([&] { reader.readExecutableHash(); });
  accepts([&] { Model(reader, {.device = device}).feed("feed"); });
  for (const Section& section : reader.sections()) {
    const Descriptor own = section.descriptor();
    accepts([&] {
      require(reader.find(section.kind(), own.name, {own.program, own.target}).has_value(),
              "what is listed is found");
    });
  }
}

void requireNoForgery(const Input& input) {
  static const ReaderOptions trusting{.threads = kReading.threads,
                                      .limits = kReading.limits,
                                      .trustedKeys = sign::TrustedKeys{kSignersKey}};
  static const Contents genuine = byIndex(kSignedFile, trusting);
  accepts([&] {
    const Reader reader(input, trusting);
    const std::vector<Section> sections = reader.sections();
    require(sections.size() == genuine.size(), "no section is added or dropped");
    for (std::size_t i = 0; i < sections.size(); ++i) {
      require(sections[i].canonical() == genuine[i].first, "a descriptor is the signed one");
      accepts([&] {
        require(text(sections[i].load()) == genuine[i].second, "a payload is the signed one");
      });
    }
  });
}

void examine(const std::string& file) {
  const auto input = Source::fromMemory(Bytes(file));
  requireNoForgery(input);
  const bool sound = accepts([&] { verify(input, kReading); });
  ReaderOptions byIndexToo = kReading;
  byIndexToo.trustedKeys = [](const Reader&) { return [](std::size_t, std::uint64_t, Bytes) {}; };
  require(!accepts([&] { verify(input, byIndexToo); }) || sound,
          "checking chunks by the index lets nothing more pass");
  const bool probed = static_cast<bool>(probe(input));
  Contents contents;
  const bool loaded = accepts([&] { contents = byIndex(input); });
  accepts([&] { lookEverythingUp(input); });

  const auto saved = std::make_shared<StringSink>();
  const auto savedInput = [&] { return Source::fromMemory(Bytes(saved->bytes)); };
  Recovery recovery;
  const bool recovered =
      accepts([&] { recovery = recover(input, saved, {.threads = 1}, kReading); });
  if (recovered) verify(savedInput(), kReading);
  if (!sound) return;

  require(probed && loaded, "what verifies can be probed and loaded");
  requireForwardToGive(contents, input);
  if (contents.empty()) return;
  require(recovered && recovery.dropped.empty(), "recovering a sound file loses nothing");
  require(byIndex(savedInput()) == contents, "recovering a sound file changes nothing");
}

}  // namespace
}  // namespace poppack::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  return poppack::fuzz::mutateInPlace(data, size, most, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  poppack::fuzz::examine(poppack::fuzz::resealed({data, data + size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
