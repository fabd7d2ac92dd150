#include "poppack/code.hpp"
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
      {"with_kernels.o", "elf api=native,arch=x86_64 [fatbin api=cuda]"},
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

TEST(Describe, ReadsLittleOfALargePayload) {
  const std::string code = readFile("/bin/sh") + std::string(40 * kMiB, '\0');
  const auto file = std::make_shared<CountingSource>(
      memory(fileOf([&](Writer& out) { out.addExecutable({.name = "sh"}, code); })));
  EXPECT_EQ(code::describe(Reader(file).executable())->format, "elf");
  EXPECT_LT(file->bytes, 10 * kMiB);
}

}  // namespace
}  // namespace poppack::test
