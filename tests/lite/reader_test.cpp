// What the conformance suite does not ask of the small reader.

#include <bit>

#include "lite/host.hpp"
#include "poppack/poppack.h"  // One program can have both.
#include "support/kernels.hpp"
#include "support/specimen.hpp"
#include "support/support.hpp"

// From docs/small-reader.md.
extern "C" const void* findProgram(const void* flash, std::size_t size, std::size_t* codeSize);

namespace poppack::test {
namespace {

std::string fileWith(const std::string& payload, Compression compression = Compression::None) {
  return fileOf(
      [&](Writer& out) {
        out.addTensor("w", {ElementType::BF16, {payload.size() / 2}}, payload);
      },
      {.compression = compression});
}

poppack_lite_value memberOf(poppack_lite_value value, std::initializer_list<const char*> keys) {
  for (const char* key : keys) EXPECT_EQ(poppack_lite_member(&value, key, &value), POPPACK_LITE_OK);
  return value;
}

std::string stringOf(const poppack_lite_value& value) {
  return {value.data, value.data + value.size};
}

TEST(Lite, ListsWhatTheLibraryLists) {
  LiteFile file(specimenFile('1'), Way::InPlace);
  ASSERT_EQ(file.open(), POPPACK_LITE_OK);
  const std::vector<Section> sections = Reader(memory(file.bytes)).sections();
  ASSERT_EQ(file.reader.section_count, sections.size());
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const poppack_lite_section section = file.section(i);
    const Descriptor descriptor = sections[i].descriptor();
    EXPECT_EQ(section.number, i);
    EXPECT_EQ(static_cast<Kind>(section.kind), sections[i].kind());
    EXPECT_EQ(section.name.data, descriptor.name);
    EXPECT_EQ(textOf(section.program), descriptor.program);
    EXPECT_EQ(textOf(section.format), descriptor.format);
    EXPECT_EQ(bytesOf(section.attributes), Attribute(descriptor.attributes).canonicalBytes());
    EXPECT_EQ(section.is_viewable, sections[i].isContiguous());
    EXPECT_EQ(section.tied_to, descriptor.name == "tied" ? i - 1 : i);
    const bool isArray = section.kind == POPPACK_LITE_TENSOR || section.kind == POPPACK_LITE_FEED;
    EXPECT_EQ(textOf(section.element_type), isArray ? "f16" : "");
    EXPECT_EQ(section.rank, isArray ? 1 : 0);
    EXPECT_EQ(poppack_lite_extent(&section, 0), isArray ? 2 : 0);
    EXPECT_EQ(poppack_lite_extent(&section, 1), 0);
  }
  const poppack_lite_section beyond = file.section(sections.size());
  EXPECT_EQ(file.status, POPPACK_LITE_NOT_FOUND);
  EXPECT_EQ(poppack_lite_check(&beyond), POPPACK_LITE_INVALID_ARGUMENT);
}

TEST(Lite, GivesAttributesTargetsAndMetadata) {
  LiteFile file(specimenFile('1'), Way::ByFunction);
  ASSERT_EQ(file.open(), POPPACK_LITE_OK);
  poppack_lite_value list = memberOf(file.reader.segments->attributes, {"list"});
  const std::array<std::uint64_t, 8> numbers{
      0, 1, ~0ULL, 1, std::bit_cast<std::uint32_t>(0.5F), std::bit_cast<std::uint64_t>(0.25), 2, 2};
  poppack_lite_value key;
  poppack_lite_value value;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    ASSERT_EQ(poppack_lite_next(&list, nullptr, &value), POPPACK_LITE_OK);
    EXPECT_EQ(value.type, i);
    EXPECT_EQ(value.number, numbers[i]);
  }
  EXPECT_EQ(poppack_lite_next(&list, &key, &value), POPPACK_LITE_NOT_FOUND);
  EXPECT_EQ(poppack_lite_member(&list, "a", &value), POPPACK_LITE_INVALID_ARGUMENT);

  poppack_lite_value map;
  const poppack_lite_section variant = file.section(1);
  EXPECT_EQ(poppack_lite_member(&variant.attributes, "a", &value), POPPACK_LITE_NOT_FOUND);
  ASSERT_EQ(poppack_lite_describe(&variant, &map), POPPACK_LITE_OK);
  poppack_lite_value properties = memberOf(map, {"target", "properties"});
  ASSERT_EQ(poppack_lite_next(&properties, &key, &value), POPPACK_LITE_OK);
  EXPECT_EQ(stringOf(key) + "=" + stringOf(value), "arch=sm_90");
  const poppack_lite_section metadata = file.section(2);
  ASSERT_EQ(poppack_lite_describe(&metadata, &map), POPPACK_LITE_OK);
  EXPECT_EQ(memberOf(map, {"metadata", "anchors"}).number, 2);
}

TEST(Lite, ChoosesAsTheLibraryDoesForADeviceOfSeveralTargets) {
  const Targets variants{{},
                         {{{"api", "native"}}, {"avx2", "sse2"}},
                         {{{"arch", "x86-64"}}},
                         {{{"arch", "x86-64"}}, {"avx2"}},
                         {{{"arch", "x86-64-v3"}}},
                         {{{"arch", "x86-64-v4"}}}};
  for (unsigned subset = 1; subset < 1U << variants.size(); ++subset) {
    LiteFile file(fileOf([&](Writer& out) {
                    for (std::size_t i = 0; i < variants.size(); ++i) {
                      if ((subset >> i & 1) == 0) continue;
                      out.addExecutable({.name = "k", .target = variants[i]}, std::to_string(i));
                    }
                  }),
                  Way::InPlace);
    ASSERT_EQ(file.open(), POPPACK_LITE_OK);
    for (const char* name : {"x86-64-v2", "x86-64-v3"}) {
      const Targets device = targetsOf(name);
      std::vector<std::vector<poppack_lite_term>> terms(device.size());
      std::vector<poppack_lite_target> targets;
      for (const Target& target : device) {
        auto& own = terms[targets.size()];
        for (const auto& [key, value] : target.properties) {
          own.push_back({key.c_str(), value.c_str()});
        }
        for (const std::string& feature : target.features)
          own.push_back({feature.c_str(), nullptr});
        targets.push_back({own.data(), own.size()});
      }
      const poppack_lite_query query{
          POPPACK_LITE_EXECUTABLE, "k", nullptr, targets.data(), targets.size(),
          POPPACK_LITE_REFUSE};
      poppack_lite_section found;
      const auto wanted = Reader(memory(file.bytes)).find(Kind::Executable, "k", {{}, device});
      ASSERT_EQ(poppack_lite_find(&file.reader, &query, &found),
                wanted ? POPPACK_LITE_OK : POPPACK_LITE_NOT_FOUND);
      EXPECT_EQ(file.read(found), wanted ? wanted->loadText() : "") << subset << " " << name;
    }
  }
}

TEST(Lite, ReadsAnyRangeWithJustTheScratchThatItAsksFor) {
  const std::string payload = weights(kMiB + 3000, 2);
  for (const Compression compression : {Compression::None, Compression::Zstd}) {
    const std::string bytes = fileWith(payload, compression);
    for (const Way way : kWays) {
      for (const auto& [offset, size] : std::initializer_list<std::pair<std::size_t, std::size_t>>{
               {0, payload.size()}, {kMiB - 1, 2}, {kMiB + 77, 2923}, {payload.size(), 0}}) {
        LiteFile file(bytes, way);
        ASSERT_EQ(file.open(0), POPPACK_LITE_NEEDS_SCRATCH);
        ASSERT_EQ(file.open(file.reader.scratch_needed), POPPACK_LITE_OK);
        file.read(file.section(0), offset, size);
        const std::size_t needed = file.reader.scratch_needed;
        EXPECT_LE(needed, 1000 + (compression == Compression::None ? 0 : 3 * kMiB));
        if (file.open(needed - 1) == POPPACK_LITE_OK) {
          EXPECT_TRUE(sameBytes(file.read(file.section(0), offset, size), std::string(size, 0)));
          EXPECT_EQ(file.status, POPPACK_LITE_NEEDS_SCRATCH);
        }
        ASSERT_EQ(file.open(needed), POPPACK_LITE_OK);
        EXPECT_TRUE(
            sameBytes(file.read(file.section(0), offset, size), payload.substr(offset, size)));
        EXPECT_EQ(file.status, POPPACK_LITE_OK);
      }
    }
  }
}

TEST(Lite, StreamsAChunkOfEverySizeThroughASmallBuffer) {
  for (std::size_t size = 230; size < 2200; size += size % 64 < 2 || size % 64 == 63 ? 1 : 31) {
    const std::string payload = noise(size);
    LiteFile file(fileOf([&](Writer& out) { out.addOpaque({}, payload); }), Way::ByFunction);
    ASSERT_EQ(file.open(), POPPACK_LITE_OK);
    ASSERT_EQ(file.open(file.reader.scratch_needed + 256 + size % 100), POPPACK_LITE_OK);
    ASSERT_EQ(file.read(file.section(0), 100), payload.substr(100)) << size;
    file.bytes[file.bytes.find(payload) + size - 1] ^= 1;
    ASSERT_EQ(file.open(file.input.scratch_size), POPPACK_LITE_OK);
    const poppack_lite_section damaged = file.section(0);
    ASSERT_EQ(poppack_lite_check(&damaged), POPPACK_LITE_CORRUPT_PAYLOAD) << size;
  }
}

TEST(Lite, SmallReadsFetchAChunkOnceIfTheScratchHoldsIt) {
  const std::string payload = weights(4000, 2);
  LiteFile file(fileWith(payload, Compression::Zstd), Way::ByFunction);
  ASSERT_EQ(file.open(), POPPACK_LITE_OK);
  const poppack_lite_section section = file.section(0);
  int reads = 0;
  file.onRead = [&](std::uint64_t, std::span<char>) { return ++reads > 0; };
  for (std::size_t at = 0; at < 4000; at += 400) {
    EXPECT_EQ(file.read(section, at, 400), payload.substr(at, 400));
  }
  EXPECT_EQ(reads, 1);
  poppack_lite_value map;
  ASSERT_EQ(poppack_lite_describe(&section, &map), POPPACK_LITE_OK);
  EXPECT_EQ(file.read(section, 1), payload.substr(1));
  EXPECT_EQ(reads, 2);
}

TEST(Lite, ViewLiesInTheFileAndChecksOnlyItsChunks) {
  const std::string payload = noise(kMiB + 100);
  LiteFile file(fileWith(payload), Way::InPlace);
  const std::size_t start = file.bytes.find(payload.substr(0, 32));
  file.bytes[start] ^= 1;
  ASSERT_EQ(file.open(300), POPPACK_LITE_OK);
  const poppack_lite_section section = file.section(0);
  const void* bytes = nullptr;
  EXPECT_EQ(poppack_lite_view(&section, kMiB + 1, 99, &bytes), POPPACK_LITE_OK);
  EXPECT_EQ(bytes, &file.bytes[start + kMiB + 1]);
  EXPECT_EQ(poppack_lite_view(&section, kMiB - 1, 2, &bytes), POPPACK_LITE_CORRUPT_PAYLOAD);
  EXPECT_EQ(bytes, nullptr);
  for (const std::uint64_t offset : {kMiB + 99, kMiB + 101, ~std::size_t{0}}) {
    EXPECT_EQ(poppack_lite_view(&section, offset, 2, &bytes), POPPACK_LITE_INVALID_ARGUMENT);
  }
}

TEST(Lite, SaysWhatItLacks) {
  LiteFile packed(fileWith(prose(900), Compression::Zstd), Way::InPlace);
  packed.input.zstd = nullptr;
  ASSERT_EQ(packed.open(), POPPACK_LITE_OK);
  const poppack_lite_section section = packed.section(0);
  const void* bytes = nullptr;
  EXPECT_THAT(poppack_lite_message(poppack_lite_check(&section)), HasSubstr("zstd"));
  EXPECT_EQ(poppack_lite_view(&section, 0, 1, &bytes), POPPACK_LITE_NOT_VIEWABLE);
  packed.input.data = nullptr;
  EXPECT_STREQ(poppack_lite_message(packed.open()), "invalid argument");

  LiteFile delta(readFile(POPPACK_FROZEN "/1.1/delta.pop"), Way::InPlace);
  EXPECT_THAT(poppack_lite_message(delta.open()), HasSubstr("deltas"));
  LiteFile crossed(libraryOf(kernelsOf(4, 300)), Way::InPlace);
  EXPECT_THAT(poppack_lite_message(crossed.open()), HasSubstr("cross compression"));
}

TEST(Lite, TrustThatCannotCheckOpensNothing) {
  const std::string bytes = readFile(POPPACK_FROZEN "/signatures-2/p256.pop");
  const std::vector<std::pair<void (*)(poppack_lite_trust&), poppack_lite_status>> changes{
      {[](auto& trust) { trust.ed25519 = nullptr; }, POPPACK_LITE_OK},
      {[](auto& trust) { trust.p256 = nullptr; }, POPPACK_LITE_NEEDS_CRYPTO},
      {[](auto& trust) { trust.sha256_add = nullptr; }, POPPACK_LITE_NEEDS_CRYPTO},
      {[](auto& trust) { trust.key_count = 0; }, POPPACK_LITE_INVALID_ARGUMENT},
      {[](auto& trust) { trust.p256 = [](auto...) { return -1; }; }, POPPACK_LITE_UNTRUSTED},
      {[](auto& trust) { trust.sha256_finish = [](auto...) {}; }, POPPACK_LITE_UNTRUSTED}};
  for (const auto& [change, status] : changes) {
    LiteFile file(bytes, Way::InPlace, signersOf(memory(bytes)));
    change(file.trust);
    EXPECT_EQ(file.open(), status);
    const bool isOpen = status == POPPACK_LITE_OK;
    EXPECT_EQ(file.reader.section_count > 0, isOpen);
    EXPECT_EQ(file.reader.segments != nullptr, isOpen);
    EXPECT_EQ(file.reader.signed_by != nullptr, isOpen);
  }
  EXPECT_EQ(LiteFile(bytes, Way::InPlace, {std::string(64, 'a')}).open(), POPPACK_LITE_UNSIGNED);
  for (const std::string& id : {std::string(64, 'A'), std::string(65, 'a')}) {
    EXPECT_EQ(LiteFile(bytes, Way::InPlace, {id}).open(), POPPACK_LITE_INVALID_ARGUMENT);
  }
}

TEST(Lite, CodeOfTheDocsFindsItsVariantAndRefusesDamage) {
  std::string file = fileOf([](Writer& out) {
    out.addExecutable({.name = "net"}, "portable"sv);
    out.addExecutable({.name = "net", .target = {{{"arch", "armv7e-m"}}, {"dsp"}}}, "faster"sv);
  });
  std::size_t size = 0;
  EXPECT_EQ(findProgram(file.data(), file.size(), &size), &file[file.find("faster")]);
  EXPECT_EQ(size, 6);
  file[file.find("faster")] ^= 1;
  EXPECT_EQ(findProgram(file.data(), file.size(), &size), nullptr);
}

}  // namespace
}  // namespace poppack::test
