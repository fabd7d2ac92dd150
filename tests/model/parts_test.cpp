#include <sstream>

#include "support/samples.hpp"

namespace poppack::test {
namespace {

Descriptor kernelsFor(const std::string& arch, std::optional<Hash> hash = {}) {
  return asPartOf("net", {.name = "kernels", .target = cudaTarget(arch), .hash = hash});
}

std::string hostAndKernels(std::string_view kernels, std::optional<Hash> hash = {}) {
  return fileOf([&](Writer& out) {
    out.addExecutable(kernelsFor("compute_80"), "ptx"sv);
    out.addExecutable({.name = "net", .target = {{{"api", "native"}}}, .hash = hash}, "host"sv);
    out.addExecutable(kernelsFor("sm_86"), kernels);
    out.addMetadata({.program = "net"}, {});
  });
}

std::optional<Hash> probedHash(const std::string& file) {
  return Reader::checkFileForValidExecutable(memory(file));
}

TEST(Parts, ShareOneHashThatCoversThemAll) {
  const std::optional<Hash> hash = probedHash(hostAndKernels("cubin"));
  ASSERT_TRUE(hash);
  EXPECT_EQ(hash, probedHash(hostAndKernels("cubin")));
  EXPECT_NE(hash, probedHash(hostAndKernels("other")));
  EXPECT_EQ(probedHash(hostAndKernels("cubin", 7)), Hash(7));

  std::ostringstream slim;
  repack(Reader(memory(hostAndKernels("cubin"))), slim,
         {.keep = [](const Section& one) { return one.size() != 3; }});
  EXPECT_EQ(probedHash(slim.str()), hash);
}

TEST(Parts, AModelGivesTheBestVariantOfEach) {
  const auto file = memory(hostAndKernels("cubin"));
  const Reader reader(file);
  EXPECT_EQ(reader.executable().loadText(), "host");
  const Model model(reader, {.targets = targetsOf("host,sm_89")});
  EXPECT_THAT(namesOf(model.parts()), ElementsAre("net/kernels"));
  EXPECT_EQ(model.part("kernels").loadText(), "cubin");
  EXPECT_EQ(model.part("kernels").partOf(), "net");
  EXPECT_EQ(model.hash(), Reader::checkFileForValidExecutable(file));
  EXPECT_ERROR(model.part("other"), NotFound, "no part \"other\"");
  EXPECT_ERROR(Model(reader, {.targets = targetsOf("host,sm_75")}), NotFound, "net/kernels");
  EXPECT_TRUE(probe(file, {.targets = targetsOf("host,sm_90")}));
  EXPECT_FALSE(probe(file, {.targets = targetsOf("host")}));
}

TEST(Parts, AreNotSplitFromTheirProgramByACopy) {
  const Target cpu{{{"api", "cpu"}, {"arch", "x86_64"}}};
  const Target gpu{{{"api", "cuda"}, {"arch", "sm_90"}}};
  const Reader in(memory(fileOf([&](Writer& out) {
    out.addExecutable({.name = "net", .target = cpu}, "host"sv);
    out.addExecutable(asPartOf("net", {.name = "k", .target = gpu}), "kernel"sv);
  })));
  std::ostringstream out;
  EXPECT_ERROR(repack(in, out, {.keep = neededBy(in, {{cpu}})}), NotFound, "lack \"net/k\"");
  EXPECT_ERROR(merge(in, out, {.keep = neededBy(in, {{gpu}})}), NotFound, "lack \"net\"");
  EXPECT_EQ(out.str(), "");
  repack(in, out, {.keep = neededBy(in, {{cpu, gpu}})});
  EXPECT_EQ(Reader(memory(out.str())).sections().size(), 2);
  out.str("");
  repack(in, out, {.keep = neededBy(in, {{cpu}}), .allowSplitPrograms = true});
  EXPECT_THAT(namesOf(Reader(memory(out.str())).sections()), ElementsAre("net"));
}

TEST(Parts, ANameWithASlashIsNotEnough) {
  const std::string file = fileOf([](Writer& out) {
    out.addExecutable({.name = "net"}, "a"sv);
    out.addExecutable({.name = "net/other"}, "b"sv);
    out.addMetadata({.program = "net"}, {});
  });
  EXPECT_FALSE(probedHash(file));
  EXPECT_TRUE(Model(Reader(memory(file))).parts().empty());
}

TEST(Parts, MayNotStateDifferentHashes) {
  const std::string file = fileOf([](Writer& out) {
    out.addExecutable(kernelsFor("sm_80", 1), "a"sv);
    EXPECT_ERROR(out.addExecutable({.name = "net", .hash = 2}, "b"sv), Conflict, "net/kernels");
    EXPECT_ERROR(out.addExecutable(asPartOf("net", {.name = "more", .hash = 2}), "b"sv), Conflict,
                 "net/kernels");
    out.addExecutable({.name = "net"}, "b"sv);
  });
  EXPECT_EQ(probedHash(file), Hash(1));
  EXPECT_ERROR(asPartOf("", {.name = "kernels"}), InvalidArgument, "needs a name");
}

TEST(Parts, AnAppendedOneKeepsTheHashUnlessItReplacesAnother) {
  const TempDir folder;
  const fs::path path = folder / "f";
  writeFile(path, hostAndKernels("cubin"));
  const std::optional<Hash> hash = Reader::checkFileForValidExecutable(path);
  const auto append = [&](const Descriptor& part) {
    Writer out = Writer::append(path);
    out.addExecutable(part, "new"sv);
    out.close();
  };
  append(kernelsFor("sm_90"));
  append(asPartOf("net", {.name = "more"}));
  EXPECT_EQ(Reader::checkFileForValidExecutable(path), hash);
  const ModelOptions options{.targets = targetsOf("host,sm_89")};
  EXPECT_EQ(Model(Reader(path), options).parts().size(), 2);

  append(asPartOf("net", {.name = "more"}));
  EXPECT_FALSE(Reader::checkFileForValidExecutable(path));
  const Reader mixed(path, {.onConflict = OnConflict::Last});
  EXPECT_ERROR(Model(mixed, options), Mismatch, "net/more", "another build");
  EXPECT_FALSE(probe(path, {.program = "net"}));
  EXPECT_ERROR(mixed.readExecutableHash("net"), Conflict, "another build");
  std::ostringstream merged;
  merge(mixed, merged);
  EXPECT_ERROR(Model(Reader(memory(merged.str())), options), Mismatch, "another build");
}

}  // namespace
}  // namespace poppack::test
