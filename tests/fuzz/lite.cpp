// The small reader. It accepts what the library verifies, agrees with it wherever both accept, and
// with keys gives only what was signed.

#include <algorithm>

#include "fuzz/harness.hpp"
#include "fuzz/mutation.hpp"
#include "fuzz/reseal.hpp"
#include "lite/host.hpp"
#include "poppack/sign.hpp"

namespace poppack::fuzz {
namespace {

using test::LiteFile;
using test::Way;

constexpr std::size_t kLargestPayload = 1 << 22;
const ReaderOptions kReading{.threads = 1, .limits = {.maxDecodedSize = kLargestPayload}};

bool isLeftOut(poppack_lite_status status) {
  return status == POPPACK_LITE_UNSUPPORTED_DELTA ||
         status == POPPACK_LITE_UNSUPPORTED_CROSS_COMPRESSION ||
         status == POPPACK_LITE_NEEDS_SCRATCH;
}

void requireSameProbe(const LiteFile& file, const Input& input) {
  poppack_lite_hash hash;
  const poppack_lite_status status = poppack_lite_probe(&file.input, &hash);
  const std::optional<Hash> theirs = Reader::checkFileForValidExecutable(input);
  require(status == POPPACK_LITE_OK ? theirs == Hash(hash.high, hash.low)
                                    : !theirs || isLeftOut(status),
          "the probes agree");
}

void requireSameLookUp(LiteFile& file, const Reader& reader, const poppack_lite_section& own) {
  static constexpr std::array<poppack_lite_term, 2> kTerms{{{"arch", "sm_90"}, {"fp8", nullptr}}};
  const poppack_lite_target device{kTerms.data(), kTerms.size()};
  for (const unsigned way : {0, 1, 2, 3}) {
    poppack_lite_query query{own.kind, own.name.data, nullptr,
                             &device,  way / 2,       POPPACK_LITE_REFUSE};
    Scope scope;
    if (way % 2 == 1) scope.program = query.program = own.program.data;
    if (query.target_count > 0) scope.targets = {{{{"arch", "sm_90"}}, {"fp8"}}};
    poppack_lite_section found;
    const bool isFound = poppack_lite_find(&file.reader, &query, &found) == POPPACK_LITE_OK;
    std::optional<Section> theirs;
    accepts([&] { theirs = reader.find(static_cast<Kind>(own.kind), query.name, scope); });
    require(isFound == theirs.has_value(), "a look-up succeeds in both or in neither");
    require(!isFound || reader.sections().at(found.number).canonical() == theirs->canonical(),
            "a look-up gives the same section");
  }
  if (own.program.data[0] == 0) return;
  poppack_lite_hash hash;
  std::optional<Hash> theirs;
  accepts([&] { theirs = reader.readExecutableHash(own.program.data); });
  const bool isFound = poppack_lite_program_hash(&file.reader, own.program.data,
                                                 POPPACK_LITE_REFUSE, &hash) == POPPACK_LITE_OK;
  require(isFound ? theirs == Hash(hash.high, hash.low) : !theirs, "a program has the same hash");
}

// `theirs` is null if the library does not accept the file.
void examineSection(LiteFile& file, const poppack_lite_section& section, const Section* theirs,
                    bool isSound) {
  poppack_lite_value map;
  if (poppack_lite_describe(&section, &map) == POPPACK_LITE_OK) {
    poppack_lite_value value;
    require(poppack_lite_member(&map, "tensor", &value) == POPPACK_LITE_OK, "a map can be read");
    accepts([&] {
      require(theirs == nullptr || test::bytesOf(map) == theirs->canonicalBytes(),
              "the descriptors are equal");
    });
  }
  if (section.size > kLargestPayload) return;
  std::optional<std::string> payload;
  if (theirs != nullptr) accepts([&] { payload = theirs->loadText(); });
  for (const std::uint64_t offset : {std::uint64_t{0}, section.size / 2}) {
    const std::string got = file.read(section, offset);
    if (file.status != POPPACK_LITE_OK) {
      require(!isSound || isLeftOut(file.status), "what verifies can be read");
      require(got == std::string(got.size(), 0), "a failed read gives no bytes");
    } else if (payload) {
      require(got == payload->substr(offset), "the payloads are equal");
    }
  }
  const void* bytes = nullptr;
  if (poppack_lite_view(&section, 0, section.size, &bytes) == POPPACK_LITE_OK) {
    require(file.read(section) == std::string_view(static_cast<const char*>(bytes), section.size),
            "a view equals a read");
  }
}

void requireNoForgery(const std::string& bytes, Way way, const Input& input) {
  static const auto kKeys = [] {
    std::pair<std::vector<std::string>, sign::TrustedKeys> keys;
    for (const char* path : kSignedFiles) {
      for (std::string& id : test::signersOf(path)) {
        if (std::ranges::count(keys.first, id) == 0) keys.first.push_back(std::move(id));
      }
    }
    for (const char* path : kSignersKeys) keys.second.addFile(path);
    return keys;
  }();
  LiteFile file(bytes, way, kKeys.first);
  if (file.open() != POPPACK_LITE_OK) return;
  std::vector<Section> sections;
  const ReaderOptions trusting{.threads = 1, .trustedKeys = kKeys.second};
  require(accepts([&] { sections = Reader(input, trusting).sections(); }) &&
              sections.size() == file.reader.section_count,
          "the library trusts the same sections");
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const poppack_lite_section section = file.section(i);
    examineSection(file, section, &sections[i], false);
    require(poppack_lite_check(&section) != POPPACK_LITE_OK || accepts([&] { sections[i].load(); }),
            "the library trusts the same payloads");
  }
}

void examine(const std::string& bytes) {
  const auto input = Source::fromMemory(Bytes(bytes));
  const bool isSound = accepts([&] { verify(input, kReading); });
  for (const Way way : test::kWays) {
    LiteFile file(bytes, way);
    requireSameProbe(file, input);
    poppack_lite_status status = file.open();
    if (status != POPPACK_LITE_OK) {
      require(!isSound || isLeftOut(status), "what verifies can be opened");
      continue;
    }
    // With little scratch, raw chunks are streamed.
    if (way == Way::ByFunction) status = file.open(file.reader.scratch_needed + 2000);
    require(status == POPPACK_LITE_OK, "the scratch that was asked for is enough");

    std::optional<Reader> reader;
    std::vector<Section> sections;
    const bool isListed = accepts([&] { sections = reader.emplace(input, kReading).sections(); });
    require(!isListed || sections.size() == file.reader.section_count, "both list as many");
    for (std::size_t i = 0; i < file.reader.section_count; ++i) {
      const poppack_lite_section section = file.section(i);
      examineSection(file, section, isListed ? &sections[i] : nullptr, isSound);
      if (isSound) requireSameLookUp(file, *reader, section);
    }
    requireNoForgery(bytes, way, input);
  }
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
