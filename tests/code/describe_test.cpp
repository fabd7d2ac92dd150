#include "poppack/code.hpp"
#include "support/code_files.hpp"
#include "support/doubles.hpp"
#include "support/samples.hpp"

namespace poppack::test {
namespace {

std::string summaryOf(const code::Description& code) {
  std::string text = code.format + ' ' + code.target.toString();
  for (const code::Description& image : code.images) text += " [" + summaryOf(image) + ']';
  for (const std::string& name : code.entryPoints) text += code.images.empty() ? ' ' + name : "";
  return text;
}

std::string summaryOfBytes(const std::string& bytes) {
  const auto code = code::describe(*memory(bytes));
  return code ? summaryOf(*code) : "nothing";
}

TEST(Describe, ReadsWhatRealCompilersMake) {
  NEED_GPU_COMPILERS();
  const auto cubin = [](const std::string& arch) {
    return "cubin api=cuda,arch=" + arch + " _Z4fillIiEvPT_ scale";
  };
  const auto ptx = [](const std::string& arch) {
    return "ptx api=cuda,arch=" + arch + " _Z4fillIiEvPT_ scale";
  };
  const auto amd = [](const std::string& arch) {
    return "hsaco api=hip,arch=" + arch + " scale zero";
  };
  const std::string fatbin = "fatbin api=cuda [" + cubin("sm_80") + "] [" + ptx("compute_80") +
                             "] [" + cubin("sm_90a") + ']';
  const std::string bundle =
      "offload-bundle api=hip [" + amd("gfx90a:xnack+") + "] [" + amd("gfx942") + ']';
  const std::map<std::string, std::string> expected{
      {"sm_80.cubin", cubin("sm_80")},
      {"sm_90a.cubin", cubin("sm_90a")},
      {"sm_100f.cubin", cubin("sm_100f")},
      {"old_sm_90.cubin", cubin("sm_90")},
      {"old_sm_90a.cubin", cubin("sm_90a")},
      {"old_sm_100a.cubin", cubin("sm_100a")},
      {"compute_80.ptx", ptx("compute_80")},
      {"compute_100f.ptx", ptx("compute_100f")},
      {"zstd.fatbin", fatbin},
      {"lz4.fatbin", fatbin},
      {"gfx90a:xnack+.hsaco", amd("gfx90a:xnack+")},
      {"gfx11-generic.hsaco", amd("gfx11-generic")},
      {"plain.bundle", bundle},
      {"zstd.bundle", bundle},
      {"k.spv", "spirv api=opencl scale zero"},
      {"aarch64.o", "elf api=native,arch=aarch64 run"},
      {"i386.o", "elf api=native,arch=i386 run"},
      {"ppc64.o", "elf api=native,arch=ppc64 run"},
#ifdef __x86_64__
      {"x86_64.so", "elf api=native,arch=x86_64 run"},
      {"x86-64-v3.so", "elf api=native,arch=x86-64-v3 run"},
      {"with_kernels.o",
       "elf api=native,arch=x86_64 [fatbin api=cuda [cubin api=cuda,arch=sm_80] "
       "[ptx api=cuda,arch=compute_80]]"},
#endif
      {"k.cu", "nothing"}};
  for (const auto& [name, summary] : expected)
    EXPECT_EQ(summaryOfBytes(readFile(sample(name))), summary);
}

TEST(Describe, ReadsSpirvOfEitherByteOrder) {
  NEED_GPU_COMPILERS();
  std::string swapped = readFile(sample("k.spv"));
  for (auto word = swapped.begin(); word != swapped.end(); word += 4) std::reverse(word, word + 4);
  EXPECT_EQ(summaryOfBytes(swapped), "spirv api=opencl scale zero");
}

TEST(Describe, ReadsPtxAsPeopleSaveIt) {
  const std::string text =
      "\xEF\xBB\xBF// .entry a\r\n/* .entry b */ .version 8.0\r\n.target texmode_independent, "
      "sm_75, debug\r\n"
      ".file 1 \".entry c\"\r\n.visible .entry\r\n\t$real_1(.param .u64 p) {}\r\n";
  EXPECT_EQ(summaryOfBytes(text + '\0'), "ptx api=cuda,arch=compute_75 $real_1");
  EXPECT_EQ(code::describe(*memory(text))->version, "8.0");
  for (const char* other : {"", "x", ".version control is good", "/* .version 8.0"}) {
    EXPECT_EQ(summaryOfBytes(other), "nothing");
  }
}

TEST(Describe, CodeThatIsCutOrChangedIsAnErrorOrADescription) {
  NEED_GPU_COMPILERS();
  for (const char* name : {"sm_90a.cubin", "lz4.fatbin", "plain.bundle", "zstd.bundle", "k.spv"}) {
    const std::string sound = readFile(sample(name));
    EXPECT_ERROR(summaryOfBytes(sound.substr(0, sound.size() / 8 * 4 + 1)), Corrupt, "truncated")
        << name;
    for (std::size_t at = 0; at < sound.size(); ++at) {
      std::string changed = sound;
      changed[at] = '\xff';
      try {
        summaryOfBytes(changed);
      } catch (const Error& error) {
        ASSERT_THAT(error.code(), testing::AnyOf(ErrorCode::Corrupt, ErrorCode::LimitExceeded))
            << at;
      }
    }
  }
}

TEST(Describe, AnImageThatClaimsToBeHugeIsRefused) {
  NEED_GPU_COMPILERS();
  std::string fatbin = readFile(sample("lz4.fatbin"));
  fatbin[16 + 56 + 4] = 1;  // The first image's decompressed size.
  EXPECT_ERROR(summaryOfBytes(fatbin), LimitExceeded, "512 MiB");
}

TEST(Describe, ReadsEveryFatbinOrBundleOfARow) {
  NEED_GPU_COMPILERS();
  for (const auto& [first, second] : {std::pair("zstd.fatbin", "lz4.fatbin"),
                                      {"zstd.bundle", "plain.bundle"},
                                      {"plain.bundle", "zstd.bundle"}}) {
    const std::size_t count = code::describe(*memory(readFile(sample(first))))->images.size();
    // The second may start in, across or after the piece that is searched first.
    for (const std::size_t padding : {0, 5, 62, 64, 4159, 70000}) {
      const std::string both =
          readFile(sample(first)) + std::string(padding, '\0') + readFile(sample(second));
      const code::Description found = code::describe(*memory(both + "rest")).value();
      ASSERT_EQ(found.images.size(), 2 * count) << first << ' ' << padding;
      EXPECT_EQ(found.images[count - 1].group, 0);
      EXPECT_EQ(found.images[count].group, 1);
      EXPECT_ERROR(summaryOfBytes(both.substr(0, both.size() - 1)), Corrupt, "truncated");
    }
  }
}

TEST(Describe, AnImageOfAFatbinNeedsWhatTheTableAndTheCodeBothSay) {
  const auto archOf = [](const std::string& own, unsigned listed, std::uint64_t flags = 0) {
    const std::string fatbin = fatbinOf({{kPtx, listed, ptxOf(own, {"k"}), flags}});
    return code::describe(*memory(fatbin))->images.at(0).target.properties.at("arch");
  };
  EXPECT_EQ(archOf("sm_75", 90), "compute_90");
  EXPECT_EQ(archOf("sm_75", 90, 1 << 20), "compute_90a");
  EXPECT_EQ(archOf("sm_90a", 100, 1 << 21), "compute_100f");
  EXPECT_EQ(archOf("sm_90a", 90), "compute_90a");
  EXPECT_EQ(archOf("sm_100f", 100), "compute_100f");
  EXPECT_EQ(archOf("sm_100", 90), "compute_100");
  EXPECT_EQ(summaryOfBytes(fatbinOf({{kCubin, 80, "not ELF"}, {kLto, 90, "IR"}})),
            "fatbin api=cuda [unknown api=cuda,arch=sm_80] [lto-ir api=cuda,arch=lto_90]");
}

TEST(Describe, AProcessorThatIsNotListedGetsAnArchitectureAllTheSame) {
  NEED_GPU_COMPILERS();
  std::string mips = readFile(sample("i386.o"));
  mips[18] = 8;
  EXPECT_EQ(summaryOfBytes(mips), "elf arch=elf-machine-8 run");

  std::string later = readFile(sample("gfx942.hsaco"));
  later[48] = 0x7f;
  EXPECT_EQ(summaryOfBytes(later), "hsaco api=hip,arch=amdgpu-mach-127 scale zero");
  later.replace(later.find("--gfx942"), 8, "--gfx9f2");
  EXPECT_EQ(summaryOfBytes(later), "hsaco api=hip,arch=gfx9f2 scale zero");

  std::string bundle = readFile(sample("plain.bundle"));
  bundle[bundle.rfind("\177ELF") + 48] = 0x7f;
  EXPECT_THAT(summaryOfBytes(bundle), HasSubstr("[hsaco api=hip,arch=gfx942 "));
}

TEST(Describe, OnlyListsTheDeviceCodeInHostCodeAndSurvivesIt) {
  NEED_GPU_COMPILERS();
  const auto summaryWith = [](const std::string& section, const std::string& bytes) {
    const code::Description host = code::describe(*memory(hostCodeWith(section, bytes))).value();
    EXPECT_THAT(host.entryPoints, ElementsAre("run"));
    return summaryOf(host.images.at(0));
  };
  const std::string bomb = fatbinOf({{kCubin, 80, "junk", 1 << 15, 1ULL << 40}});
  EXPECT_EQ(summaryWith(".nv_fatbin", bomb + bomb), "fatbin api=cuda [cubin api=cuda,arch=sm_80]");
  EXPECT_EQ(summaryWith("__nv_relfatbin", bomb.substr(0, 40)), "fatbin api=cuda");
  EXPECT_EQ(
      summaryWith(".hip_fatbin", readFile(sample("zstd.bundle"))),
      "offload-bundle api=hip [hsaco api=hip,arch=gfx90a:xnack+] [hsaco api=hip,arch=gfx942]");
}

TEST(Describe, ReadsLittleOfALargePayload) {
  const std::string code = readFile("/bin/sh") + std::string(40 * kMiB, '\0');
  const auto file = std::make_shared<CountingSource>(
      memory(fileOf([&](Writer& out) { out.addExecutable({.name = "sh"}, code); })));
  EXPECT_EQ(code::describe(Reader(file).executable())->format, "elf");
  EXPECT_LT(file->bytes, 10 * kMiB);
}

}  // namespace
}  // namespace poppack::test
