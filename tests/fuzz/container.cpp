// Every reader of the container. On a file that verify() accepts, they must all agree.

#include <algorithm>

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

// A rewrite may move signatures.
std::pair<Contents, Contents> withSignaturesApart(const Contents& contents) {
  std::pair<Contents, Contents> parts;
  for (const auto& one : contents) {
    const auto kind = one.first.as<Attributes>().at("kind").as<std::uint64_t>();
    (static_cast<Kind>(kind) == Kind::Signature ? parts.second : parts.first).push_back(one);
  }
  return parts;
}

bool isIncomplete(const Reader& reader) {
  return std::ranges::any_of(reader.segments(), &SegmentInfo::isIncomplete);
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
  accepts([&] { Model(reader, {.targets = {device}}).feed("feed"); });
  for (const Section& section : reader.sections()) {
    const Descriptor own = section.descriptor();
    accepts([&] {
      require(reader.find(section.kind(), own.name, {own.program, {own.target}}).has_value(),
              "what is listed is found");
    });
  }
}

const ReaderOptions& trusting() {
  static const ReaderOptions options = [] {
    sign::TrustedKeys keys;
    for (const char* path : kSignersKeys) keys.addFile(path);
    return ReaderOptions{
        .threads = kReading.threads, .limits = kReading.limits, .trustedKeys = keys};
  }();
  return options;
}

const std::vector<Contents>& genuineContents() {
  static const std::vector<Contents> all = [] {
    std::vector<Contents> contents;
    contents.reserve(kSignedFiles.size());
    for (const char* path : kSignedFiles) contents.push_back(byIndex(path, trusting()));
    return contents;
  }();
  return all;
}

// What was signed, if the file opens with the keys. A payload that loads must be the signed one.
const Contents* openedWithKeys(const Input& input) {
  std::vector<Section> sections;
  if (!accepts([&] { sections = Reader(input, trusting()).sections(); })) return nullptr;
  const auto isSigned = [](const Contents::value_type& one, const Section& section) {
    bool isEqual = section.canonical() == one.first && section.size() == one.second.size();
    accepts([&] { isEqual = isEqual && text(section.load()) == one.second; });
    return isEqual;
  };
  const auto genuine = std::ranges::find_if(genuineContents(), [&](const Contents& one) {
    return std::equal(one.begin(), one.end(), sections.begin(), sections.end(), isSigned);
  });
  require(genuine != genuineContents().end(), "the sections are the signed ones");
  return &*genuine;
}

void requireForwardToGiveOnly(const Contents& genuine, const Input& input) {
  accepts([&] {
    StreamReader reader(input, trusting());
    std::size_t count = 0;
    for (; const auto section = reader.next(); ++count) {
      require(count < genuine.size() && section->info.canonical() == genuine[count].first,
              "a streamed descriptor is the signed one");
      require(section->original || text(reader.load()) == genuine[count].second,
              "a streamed payload is the signed one");
    }
    require(count == genuine.size(), "a stream gives all that was signed");
  });
}

void requireRecoveryToGiveOnlyWhatWasSigned(const Input& input) {
  const auto saved = std::make_shared<StringSink>();
  if (!accepts([&] { recover(input, saved, {.threads = 1}, trusting()); })) return;
  const Reader reader(Source::fromMemory(Bytes(saved->bytes)), kReading);
  Contents kept;
  for (const Section& section : reader.sections()) {
    if (reader.segments().at(section.segment()).holdsSignatures) continue;
    kept.emplace_back(section.canonical(), text(section.load()));
  }
  const auto explainsIt = [&](const Contents& genuine) {
    const auto isGenuine = [&](const auto& one) { return std::ranges::count(genuine, one) > 0; };
    return isIncomplete(reader) ? std::ranges::all_of(kept, isGenuine) : kept == genuine;
  };
  require(std::ranges::any_of(genuineContents(), explainsIt),
          "what is recovered was signed, and a loss is marked");
}

void requireNoForgery(const Input& input) {
  const Contents* genuine = openedWithKeys(input);
  const Expectations withKeys{.limits = kReading.limits, .trustedKeys = trusting().trustedKeys};
  const bool passes = probe(input, withKeys) || accepts([&] { verify(input, trusting()); });
  require(!passes || genuine != nullptr, "probing and verifying pass only what is signed");
  requireForwardToGiveOnly(genuine != nullptr ? *genuine : Contents(), input);
  requireRecoveryToGiveOnlyWhatWasSigned(input);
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

  require(loaded, "what verifies can be loaded");
  const Reader reader(input, kReading);
  const bool isDelta = std::ranges::any_of(reader.segments(), &SegmentInfo::isDelta);
  require(probed == !(isDelta || isIncomplete(reader)), "the probe passes just what is whole");
  requireForwardToGive(contents, input);
  if (contents.empty()) return;
  require(recovered && recovery.dropped.empty(), "recovering a sound file loses nothing");
  require(withSignaturesApart(byIndex(savedInput())) == withSignaturesApart(contents),
          "recovering a sound file changes nothing");
  require(isIncomplete(Reader(savedInput(), kReading)) == isIncomplete(reader),
          "recovering a sound file keeps its mark");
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
