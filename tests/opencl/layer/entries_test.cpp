#include "opencl/layer/layered.hpp"

namespace poppack::test {
namespace {

class Entries : public Layered {
 protected:
  /// Whether PoCL says that it ran its back end during `command`.
  bool generatesCode(const std::string& command) const {
    const Outcome outcome = play("export POCL_DEBUG=llvm; " + command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err.find("llvm_codegen") != std::string::npos;
  }
};

TEST_F(Entries, AHitLeavesNothingToCompileAndANewLaunchUpgradesTheEntry) {
  EXPECT_TRUE(generatesCode("cached source fill.cl -DN=1 4"));
  EXPECT_FALSE(generatesCode("cached source fill.cl -DN=1 4"));
  EXPECT_EQ(counted("incomplete"), 0);

  printed("cached source fill.cl -DN=1 8");
  EXPECT_EQ(counted("incomplete"), 1);
  EXPECT_FALSE(generatesCode("cached source fill.cl -DN=1 4 8"));
  EXPECT_EQ(counted("incomplete"), 1);
  EXPECT_EQ(counted("entries"), 1);
}

TEST_F(Entries, RecordsEveryLaunchAlsoWherePoclHadItsCodeAlready) {
  const std::string probe = " opencl_probe source fill.cl -DN=1 /1 /2 1 2 /3 /4 /5";
  printed("export POCL_CACHE_DIR=$PWD/warm;" + probe + "; popcache run --" + probe);
  EXPECT_FALSE(generatesCode("cold popcache run --require-hits --" + probe));
}

TEST_F(Entries, ALocalSizeThatPoclChoosesHoldsForOneNumberOfCores) {
  const std::string probe = " popcache run -- opencl_probe source fill.cl -DN=1 /4096";
  printed("POCL_MAX_PTHREAD_COUNT=1 cold" + probe);
  EXPECT_TRUE(generatesCode("POCL_MAX_PTHREAD_COUNT=8 cold" + probe));
  EXPECT_EQ(counted("incomplete"), 1);
}

TEST_F(Entries, ALaunchWhoseCodeCannotBeCapturedStaysIncomplete) {
  writeKernel("sizeof __FILE_NAME__");
  printed("cached source fill.cl ''");
  EXPECT_TRUE(generatesCode("cached source fill.cl ''"));
  EXPECT_EQ(counted("incomplete"), 1);
}

TEST_F(Entries, ExitWaitsForTheCaptureOfAnotherThread) {
  printed("cold timeout 60 popcache run -- opencl_probe leaving");
  writeFile(dir / "fill.cl", "kernel void fill(global int* out) { out[get_global_id(0)] = N; }\n");
  EXPECT_EQ(printed("cold popcache run --require-hits -- opencl_probe source fill.cl -DN=14"),
            "14\n");
}

TEST_F(Entries, DamageNeverReachesTheDriver) {
  printed("cached source fill.cl -DN=1");
  for (const std::string damage :
       {"truncate -s 9000 $entry", "echo damage | dd of=$entry bs=1 seek=9000 conv=notrunc"}) {
    compiles();
    const Outcome outcome =
        play("entry=$(find cache -name '*.pop'); " + damage + "; cached source fill.cl -DN=1");
    EXPECT_EQ(outcome.out, "1\n");
    EXPECT_EQ(compiles(), 1U);
    printed("popcache verify");
  }
}

TEST_F(Entries, ABinaryThatTheDriverRefusesIsRebuiltAndReplaced) {
  const std::string inode = "stat -c %i $(find cache -name '*.pop')";
  const std::string before = printed(
      "cached source fill.cl -DN=1 >&2; ln $(find cache -name "
      "'*.pop') keeps-the-inode; " +
      inode);
  compiles();
  EXPECT_EQ(printed("SHIM_REFUSE=/ cached source fill.cl -DN=1"), "1\n");
  EXPECT_EQ(compiles(), 1U);
  EXPECT_NE(printed(inode), before);
  EXPECT_THAT(printed("popcache why"), HasSubstr("CL_INVALID_BINARY"));
  EXPECT_EQ(printed("cached source fill.cl -DN=1"), "1\n");
  EXPECT_EQ(compiles(), 0U);
}

TEST_F(Entries, EightProcessesCompileEachKeyOnce) {
  const std::string eight = R"(
    for i in 1 2 3 4 5 6 7 8; do
      $start popcache run -- opencl_probe source fill.cl -DN=$((i % 2 + base)) >out.$i &
      jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait $job; done
    cat out.? | tr -d '\n')";
  EXPECT_EQ(printed("base=1 start=cold" + eight), "21212121");
  EXPECT_EQ(compiles(), 2U);
  // As users run them: PoCL's own cache is shared too.
  EXPECT_EQ(printed("base=3 start=" + eight), "43434343");
  EXPECT_EQ(compiles(), 2U);
}

TEST_F(Entries, APackGivesOnlyHitsFromAnotherDirectoryReadOnly) {
  writeKernel("N", "#include <n.h>");
  printed(R"(
    mkdir -p made/inc; echo '#define N 7' >made/inc/n.h; mv fill.cl made; cd made
    cached source fill.cl "-I$PWD/inc" 4 8
    popcache pack -o kernels.pop
    cd ..; mv made shipped; rm -r cache)");
  compiles();
  const std::string shipped =
      "cd shipped; cold popcache run --read-only --path kernels.pop --require-hits -- "
      "opencl_probe source fill.cl \"-I$PWD/inc\" 4 8";
  EXPECT_EQ(printed(shipped), "7\n7\n");
  EXPECT_FALSE(generatesCode(shipped));
  EXPECT_EQ(compiles(), 0U);
  EXPECT_FALSE(fs::exists(dir / "cache"));
}

TEST_F(Entries, RequireHitsFailsOnAnyCompileAndNamesIt) {
  const auto failure = [&](const std::string& arguments) {
    const Outcome outcome = play("cold popcache run --require-hits -- opencl_probe " + arguments);
    EXPECT_EQ(outcome.status, 1) << arguments;
    return outcome.err;
  };
  EXPECT_THAT(failure("source fill.cl -DN=1"), HasSubstr("1 compile"));
  printed("cold popcache run --require-hits -- opencl_probe source fill.cl -DN=1");
  EXPECT_THAT(failure("source fill.cl -DN=1 8"), HasSubstr("fill local 8"));
  EXPECT_THAT(failure("source fill.cl -DN=2"), HasSubstr("-DN=2"));
  EXPECT_THAT(failure("linking"),
              testing::AllOf(HasSubstr("clCompileProgram"), HasSubstr("clLinkProgram")));
}

TEST_F(Entries, ACacheThatCannotBeWrittenCostsOneWarning) {
  const Outcome outcome = play("POPPACK_CACHE_DIR=fill.cl/cache cached rebuilds");
  EXPECT_EQ(outcome.out, printed("bare rebuilds"));
  const std::size_t first = outcome.err.find("poppack: warning");
  EXPECT_NE(first, std::string::npos);
  EXPECT_EQ(outcome.err.rfind("poppack: warning"), first) << outcome.err;
}

TEST_F(Entries, DoctorTellsALoadedLayerFromAMisspeltOne) {
  printed("cold popcache doctor");
  const Outcome outcome =
      play("OPENCL_LAYERS=$PWD/libpoppack_opencl_layer.so cold popcache doctor");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("libpoppack_opencl_layer.so"));
}

class RealProgram : public Entries, public testing::WithParamInterface<const char*> {};

TEST_P(RealProgram, IsRightOnAMissAndCompilesNothingOnAHit) {
  const std::string program = GetParam();
#ifdef __SANITIZE_ADDRESS__
  if (program.ends_with(".py'")) GTEST_SKIP() << "Python cannot load a sanitized layer";
#endif
  EXPECT_THAT(printed("cold popcache run -- " + program), testing::EndsWith("right\n"));
  EXPECT_GT(compiles(), 0U);
  EXPECT_FALSE(generatesCode("cold popcache run --require-hits -- " + program + " >hit"));
  EXPECT_THAT(readFile(dir / "hit"), testing::EndsWith("right\n"));
  EXPECT_EQ(compiles(), 0U);
}

INSTANTIATE_TEST_SUITE_P(Clblast, RealProgram, testing::Values("opencl_sgemm"));
INSTANTIATE_TEST_SUITE_P(Clfft, RealProgram, testing::Values("opencl_fft"));
INSTANTIATE_TEST_SUITE_P(Pyopencl, RealProgram,
                         testing::Values("'" POPPACK_PYTHON "' '" POPPACK_PYOPENCL_EXAMPLE "'"));

}  // namespace
}  // namespace poppack::test
