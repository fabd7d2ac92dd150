#include <iomanip>
#include <sstream>

#include "poppack/code.hpp"
#include "support/code_files.hpp"
#include "support/samples.hpp"

namespace poppack::test {
namespace {

code::Description measured(const std::string& bytes, const code::MeasureOptions& options = {}) {
  return code::measure(*memory(bytes), options).value();
}

// Each kernel of each image, as ARCH NAME SIZE REGISTERS.
std::vector<std::string> kernelsIn(const code::Description& code) {
  std::vector<std::string> lines;
  lines.reserve(code.kernels.size());
  for (const code::Kernel& kernel : code.kernels) {
    lines.push_back(code.target.properties.at("arch") + ' ' + kernel.name + ' ' +
                    std::to_string(kernel.size) + ' ' +
                    (kernel.registers ? std::to_string(*kernel.registers) : "-"));
  }
  for (const code::Description& image : code.images) {
    for (const std::string& line : kernelsIn(image)) lines.push_back(line);
  }
  return lines;
}

std::string archiveMember(const std::string& name, const std::string& bytes) {
  std::ostringstream out;
  out << std::left << std::setw(48) << name << std::setw(10) << bytes.size() << "`\n" << bytes;
  return out.str() + (bytes.size() % 2 == 0 ? "" : "\n");
}

// The sizes are the sums of each kernel's sections, or its symbols, as readelf shows them.
TEST(Measure, GivesEachKernelsBytesAndRegisters) {
  NEED_GPU_COMPILERS();
  EXPECT_THAT(kernelsIn(measured(readFile(sample("sm_90a.cubin")))),
              ElementsAre("sm_90a _Z4fillIiEvPT_ 860 8", "sm_90a scale 996 10"));
  EXPECT_THAT(kernelsIn(measured(readFile(sample("old_sm_90.cubin")))),
              ElementsAre("sm_90 _Z4fillIiEvPT_ 856 8", "sm_90 scale 992 10"));
  std::string amd = readFile(sample("gfx942.hsaco"));
  EXPECT_THAT(kernelsIn(measured(amd)), ElementsAre("gfx942 scale 116 2", "gfx942 zero 96 1"));
  const std::string key = ".group_segment_fixed_size";
  amd[amd.rfind(key) + key.size()] = 96;
  EXPECT_EQ(measured(amd).kernels.at(0).sharedMemory, 0);
  EXPECT_EQ(measured(amd).kernels.at(1).sharedMemory, 96);
  EXPECT_GT(measured(readFile(sample("k.spv"))).kernels.at(1).size, 0);
}

TEST(Measure, AKernelOfPtxEndsWithItsOwnBrace) {
  const std::string kernel =
      ".entry a() .pragma \"}\"; { { mov.b64 {x, y}, z; } // }\n /* } */ a / b; }";
  const std::string text = ptxOf("sm_80", {}) + ".extern .entry declared();\n.func f() { ret; }\n" +
                           kernel + ".global .b8 t[2] = {1, 2};\n.entry b() {}";
  EXPECT_THAT(
      kernelsIn(measured(text)),
      ElementsAre("compute_80 a " + std::to_string(kernel.size()) + " -", "compute_80 b 13 -"));
}

TEST(Measure, ADigestFollowsAKernelsInstructionsAlone) {
  NEED_GPU_COMPILERS();
  const auto kernelsOf = [](const std::string& bytes) {
    return measured(bytes, {.withDigests = true}).kernels;
  };
  std::string cubin = readFile(sample("sm_90a.cubin"));
  const std::vector<code::Kernel> before = kernelsOf(cubin);
  cubin[0xa10] ^= 1;  // In .text.scale.
  EXPECT_EQ(kernelsOf(cubin).at(0).digest, before.at(0).digest);
  EXPECT_NE(kernelsOf(cubin).at(1).digest, before.at(1).digest);

  const auto digestOf = [&](const std::string& body) {
    return kernelsOf(ptxOf("sm_80", {}) + ".entry k() {" + body + '}').at(0).digest;
  };
  EXPECT_EQ(digestOf("bra $L__BB9_1; __local_depot9"), digestOf("bra $L__BB10_1; __local_depot10"));
  EXPECT_NE(digestOf("bra $L__BB9_1;"), digestOf("bra $L__BB9_2;"));
}

TEST(Measure, SeesBothVendorsCodeInHostCodeWithAnyThreads) {
  NEED_GPU_COMPILERS();
  for (const auto& [section, first, second] :
       {std::tuple(".nv_fatbin", "zstd.fatbin", "lz4.fatbin"),
        {"__nv_relfatbin", "lz4.fatbin", "zstd.fatbin"},
        {".hip_fatbin", "zstd.bundle", "plain.bundle"}}) {
    std::string row;
    std::vector<std::string> expected;
    for (const char* name : {first, second, first}) {
      row += readFile(sample(name)) + std::string(24, '\0');
      for (const std::string& line : kernelsIn(measured(readFile(sample(name)))))
        expected.push_back(line);
    }
    ASSERT_GE(expected.size(), 12);
    const std::string host = hostCodeWith(section, row);
    const code::Description alone = measured(host, {.threads = 1});
    EXPECT_EQ(kernelsIn(alone), expected);
    EXPECT_EQ(alone.images.at(0).name, section);
    EXPECT_EQ(alone.images.at(0).size, row.size());
    EXPECT_TRUE(alone.sections.contains(".text") && !alone.sections.contains(section));
    const Reader file(memory(fileOf([&](Writer& out) { out.addExecutable({.name = "a"}, host); })));
    EXPECT_EQ(kernelsIn(code::measure(file.executable(), {.threads = 4}).value()), expected);
  }
}

TEST(Measure, ReadsTheNamesOfEitherKindOfArchive) {
  const std::string ptx = ptxOf("sm_80", {"k"});
  const std::string name = "a name of over sixteen bytes.o";
  const std::string gnu = "!<arch>\n" + archiveMember("/", "odd") +
                          archiveMember("//", "x/\n" + name + "/\n") + archiveMember("/3", ptx) +
                          archiveMember("b.o/", "b");
  const std::string bsd = "!<arch>\n" + archiveMember("#1/9", "__.SYMDEF") +
                          archiveMember("#1/32", name + std::string(2, '\0') + ptx) +
                          archiveMember("b.o", "b");
  for (const std::string& bytes : {gnu, bsd}) {
    const code::Description archive = measured(bytes);
    ASSERT_EQ(archive.images.size(), 2);
    EXPECT_EQ(archive.images[0].name, name);
    EXPECT_EQ(archive.images[0].size, ptx.size());
    EXPECT_EQ(archive.images[1].name, "b.o");
    EXPECT_THAT(kernelsIn(archive), ElementsAre("compute_80 k 19 -"));
    EXPECT_ERROR(measured(bytes.substr(0, bytes.size() - 2)), Corrupt, "truncated");
    EXPECT_FALSE(code::describe(*memory(bytes)));
  }
  EXPECT_ERROR(measured("!<thin>\n"), Unsupported, "thin archive");
  EXPECT_ERROR(measured("!<arch>\n" + archiveMember("cut.o/", "\177ELF")), Corrupt,
               "member \"cut.o\"");
}

TEST(Measure, RefusesABombBeforeItDecodesAny) {
  const FatbinImage image{kCubin, 80, "junk", 1 << 15, 500 * kMiB};
  EXPECT_ERROR(measured(hostCodeWith(".nv_fatbin", fatbinOf({image}))), Corrupt,
               ".nv_fatbin: image 1");
  const std::string bomb = fatbinOf({5, image});
  EXPECT_ERROR(measured(bomb), LimitExceeded, "in all");
  // A real library of this size may decode to as much.
  EXPECT_ERROR(measured(bomb + std::string(10 * kMiB, '\0')), Corrupt, "size that it states");
}

TEST(Measure, CodeThatIsChangedIsAnErrorOrADescription) {
  NEED_GPU_COMPILERS();
  for (const char* name : {"sm_100f.cubin", "gfx942.hsaco", "with_kernels.o"}) {
    const std::string sound = readFile(sample(name));
    for (std::size_t at = 0; at < sound.size(); at += 11) {
      std::string changed = sound;
      changed[at] = '\xdd';
      try {
        code::measure(*memory(changed), {.threads = 1, .withDigests = true});
      } catch (const Error& error) {
        ASSERT_THAT(error.code(), testing::AnyOf(ErrorCode::Corrupt, ErrorCode::LimitExceeded))
            << at;
      }
    }
  }
}

TEST(ImagesLoadedBy, TakesTheBestOfEachFatbin) {
  const auto ptx = [](unsigned arch) { return FatbinImage{kPtx, arch, ptxOf("sm_75", {"k"})}; };
  const std::string row =
      fatbinOf({{kCubin, 80, ""}, {kCubin, 86, ""}, ptx(80), {kLto, 75, ""}, {kLto, 90, ""}}) +
      fatbinOf({ptx(75), ptx(80), {kCubin, 90, ""}, {kUnknownKind, 90, ""}});
  const auto loadedBy = [&](const char* device) {
    std::string marks;
    for (const bool isLoaded : imagesLoadedBy(measured(row), targetsOf(device)))
      marks += isLoaded ? 'x' : '.';
    return marks;
  };
  EXPECT_EQ(loadedBy("sm_89"), ".x.x..x.x");
  EXPECT_EQ(loadedBy("sm_90"), "..x.x..xx");
  EXPECT_EQ(loadedBy("gfx942"), "........x");
  EXPECT_EQ(loadedBy("host,sm_89,sm_90"), ".xxxx.xxx");
}

TEST(ImagesLoadedBy, ASettingThatTheDeviceLeavesOutMayBeEither) {
  code::Description bundle;
  for (const char* arch : {"gfx90a:xnack+", "gfx90a:xnack-", "gfx942:sramecc+:xnack+",
                           "gfx9-4-generic", "gfx1100", "gfx11-generic"}) {
    bundle.images.push_back({"hsaco", {{{"api", "hip"}, {"arch", arch}}}});
  }
  for (const auto& [device, expected] : {std::pair("gfx90a", "xx...."),
                                         {"gfx90a:xnack-", ".x...."},
                                         {"gfx942:xnack+", "..xx.."},
                                         {"gfx942:sramecc+:xnack+", "..x..."},
                                         {"gfx942:sramecc-", "...x.."},
                                         {"gfx950,gfx90a:xnack+,gfx1100", "x..xx."}}) {
    std::string marks;
    for (const bool isLoaded : imagesLoadedBy(bundle, targetsOf(device)))
      marks += isLoaded ? 'x' : '.';
    EXPECT_EQ(marks, expected) << device;
  }
}

}  // namespace
}  // namespace poppack::test
