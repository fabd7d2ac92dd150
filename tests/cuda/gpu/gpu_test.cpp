#include "gpu.hpp"

#include <algorithm>
#include <thread>

#include "poppack/code.hpp"
#include "support/samples.hpp"

namespace poppack::test {
namespace {

// The kernel tells which architecture it was compiled for.
constexpr const char* kSource = R"(
  template <typename T> __global__ void add(T* p) { p[threadIdx.x] += __CUDA_ARCH__ / 10; }
  extern "C" __global__ void negate(float* p) { p[threadIdx.x] *= -1; })";

class CudaGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!useGpu()) GTEST_SKIP() << "there is no NVIDIA GPU";
    NEED_GPU_COMPILERS();
    capability = capabilityOfGpu();
    if (capability < 80) GTEST_SKIP() << "the GPU is older than sm_80";
    own = "sm_" + std::to_string(capability);
    best = own + (capability >= 90 ? "a" : "");
  }

  cuda::Compiled compile(const std::string& arch) const {
    return cuda::compile(cache,
                         {.source = kSource, .arch = arch, .nameExpressions = {"add<float>"}});
  }
  void save(Writer& out, const std::string& arch) const {
    cuda::saveModule(out, {.name = "k"}, compile(arch));
  }
  static std::string archOf(const Section& section) {
    return section.descriptor().target.properties.at("arch");
  }
  static bool fits(const std::string& arch) {
    return std::ranges::any_of(cuda::currentTargets(), [&](const Target& target) {
      return target.properties.at("arch") == arch;
    });
  }
  static void expectToRun(const cuda::Module& module, const std::string& arch) {
    EXPECT_EQ(archOf(module.executable()), arch);
    const float number = std::stof(arch.substr(arch.find('_') + 1));
    EXPECT_THAT(launch(module.function("add<float>"), {1, 2}), ElementsAre(number + 1, number + 2))
        << arch;
  }

  TempDir dir;
  cache::Cache cache{{.directory = dir / "cache"}};
  int capability = 0;
  std::string own;
  std::string best;
};

TEST_F(CudaGpu, RunsCodeForItselfAfterAMissAndAfterAHit) {
  EXPECT_EQ(cuda::currentTargets(), targetsOf(own));
  for (const bool isHit : {false, true}) {
    const cuda::Compiled compiled = compile("");
    EXPECT_EQ(compiled.wasHit(), isHit);
    const cuda::Module module(compiled.executable());
    expectToRun(module, best);
    EXPECT_THAT(launch(module.function("negate"), {3, -4}), ElementsAre(-3, 4));
    EXPECT_ERROR(module.function("add<int>"), NotFound, "no kernel");
  }
}

TEST_F(CudaGpu, LoadsExactlyTheArchitecturesThatTargetsOfGives) {
  for (const char* number : {"75", "80", "86", "87", "89", "90", "90a", "100", "100a", "100f",
                             "103", "110", "120", "120f", "121"}) {
    for (const std::string prefix : {"sm_", "compute_"}) {
      const std::string arch = prefix + number;
      SCOPED_TRACE(arch);
      const Section code = compile(arch).executable();
      if (fits(arch)) {
        expectToRun(cuda::Module(code), arch);
      } else {
        EXPECT_ERROR(cuda::Module{code}, Driver, "cannot load");
      }
    }
  }
}

TEST_F(CudaGpu, GetsTheBestVariantWithoutAWarning) {
  const CapturedLog log;
  std::vector<std::string> archs{capability < 90 ? "sm_90" : "sm_80"};
  for (const std::string& better :
       {std::string("compute_75"), std::string("compute_80"), own, best}) {
    if (better == archs.back()) continue;
    archs.push_back(better);
    const std::string file = fileOf([&](Writer& out) {
      for (const std::string& arch : archs) save(out, arch);
    });
    expectToRun(cuda::Module(Reader(memory(file)), "k"), better);
  }
  EXPECT_THAT(log.messages(), ElementsAre());
}

TEST_F(CudaGpu, FallsBackFromEachKindOfCodeThatTheDriverRefuses) {
  const std::string ptx = compile("compute_80").executable().loadText();
  std::string tooNew = ptx;
  tooNew.insert(tooNew.find(".version ") + 9, "9");
  const std::map<std::string, std::string> refused{
      {"a cubin for another GPU", compile("sm_75").executable().loadText()},
      {"PTX that is newer than the driver", tooNew},
      {"PTX for another GPU",
       compile(capability == 90 ? "compute_100a" : "compute_90a").executable().loadText()},
      {"malformed PTX", ptx + "nonsense"},
      {"no code at all", "nonsense"}};
  for (const auto& [what, code] : refused) {
    SCOPED_TRACE(what);
    const CapturedLog log;
    const std::string file = fileOf([&, &code = code](Writer& out) {
      out.addExecutable({.name = "k", .target = cudaTarget(own)}, code);
      save(out, "compute_75");
    });
    expectToRun(cuda::Module(Reader(memory(file)), "k"), "compute_75");
    EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("CUDA_ERROR_")));
  }
}

TEST_F(CudaGpu, RunsAFatbinOfNvcc) {
  for (const char* name : {"zstd.fatbin", "lz4.fatbin"}) {
    const std::string fatbin = readFile(sample(name));
    const code::Description found = code::describe(*memory(fatbin)).value();
    const std::string file = fileOf([&](Writer& out) {
      for (const code::Description& image : found.images) {
        out.addExecutable({.name = "k", .format = found.format, .target = image.target}, fatbin);
      }
    });
    const cuda::Module module(Reader(memory(file)), "k");
    EXPECT_THAT(launch(module.function("scale"), {3, -4}), ElementsAre(6, -8)) << name;
  }
}

TEST_F(CudaGpu, AThreadNeedsAContextToLoadAModuleButNotToDropIt) {
  const Section code = compile("").executable();
  std::optional<cuda::Module> module(code);
  std::thread([&] {
    EXPECT_ERROR(cuda::currentTargets(), Driver, "make a CUDA context current");
    EXPECT_ERROR(cuda::Module{code}, Driver, "INVALID_CONTEXT");
    module.reset();
  }).join();
  expectToRun(cuda::Module(code), best);
}

}  // namespace
}  // namespace poppack::test
