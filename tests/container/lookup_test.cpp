#include <xxhash.h>

#include <unordered_map>

#include "support/support.hpp"

namespace poppack::test {
namespace {

std::string contentOf(const Section& section) { return text(section.load()); }

std::shared_ptr<Source> holding(std::string_view payload, Descriptor descriptor = {.name = "w"}) {
  return memory(fileOf([&](Writer& out) { out.addOpaque(descriptor, payload); }));
}

TEST(Lookup, ContainsTellsEachKind) {
  const auto kindsIn = [](const std::function<void(Writer&)>& fill) {
    const Reader in(memory(fileOf(fill)));
    return std::string() + (in.containsExecutable() ? "e" : "") +
           (in.containsMetadata() ? "m" : "") + (in.containsOpaque() ? "o" : "") +
           (in.containsTensor() ? "t" : "") + (in.containsFeed() ? "f" : "");
  };
  EXPECT_EQ(kindsIn([](Writer& out) { out.addExecutable({.name = "x"}, ""sv); }), "e");
  EXPECT_EQ(kindsIn([](Writer& out) { out.addMetadata({.program = "x"}, {}); }), "m");
  EXPECT_EQ(kindsIn([](Writer& out) { out.addOpaque({}, ""sv); }), "o");
  EXPECT_EQ(kindsIn([](Writer& out) { out.addTensor("x", {}, "1"sv); }), "t");
  EXPECT_EQ(kindsIn([](Writer& out) { out.addFeed({}, {}, "12"sv); }), "f");
}

TEST(Lookup, SelectRefusesAMistypedProgramThatWouldMissSections) {
  const Reader own({holding("1", {.name = "a", .program = "net"}), holding("2")});
  EXPECT_ERROR(own.select(Kind::Opaque, {"nett"}), NotFound, "no program \"nett\"", "\"net\"");
  EXPECT_EQ(own.select(Kind::Opaque, {"net"}).size(), 2);
  EXPECT_EQ(own.select(Kind::Opaque, {""}).size(), 1);
  EXPECT_EQ(Reader(holding("shared")).select(Kind::Opaque, {"any"}).size(), 1);
}

TEST(Lookup, KindsDoNotShareNames) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addTensor("x", {}, "t"sv);
    out.addOpaque({.name = "x"}, "o"sv);
  })));
  EXPECT_EQ(contentOf(reader.tensor("x")) + contentOf(reader.opaque("x")), "to");
  EXPECT_FALSE(reader.find(Kind::Feed, "x"));
  EXPECT_EQ(reader.sections(Kind::Opaque).size(), 1U);
  EXPECT_ERROR(reader.tensor("y"), NotFound, "<memory>", "no tensor \"y\"");
}

TEST(Lookup, NamesWhoseKeysCollideAreToldApart) {
  std::unordered_map<std::uint32_t, std::string> seen;
  std::string first;
  std::string second;
  for (int i = 0; first.empty(); ++i) {
    second = std::to_string(i);
    const auto key = static_cast<std::uint32_t>(XXH3_64bits(second.data(), second.size()));
    first = std::exchange(seen[key], second);
  }
  const Reader both(memory(fileOf([&](Writer& out) {
    out.addOpaque({.name = first, .program = first}, "1"sv);
    out.addOpaque({.name = second, .program = first}, "2"sv);
  })));
  EXPECT_EQ(contentOf(both.opaque(first)) + contentOf(both.opaque(second)), "12");
  EXPECT_FALSE(both.find(Kind::Opaque, first, {.program = second}));
  EXPECT_ERROR(both.select(Kind::Opaque, {.program = second}), NotFound, "no program");
}

TEST(Lookup, ProgramsOwnSectionShadowsTheSharedOne) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addOpaque({.name = "w"}, "shared"sv);
    out.addOpaque({.name = "w", .program = "a"}, "a's"sv);
    out.addOpaque({.name = "only", .program = "b"}, "b's"sv);
  })));
  EXPECT_EQ(contentOf(reader.opaque("w", {.program = "a"})), "a's");
  EXPECT_EQ(contentOf(reader.opaque("w", {.program = "b"})), "shared");
  EXPECT_EQ(contentOf(reader.opaque("w", {.program = ""})), "shared");
  EXPECT_EQ(contentOf(reader.opaque("only")), "b's");
  EXPECT_ERROR(reader.opaque("w"), Ambiguous, "several programs", "\"a\"");
  EXPECT_ERROR(reader.opaque("only", {.program = "a"}), NotFound, "of program \"b\"");
  EXPECT_THAT(namesOf(reader.select(Kind::Opaque, {.program = "b"})), ElementsAre("w", "only"));
  EXPECT_THAT(reader.select(Kind::Opaque, {.program = "a"}), ElementsAre(reader.sections()[1]));
}

TEST(Lookup, VariantWithTheMostFittingTermsWins) {
  const Reader reader(memory(fileOf([](Writer& out) {
    const auto add = [&](const Target& target, std::string_view code) {
      out.addExecutable({.name = "net", .target = target}, code);
    };
    add({{{"api", "cuda"}}}, "ptx");
    add({{{"api", "cuda"}, {"arch", "sm_90"}}}, "sm_90");
    add({{{"api", "cuda"}}, {"fp8"}}, "fp8");
    add({{{"api", "cuda"}}, {"wgmma"}}, "wgmma");
  })));
  const auto chosen = [&](const Target& device) {
    return contentOf(reader.executable("net", device));
  };
  EXPECT_EQ(chosen({{{"api", "cuda"}, {"arch", "sm_80"}}}), "ptx");
  EXPECT_EQ(chosen({{{"api", "cuda"}, {"arch", "sm_90"}, {"driver", "1"}}, {"tma"}}), "sm_90");
  EXPECT_EQ(chosen({{{"api", "cuda"}}, {"fp8", "tma"}}), "fp8");
  EXPECT_EQ(chosen({{{"api", "cuda"}, {"arch", "sm_90"}}, {"fp8"}}), "sm_90");
  EXPECT_ERROR(chosen({{{"api", "cuda"}}, {"fp8", "wgmma"}}), Ambiguous, "equally",
               "api=cuda,+fp8; api=cuda,+wgmma");
  EXPECT_ERROR(chosen({{{"api", "opencl"}}}), NotFound, "fits api=opencl", "api=cuda,arch=sm_90");
  EXPECT_ERROR(reader.executable("net"), Ambiguous, "name a device");
  EXPECT_ERROR(reader.executable("nett"), NotFound, "there is: executable \"net\"");
}

TEST(Lookup, DifferentSectionsOfOneIdentityFollowOnConflict) {
  const std::vector<Input> files{holding("old"), holding("old"), holding("new")};
  EXPECT_ERROR(Reader(files).opaque("w"), Conflict, "opaque \"w\" differs between");
  EXPECT_EQ(contentOf(Reader(files, {.onConflict = OnConflict::First}).opaque("w")), "old");
  EXPECT_EQ(contentOf(Reader(files, {.onConflict = OnConflict::Last}).opaque("w")), "new");
  EXPECT_EQ(Reader(files).sections().size(), 3U);
  EXPECT_EQ(contentOf(Reader({files[0], files[1]}).opaque("w")), "old");
  const Reader relabelled({files[0], holding("old", {.name = "w", .format = "other"})});
  EXPECT_ERROR(relabelled.opaque("w"), Conflict, "differs");
}

TEST(Lookup, SegmentAttributesFollowOnConflict) {
  const auto withStep = [](int step, const char* extra) {
    return fileOf([](Writer&) {}, {.attributes = {{"step", step}, {extra, true}}});
  };
  const auto joined = memory(withStep(1, "a") + withStep(2, "b"));
  EXPECT_ERROR(Reader(joined).attributes(), Conflict, "\"step\" is both 1 and 2");
  EXPECT_EQ(Attribute(Reader(joined, {.onConflict = OnConflict::Last}).attributes()).toString(),
            R"({"a": true, "b": true, "step": 2})");
  EXPECT_EQ(Reader(joined).segments().at(1).offset, 4096U);
}

TEST(ProgramHash, DefaultsToTheDigestOfTheFirstExecutable) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addExecutable({.name = "net", .target = {.features = {"a"}}}, "first"sv);
    out.addExecutable({.name = "net", .target = {.features = {"b"}}}, "second"sv);
  })));
  EXPECT_EQ(reader.readExecutableHash(), reader.sections()[0].digest());
}

TEST(ProgramHash, OneThatWinsAConflictNeverVouchesForOtherCode) {
  const auto build = [](const std::string& arch, Hash hash) {
    return fileOf([&](Writer& out) {
      out.addExecutable({.name = "net", .target = {{{"arch", arch}}}, .hash = hash}, hash.toHex());
    });
  };
  const auto replaced = memory(build("a", 1) + build("a", 2));
  EXPECT_ERROR(Reader(replaced).readExecutableHash(), Conflict, "\"net\" is both");
  EXPECT_EQ(Reader(replaced, {.onConflict = OnConflict::First}).readExecutableHash(), Hash(1));
  EXPECT_EQ(probe(replaced, {.program = "net", .onConflict = OnConflict::Last}).hash, Hash(2));
  const Reader mixed(memory(build("a", 1) + build("b", 2)), {.onConflict = OnConflict::Last});
  EXPECT_ERROR(mixed.readExecutableHash(), Conflict, "for arch=a", "another build");
}

TEST(ProgramHash, CanBeStatedByAnySectionOfTheProgram) {
  EXPECT_EQ(Reader(holding("", {.program = "net", .hash = 5})).readExecutableHash("net"), Hash(5));
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addExecutable({.name = "a"}, "code"sv);
    out.addOpaque({.program = "a", .hash = 1}, ""sv);
    out.addExecutable({.name = "b", .hash = 2}, "code"sv);
  })));
  EXPECT_EQ(reader.readExecutableHash("a"), Hash(1));
  EXPECT_ERROR(reader.readExecutableHash(), Ambiguous, "\"a\" and \"b\"");
  EXPECT_ERROR(reader.readExecutableHash("c"), NotFound, "\"c\"");
  EXPECT_ERROR(reader.executable(), Ambiguous, "several programs");
}

}  // namespace
}  // namespace poppack::test
