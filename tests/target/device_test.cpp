// The lists themselves are held to the registry by the conformance suite.

#include "support/samples.hpp"

namespace poppack::test {
namespace {

// Each payload is its architecture.
Reader fileFor(std::initializer_list<std::string> archs) {
  return Reader(memory(fileOf([&](Writer& out) {
    for (const std::string& arch : archs)
      out.addExecutable({.name = "k", .target = cudaTarget(arch)}, arch);
  })));
}

TEST(Device, GetsTheBestCodeThatItRuns) {
  const Reader reader = fileFor({"compute_80", "sm_80", "sm_86", "sm_90a", "sm_100f"});
  for (const auto& [device, best] : {std::pair("sm_89", "sm_86"),
                                     {"sm_90", "sm_90a"},
                                     {"sm_103", "sm_100f"},
                                     {"sm_87", "compute_80"},
                                     {" SM_120 ", "compute_80"}}) {
    EXPECT_EQ(reader.executableFor("k", targetsOf(device)).loadText(), best) << device;
  }
  EXPECT_ERROR(reader.executableFor("k", targetsOf("sm_75")), NotFound,
               "runs sm_75, sm_70, compute_75,", "there is", "arch=compute_80", "arch=sm_90a");
}

TEST(Device, OneTargetStillMeansOnlyThatTarget) {
  const Reader reader = fileFor({"sm_80"});
  EXPECT_ERROR(reader.executable("k", {cudaTarget("sm_86")}), NotFound, "fits");
}

TEST(Device, ATieAmongWorseVariantsIsNoError) {
  const Reader reader(memory(fileOf([](Writer& out) {
    out.addExecutable({.name = "k", .target = cudaTarget("sm_86")}, "best"sv);
    out.addExecutable({.name = "k", .target = {{{"api", "cuda"}}}}, "one"sv);
    out.addExecutable({.name = "k", .target = {{{"vendor", "nvidia"}}}}, "other"sv);
  })));
  EXPECT_EQ(reader.executableFor("k", targetsOf("sm_89")).loadText(), "best");
  EXPECT_ERROR(reader.executableFor("k", targetsOf("sm_80")), Ambiguous, "equally");
}

TEST(Device, TermsBelongToTheDeviceBeforeThem) {
  const Targets both = targetsOf("aarch64, +sve, sm_90, driver = 550");
  EXPECT_EQ(both.front().toString(), "api=native,arch=aarch64,+fp,+simd,+sve");
  EXPECT_EQ(both[1].toString(), "api=cuda,arch=sm_90a,driver=550,vendor=nvidia");
}

TEST(Device, AnUnknownNameIsRefused) {
  for (const char* name :
       {"", "sm_", "sm_a", "sm_9", "sm_8.9", "sm_-80", "compute_80", "gfx", "gfx90a:xnack",
        "gfx90a:xnack+:xnack-", "gfx9-generic", "x86-64-v5", "+fp8", "host,", "arch=sm_90"}) {
    EXPECT_ERROR(targetsOf(name), InvalidArgument, "no device is called") << name;
  }
  EXPECT_ERROR(targetsOf("sm_90,arch=sm_80"), InvalidArgument, "cannot follow");
}

#ifdef __x86_64__
TEST(Device, TheHostHasTheFeaturesThatTheKernelLists) {
  const std::string all = readFile("/proc/cpuinfo");
  const std::size_t begin = all.find("\nflags");
  const std::string flags = all.substr(begin, all.find('\n', begin + 1) - begin) + ' ';
  const Targets host = targetsOf("host");
  for (const auto& [ours, theirs] : {std::pair("sse3", "pni"),
                                     {"pclmul", "pclmulqdq"},
                                     {"sse4.1", "sse4_1"},
                                     {"sse4.2", "sse4_2"},
                                     {"sahf", "lahf_lm"},
                                     {"lzcnt", "abm"},
                                     {"bmi", "bmi1"},
                                     {"sha", "sha_ni"},
                                     {"avxvnni", "avx_vnni"},
                                     {"avx512vnni", "avx512_vnni"},
                                     {"avx512bf16", "avx512_bf16"},
                                     {"avx512fp16", "avx512_fp16"},
                                     {"avx512vbmi2", "avx512_vbmi2"},
                                     {"avx512bitalg", "avx512_bitalg"},
                                     {"avx512vpopcntdq", "avx512_vpopcntdq"}}) {
    EXPECT_EQ(host[0].features.contains(ours),
              flags.find(' ' + std::string(theirs) + ' ') != flags.npos)
        << ours;
  }
  for (const std::string name :
       {"ssse3",    "cx16",     "movbe",      "popcnt",    "aes",      "xsave",
        "bmi2",     "adx",      "gfni",       "fma",       "avx",      "f16c",
        "avx2",     "vaes",     "vpclmulqdq", "avx512f",   "avx512dq", "avx512ifma",
        "avx512cd", "avx512bw", "avx512vl",   "avx512vbmi"}) {
    EXPECT_EQ(host[0].features.contains(name), flags.find(' ' + name + ' ') != flags.npos) << name;
  }
  EXPECT_EQ(host.back().properties.at("arch"), "x86_64");
}
#endif

TEST(Device, AModelKeepsWhatIsForAnotherOfItsDevices) {
  const Reader reader(memory(fileOf([&](Writer& out) {
    out.addExecutable({.name = "net", .target = cudaTarget("sm_80")}, "code"sv);
    out.addMetadata({.program = "net"}, {});
    out.addOpaque({.name = "table", .target = {{{"api", "native"}}}}, "host"sv);
  })));
  EXPECT_EQ(Model(reader, {.targets = targetsOf("host,sm_89")}).opaques().size(), 1);
}

TEST(Device, AModelTakesTheWeightsOfTheCodeThatItChose) {
  const TensorInfo byte{ElementType::U8, {1}};
  const auto file = [&](const Target& code) {
    return Reader(memory(fileOf([&](Writer& out) {
      out.addExecutable({.name = "net", .target = code}, "code"sv);
      out.addMetadata({.program = "net"}, {});
      out.addTensor({.name = "w", .target = cudaTarget("sm_80")}, byte, "0"sv);
      out.addTensor({.name = "w", .target = cudaTarget("sm_86")}, byte, "6"sv);
    })));
  };
  const ModelOptions options{.targets = targetsOf("sm_89")};
  EXPECT_EQ(Model(file(cudaTarget("sm_80")), options).tensor("w").loadText(), "0");
  EXPECT_EQ(Model(file({}), options).tensor("w").loadText(), "6");
}

}  // namespace
}  // namespace poppack::test
