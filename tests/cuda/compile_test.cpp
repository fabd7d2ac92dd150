#include "cuda/mock_driver.hpp"
#include "poppack/cache_upkeep.hpp"
#include "poppack/code.hpp"
#include "poppack/cuda.hpp"
#include "support/samples.hpp"

namespace poppack::test {
namespace {

const fs::path kToolkit = POPPACK_CUDA_KIT "/nvidia/cu13";
constexpr const char* kFill = "template <typename T> __global__ void fill(T* p) { *p = VALUE; }\n";

// CTest gives each test a process, which chooses its NVRTC at the first compile.
class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    NEED_GPU_COMPILERS();
    setenv("POPPACK_NVRTC", (kToolkit / "lib/libnvrtc.so.13").c_str(), 1);
  }

  cuda::Compiled compile(const cuda::Code& code) const {
    return cuda::compile(cache::Cache({.directory = dir / "cache"}), code);
  }
  // The PTX, which must come from a miss and then from a hit.
  std::string freshPtx(const cuda::Code& code) const {
    const cuda::Compiled first = compile(code);
    const cuda::Compiled second = compile(code);
    EXPECT_FALSE(first.wasHit());
    EXPECT_TRUE(second.wasHit());
    EXPECT_EQ(first.executable().digest(), second.executable().digest());
    return second.executable().loadText();
  }

  TempDir dir;
  cuda::Code fill{.source = kFill,
                  .arch = "compute_80",
                  .options = {"-DVALUE=1234"},
                  .nameExpressions = {"fill<int>"}};
};

TEST_F(Nvrtc, EachInputIsInTheKey) {
  EXPECT_THAT(freshPtx(fill), HasSubstr("1234"));
  fill.options = {"-DVALUE=2345"};
  EXPECT_THAT(freshPtx(fill), HasSubstr("2345"));
  fill.arch = "compute_90a";
  EXPECT_THAT(freshPtx(fill), HasSubstr(".target sm_90a"));
  fill.nameExpressions = {"fill<long>"};
  EXPECT_THAT(freshPtx(fill), HasSubstr("_Z4fillIl"));
  fill.options = {};
  fill.source = "#include \"value.h\" // Gr\xFC\xDF\n" + fill.source;
  for (const std::string value : {"3456", "4567"}) {
    fill.headers = {{"value.h", "#define VALUE " + value}};
    EXPECT_THAT(freshPtx(fill), HasSubstr(value));
  }
}

TEST_F(Nvrtc, AnEntryHasTheWarningsButNoSourceOrOptions) {
  fill.source += "__global__ void idle() { int unused; /* hush */ }\n";
  fill.options.emplace_back("-DTOKEN=hush");
  compile(fill);
  EXPECT_THAT(compile(fill).log(), HasSubstr("kernel.cu(2): warning"));
  cache::writePack(std::vector{dir / "cache"}, dir / "pack.pop");
  EXPECT_THAT(readFile(dir / "pack.pop"), Not(HasSubstr("hush")));
}

TEST_F(Nvrtc, CodeThatCannotBeCachedCompilesWhereSignaturesAreRequired) {
  fill.source += "__device__ char when[] = __DATE__;";
  setenv("POPPACK_TRUSTED_KEYS", "", 1);
  EXPECT_THAT(compile(fill).executable().loadText(), HasSubstr("1234"));
  unsetenv("POPPACK_TRUSTED_KEYS");
}

TEST_F(Nvrtc, HeadersOnDiskAreInTheKeyHoweverTheyAreFound) {
  const std::string folder = dir / "in c";
  fs::create_directory(folder);
  writeFile(dir / "in c/outer.h", "#include \"../inner.h\"\n");
  const std::string including = "#include \"outer.h\"\n" + fill.source;
  int value = 1000;
  for (const cuda::Code& way : std::vector<cuda::Code>{
           {.source = including, .options = {"-I" + folder}},
           {.source = including, .options = {"-I", folder}},
           {.source = "__device__ auto s = R\"(\n/*\n)\";\n" + including,
           .options = {"-I", folder}},
           {.source = including, .options = {"--include-path=" + folder}},
           {.source = including, .name = folder + "/k.cu"},
           {.source = kFill, .options = {"--pre-include=" + folder + "/outer.h"}},
           {.source = "#include <given.h>\n" + fill.source,
           .options = {"-I" + folder},
           .headers = {{"given.h", "#include <outer.h>"}}}}) {
    cuda::Code code = way;
    code.arch = fill.arch;
    code.nameExpressions = fill.nameExpressions;
    for (int edit = 0; edit < 2; ++edit) {
      writeFile(dir / "inner.h", "#define VALUE " + std::to_string(++value));
      EXPECT_THAT(freshPtx(code), HasSubstr(std::to_string(value)));
    }
  }
}

TEST_F(Nvrtc, EachOfManyHeadersIsInTheKey) {
  const auto header = [&](int number) { return dir / (std::to_string(number) + ".h"); };
  for (int i = 0; i < 100; ++i) {
    writeFile(header(i), "");
    fill.source = "#include <" + header(i).filename().string() + ">\n" + fill.source;
  }
  fill.options = {"-I" + header(0).parent_path().string() + "//"};
  for (const int edited : {0, 50, 99}) {
    writeFile(header(edited), "#define VALUE " + std::to_string(7000 + edited));
    EXPECT_THAT(freshPtx(fill), HasSubstr(std::to_string(7000 + edited)));
    writeFile(header(edited), "");
  }
}

TEST_F(Nvrtc, ANewFolderThatHidesAHeaderMisses) {
  fs::create_directory(dir / "first");
  fill.source = "#include <lib/value.h>\n" + fill.source;
  fill.options = {"-I" + (dir / "first").string(), "-I" + (dir / "second").string()};
  for (const auto& [place, value] : {std::pair("second", "8001"), {"first", "8002"}}) {
    fs::create_directories(dir / place / "lib");
    writeFile(dir / place / "lib/value.h", std::string("#define VALUE ") + value);
    EXPECT_THAT(freshPtx(fill), HasSubstr(value));
  }
}

TEST_F(Nvrtc, AnEditThatChangesWhatAHeaderIncludesIsFollowed) {
  fill.source = "#include \"" + (dir / "outer.h").string() + "\"\n" + fill.source;
  fill.options = {};
  int value = 9000;
  for (const std::string inner : {"a.h", "b.h", "b.h"}) {
    writeFile(dir / "outer.h", "#include \"" + inner + "\"\n");
    writeFile(dir / inner, "#define VALUE " + std::to_string(++value));
    EXPECT_THAT(freshPtx(fill), HasSubstr(std::to_string(value)));
  }
}

TEST_F(Nvrtc, TheToolkitsOwnHeadersCanBeCached) {
  const cuda::Code code{.source =
                            "#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n#include "
                            "<cub/block/block_reduce.cuh>\n"
                            "__global__ void sum(__half* p) { *p = cub::BlockReduce<float, "
                            "32>().Sum(p[threadIdx.x]); }",
                        .arch = "compute_80",
                        .options = {"-I" + (kToolkit / "include").string(),
                                    "-I" + (kToolkit / "include/cccl").string()}};
  EXPECT_THAT(freshPtx(code), HasSubstr("shfl"));
}

TEST_F(Nvrtc, WhatCannotBeKeyedIsCompiledEachTime) {
  fill.source =
      "#define NAME \"" + (dir / "value.h").string() + "\"\n#include NAME\n" + fill.source;
  fill.options = {};
  for (const std::string value : {"1234", "2345"}) {
    writeFile(dir / "value.h", "#define VALUE " + value);
    EXPECT_THAT(compile(fill).executable().loadText(), HasSubstr(value));
  }
  EXPECT_FALSE(compile(fill).wasHit());
}

TEST_F(Nvrtc, AnotherBuildOfTheCompilerMisses) {
  if (readFile("/proc/self/maps").find("libnvrtc") != std::string::npos)
    GTEST_SKIP() << "run it alone";
  EXPECT_EQ(inChildProcess([&] {
              setenv("POPPACK_NVRTC", POPPACK_CUDA_KIT "/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", 1);
              EXPECT_THAT(freshPtx(fill), HasSubstr("V12.8"));
            }),
            0);
  EXPECT_EQ(inChildProcess([&] {
              setenv("POPPACK_NVRTC", (dir / "absent.so").c_str(), 1);
              EXPECT_ERROR(compile(fill), Unsupported, "POPPACK_NVRTC", "absent.so");
            }),
            0);
  EXPECT_THAT(freshPtx(fill), HasSubstr("V13.0"));
}

TEST_F(Nvrtc, ErrorsNameTheCauseAndWarningsSurviveAHit) {
  EXPECT_ERROR(compile({.source = "wrong;", .arch = "sm_80"}), Driver, "kernel.cu(1): error");
  EXPECT_ERROR(compile({.arch = "sm_11"}), Driver, "sm_11");
  EXPECT_ERROR(compile({.arch = "80"}), InvalidArgument, "such as sm_90");
  EXPECT_ERROR(compile({.arch = "sm_80", .options = {"-arch=sm_90"}}), InvalidArgument,
               "Code::arch");
  EXPECT_ERROR(compile({.source = std::string("a\0b", 3), .arch = "sm_80"}), InvalidArgument,
               "zero byte");
  const cuda::Code warns{.source = "__global__ void k() { int unused; }", .arch = "sm_80"};
  compile(warns);
  EXPECT_THAT(compile(warns).log(), HasSubstr("unused"));
}

TEST_F(Nvrtc, ASavedModuleIsRealCodeAndKeepsItsNames) {
  mockDriver() = {.capability = 90};
  Writer out(dir / "k.pop");
  cuda::saveModule(out, {.name = "k"}, compile(fill));
  fill.arch = "";
  compile(fill);
  cuda::saveModule(out, {.name = "k"}, compile(fill));
  out.close();

  const Reader reader(dir / "k.pop");
  const Section cubin = cuda::Module(reader, "k").executable();
  EXPECT_EQ(cubin.descriptor().target, cudaTarget("sm_90a"));
  EXPECT_EQ(code::describe(cubin)->target, cudaTarget("sm_90a"));
  writeFile(dir / "k.cubin", cubin.loadText());
  const std::string dump = "cd '" + dir.path().string() + "' && '" +
                           (kToolkit / "bin/cuobjdump").string() + "' -elf k.cubin > dump";
  ASSERT_EQ(std::system(dump.c_str()), 0);
  EXPECT_THAT(readFile(dir / "dump"),
              testing::AllOf(HasSubstr("sm=90a"), HasSubstr("_Z4fillIiEvPT_")));

  mockDriver().cubinRefusal = 200;
  cuda::Module(reader, "k").function("fill<int>");
  EXPECT_EQ(mockDriver().kernel, "_Z4fillIiEvPT_");
  EXPECT_THAT(mockDriver().texts,
              ElementsAre(reader.executable("k", cudaTarget("compute_80")).loadText()));
}

}  // namespace
}  // namespace poppack::test
