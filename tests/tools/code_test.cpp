#include "support/code_files.hpp"
#include "support/samples.hpp"
#include "support/shell.hpp"

namespace poppack::test {
namespace {

class CodeTools : public Shell {
 protected:
  void SetUp() override {
    NEED_GPU_COMPILERS();
    output("cp '" + shellPath(sample("")) + "'/* .");
  }

  std::string chosen(const std::string& file, const std::string& device) const {
    return output("popinspect extract " + file + " k -o - --device " + device);
  }

  // What lint says of a file with one executable.
  std::string linted(const std::string& code, const std::string& flags, int status) const {
    const Outcome outcome = run("poppack create f.pop --executable k=" + code + ' ' + flags +
                                "; popinspect lint f.pop");
    EXPECT_EQ(outcome.status, status) << code << ' ' << flags << ": " << outcome.out << outcome.err;
    return outcome.out;
  }
};

TEST_F(CodeTools, OneCommandMakesAFatFile) {
  output(
      "cat sm_86.cubin | poppack create fat.pop --detect --executable k=- --executable "
      "k=compute_80.ptx "
      "--executable k=sm_90a.cubin --executable k=" +
      std::string(kOnWindows ? "sm_100f.cubin" : "<(cat sm_100f.cubin)") +
      " --executable k=zstd.bundle");
  for (const auto& [device, best] : {std::pair("sm_89", "sm_86.cubin"),
                                     {"sm_90", "sm_90a.cubin"},
                                     {"sm_103", "sm_100f.cubin"},
                                     {"sm_80", "compute_80.ptx"},
                                     {"gfx942:xnack-", "zstd.bundle"},
                                     {"gfx90a:xnack+", "zstd.bundle"}}) {
    EXPECT_TRUE(sameBytes(chosen("fat.pop", device), readFile(dir / best))) << device;
  }
  EXPECT_THAT(complaint("popinspect extract fat.pop k -o - --device sm_75"),
              HasSubstr("runs sm_75"));
  EXPECT_THAT(complaint("popinspect check fat.pop --device gfx90a:xnack-"),
              HasSubstr("gfx90a:xnack+"));
  EXPECT_THAT(complaint("popinspect check fat.pop --device 8.9", 2), HasSubstr("such as sm_89"));
  EXPECT_EQ(output("popinspect lint fat.pop"), "fat.pop: no problems\n");

  output("poppack repack fat.pop -o slim.pop --device sm_89 --device gfx942");
  EXPECT_EQ(listed("slim.pop").size(), 2);
  EXPECT_EQ(chosen("slim.pop", "gfx942"), chosen("fat.pop", "gfx942"));
  EXPECT_EQ(output("popinspect check slim.pop --device sm_89"), output("popinspect check fat.pop"));
  EXPECT_THAT(complaint("poppack repack fat.pop -o none.pop --device sm_75"),
              HasSubstr("runs sm_75"));
}

TEST_F(CodeTools, DetectionFillsInOnlyWhatTheFlagsLeaveOut) {
  output("poppack create f.pop --detect --executable k=zstd.fatbin --target arch=sm_86,+fp8");
  EXPECT_THAT(output("popinspect f.pop"), HasSubstr("fatbin; for api=cuda,arch=sm_86,+fp8"));
  EXPECT_EQ(listed("f.pop").size(), 1);
  EXPECT_THAT(complaint("poppack create g.pop --detect --executable k=k.cu"),
              HasSubstr("k.cu: --detect knows"));
  EXPECT_FALSE(fs::exists(dir / "g.pop"));
}

TEST_F(CodeTools, AProgramWithPartsHasOneHashThroughEveryRewrite) {
  output(
      "poppack create f.pop --detect --executable net=/bin/sh --part net/k=sm_80.cubin --part "
      "net/k=sm_90a.cubin");
  const std::string hash = output("popinspect check f.pop --device host,sm_90");
  output(
      "popinspect unpack f.pop -o parts; poppack create again.pop --manifest parts/manifest.json");
  output("poppack repack f.pop -o slim.pop --device host,sm_86");
  EXPECT_THAT(complaint("poppack repack f.pop -o half.pop --device host"),
              HasSubstr("lack \"net/k\""));
  EXPECT_THAT(complaint("poppack repack f.pop -o half.pop --drop net"), HasSubstr("lack \"net\""));
  EXPECT_EQ(output("popinspect check again.pop"), hash);
  EXPECT_EQ(output("popinspect check slim.pop"), hash);
  EXPECT_EQ(listed("slim.pop").size(), 2);
  output(
      "poppack repack f.pop -o empty.pop --drop-program net; poppack repack f.pop -o orphan.pop "
      "--drop net --allow-split-programs");
  EXPECT_TRUE(listed("empty.pop").empty());
  EXPECT_THAT(run("popinspect lint orphan.pop").out, HasSubstr("error: the part \"net/k\""));
  EXPECT_THAT(complaint("poppack create g.pop --part k=dir/sm_80.cubin", 2),
              HasSubstr("PROGRAM/NAME=PATH"));
}

TEST_F(CodeTools, TheListingShowsTheRealCode) {
  output(
      "head -c 100 sm_80.cubin > cut; poppack create f.pop --compress --format elf "
      "--executable a=lz4.fatbin --executable b=k.cu --executable c=cut");
  const std::string text = output("popinspect f.pop");
  EXPECT_THAT(
      text,
      HasSubstr(
          "\"a\" is fatbin\n    images: cubin for sm_80, ptx 9.0 for compute_80, cubin for sm_90a\n"
          "    entry points: void fill<int>(int*), scale\n"));
  EXPECT_THAT(text, HasSubstr("\"c\" is unreadable"));
  const std::vector<Attributes> sections = listed("f.pop");
  const auto& code = sections[0].at("code").as<Attributes>();
  EXPECT_EQ(code.at("entry_points"), Attribute(Attribute::List{"_Z4fillIiEvPT_", "scale"}));
  EXPECT_EQ(code.at("images").as<Attribute::List>().size(), 3);
  EXPECT_EQ(sections[1].at("code"), nullptr);
  EXPECT_TRUE(sections[2].at("code").as<Attributes>().contains("error"));
  EXPECT_FALSE(listed("--no-code f.pop")[0].contains("code"));
}

TEST_F(CodeTools, TheImagesOfAFatbinAreThoseThatCuobjdumpLists) {
  output("poppack create f.pop --executable k=zstd.fatbin");
  const std::string ours =
      output("popinspect f.pop | grep images: | grep -oE '(sm|compute)_[0-9a-f]+' | cut -d_ -f2");
  EXPECT_EQ(ours, output("'" POPPACK_CUDA_KIT "/nvidia/cu13/bin/cuobjdump' -lelf -lptx zstd.fatbin "
                         "| grep -oE 'sm_[0-9a-f]+' | cut -d_ -f2"));
}

TEST_F(CodeTools, LintFailsOnALabelThatContradictsTheBytes) {
  for (const auto& [code, flags, cause] : std::vector<std::array<std::string, 3>>{
           {"sm_80.cubin", "--target arch=sm_90", "its arch is sm_90, but its code is for sm_80"},
           {"sm_80.cubin", "--target arch=compute_80", "sm_80"},
           {"sm_90a.cubin", "--target arch=sm_90", "sm_90a"},
           {"compute_100f.ptx", "--target arch=compute_100", "compute_100f"},
           {"compute_80.ptx", "--format cubin", "its bytes are ptx"},
           {"k.cu", "--format spirv", "its bytes are not"},
           {"zstd.fatbin", "--target arch=sm_75", "sm_80, compute_80, sm_90a"},
           {"gfx90a:xnack+.hsaco", "--target arch=gfx90a", "gfx90a:xnack+"},
           {"gfx942.hsaco", "--target api=cuda", "its code is for hip"},
           {"aarch64.o", "--target arch=x86_64", "aarch64"},
           {"aarch64.o", "--target arch=sm_80", "aarch64"},
#ifdef __x86_64__
           {"x86-64-v3.so", "--target arch=x86-64-v2", "x86-64-v3"},
#endif
       }) {
    EXPECT_THAT(linted(code, flags, 1),
                testing::AllOf(HasSubstr("error: executable"), HasSubstr(cause)));
  }
}

TEST_F(CodeTools, LintPassesALabelThatIsTrue) {
  for (const auto& [code, flags] : {std::pair("sm_100f.cubin", "--target arch=sm_100 --format elf"),
                                    {"zstd.fatbin", "--target arch=sm_89"},
                                    {"with_kernels.o", "--target api=cuda,arch=sm_80"},
                                    {"k.cu", "--format mine --target arch=sm_80"},
#ifdef __x86_64__
                                    {"x86_64.so", "--target arch=x86-64-v3"},
#endif
                                    {"k.spv", "--format spirv"}}) {
    EXPECT_THAT(linted(code, flags, 0), HasSubstr("no problems"));
  }
  EXPECT_THAT(linted("compute_80.ptx", "--target api=cuda", 0), HasSubstr("warning: "));
  EXPECT_THAT(linted("compute_80.ptx", "--target arch=sm_80", 0), HasSubstr("warning: "));
}

TEST_F(CodeTools, LintFailsOnFatbinsInARow) {
  output("cat zstd.fatbin lz4.fatbin > both");
  EXPECT_THAT(linted("both", "--detect", 1), HasSubstr("2 fatbins in a row"));
  EXPECT_THAT(linted("both", "--format mine --target arch=sm_80", 0), HasSubstr("no problems"));
  EXPECT_THAT(linted("with_kernels.o", "--target arch=sm_75", 0), HasSubstr("sm_80, compute_80"));
}

TEST_F(CodeTools, NoDeviceIsGivenCodeForAnUnknownOne) {
  for (const auto& [name, at] : {std::pair("i386.o", 18), {"gfx942.hsaco", 48}}) {
    std::string code = readFile(dir / name);
    code[at] = 0x7f;
    writeFile(dir / "odd", code);
    EXPECT_THAT(linted("odd", "--detect", 0), HasSubstr("no problems"));
    for (const std::string device : {"host", "sm_90", "gfx942"}) {
      complaint("popinspect check f.pop --device " + device);
    }
    EXPECT_THAT(linted("odd", "--target arch=sm_90", 1), HasSubstr("-127"));
  }
  EXPECT_THAT(linted("odd", "--detect --target arch=gfx1999", 0), HasSubstr("no problems"));
  writeFile(dir / "lto", fatbinOf({{kLto, 90, "IR"}}));
  EXPECT_THAT(linted("lto", "--detect --target arch=sm_90", 0), HasSubstr("no problems"));
  EXPECT_THAT(linted("lto", "--detect", 0), HasSubstr("no problems"));
  EXPECT_THAT(complaint("popinspect check f.pop --device sm_90"), HasSubstr("lto_90"));
  writeFile(dir / "odd", fatbinOf({{kUnknownKind, 90, "?"}}));
  EXPECT_THAT(complaint("poppack create f.pop --detect --executable k=odd"), HasSubstr("--target"));
}

TEST_F(CodeTools, TheListingNamesTheArchitecturesInHostCode) {
  EXPECT_THAT(output("poppack create f.pop --executable k=with_kernels.o; popinspect f.pop"),
              HasSubstr("images: fatbin for sm_80, compute_80\n"));
}

TEST_F(CodeTools, RepackTrimsAFatbinThatCuobjdumpCanRead) {
  const auto dump = [&](const std::string& arguments) {
    return output("'" POPPACK_CUDA_KIT "/nvidia/cu13/bin/cuobjdump' " + arguments);
  };
  for (const std::string file : {"zstd.fatbin", "lz4.fatbin"}) {
    output("poppack repack " + file + " -o out --device sm_90");
    EXPECT_EQ(dump("-elf -ptx out"), dump("-elf -arch sm_90a " + file));
    output("cat " + file + " | poppack repack - -o - --device sm_89 --device sm_120 > out");
    EXPECT_EQ(dump("-elf -ptx out"), dump("-elf -ptx -arch sm_80 " + file));
    output("cp " + file + " out");
    // Wine cannot replace a file that is open.
    output("poppack repack " + (kOnWindows ? file : "out") +
           " -o out --device sm_80 --device sm_90 --device sm_120");
    output("cmp out " + file);
  }
  EXPECT_THAT(complaint("poppack repack zstd.fatbin -o none --device sm_90 --device sm_75"),
              testing::AllOf(HasSubstr("arch=sm_75"), HasSubstr("compute_80, sm_80, sm_90a")));
  EXPECT_THAT(complaint("poppack repack with_kernels.o -o none --device sm_80"),
              HasSubstr("cannot be trimmed"));
  EXPECT_THAT(complaint("poppack repack sm_80.cubin -o none --device sm_80"),
              HasSubstr("only a fatbin"));
  EXPECT_THAT(complaint("poppack repack zstd.fatbin -o none"), HasSubstr("give --device"));
  EXPECT_THAT(complaint("poppack size zstd.fatbin", 2),
              HasSubstr("there is no verb \"size\"; the verbs are create, append, "));
  complaint("poppack repack zstd.fatbin -o none --device sm_80 --compress", 2);
  complaint("poppack repack zstd.fatbin -o none.pop --device sm_80", 2);
  complaint("poppack repack out -o out --device sm_80 --no-atomic", 2);
  EXPECT_FALSE(fs::exists(dir / "none"));
}

TEST_F(CodeTools, RepackTrimsABundle) {
  output(
      "poppack repack plain.bundle -o all --device gfx942 --device gfx90a:xnack+; cmp all "
      "plain.bundle");
  output(
      "poppack repack zstd.bundle -o one --device gfx942; cat zstd.bundle plain.bundle > row;"
      "poppack repack row -o two --device gfx942");
  const std::string one = readFile(dir / "one");
  EXPECT_THAT(one, testing::AllOf(HasSubstr("host-x86_64"), Not(HasSubstr("gfx90a")),
                                  testing::EndsWith(readFile(dir / "gfx942.hsaco"))));
  EXPECT_TRUE(sameBytes(readFile(dir / "two"), one + std::string(8192 - one.size(), '\0') + one));
}

TEST_F(CodeTools, RepackTrimsTheFatbinsOfAPoppackFileOnlyIfAsked) {
  output(
      "poppack create f.pop --detect --executable net=/bin/sh --part net/k=zstd.fatbin --part "
      "net/k=plain.bundle "
      "--opaque notes=k.cu; poppack repack zstd.fatbin -o 90.fatbin --device sm_90");
  const std::string repack =
      "poppack repack f.pop -o out.pop --device host,sm_90 --device host,gfx942";
  output(repack);
  EXPECT_TRUE(sameBytes(output("popinspect extract out.pop net/k -o - --device sm_90"),
                        readFile(dir / "zstd.fatbin")));
  const std::size_t sections = listed("out.pop").size();
  output(repack +
         " --trim-fatbins; popinspect verify out.pop; popinspect lint out.pop;"
         "popinspect extract out.pop net/k -o - --device sm_90 | cmp - 90.fatbin;"
         "popinspect extract out.pop notes -o - | cmp - k.cu;"
         "popinspect size out.pop --device sm_90 --device gfx942 --budget unused=0");
  EXPECT_EQ(listed("out.pop").size(), sections);
  EXPECT_EQ(output("popinspect check out.pop"), output("popinspect check f.pop"));
  complaint("poppack repack f.pop -o f.pop --device host,sm_90 --trim-fatbins", 2);
  complaint("poppack repack f.pop -o out.pop --trim-fatbins", 2);
#ifdef POPPACK_WITH_SIGN
  output("poppack keygen key; poppack sign f.pop --key key");
  EXPECT_THAT(run(repack + " --trim-fatbins").err, HasSubstr("leaving out signatures"));
  complaint("popinspect verify out.pop --key key.pub");
  output(repack +
         " --trim-fatbins --key key.pub --signing-key key 2> /dev/null; popinspect verify out.pop "
         "--key key.pub");
#endif
}

TEST_F(CodeTools, TrimmingKeepsALabelTrueAndAHashThatWasADigest) {
  output(
      "poppack create f.pop --compress --executable k=zstd.fatbin --target "
      "api=cuda,arch=compute_80;"
      "cat f.pop | poppack repack - -o out.pop --device sm_90 --trim-fatbins");
  EXPECT_THAT(output("popinspect out.pop"),
              HasSubstr("images: ptx 9.0 for compute_80, cubin for sm_90a\n"));
  EXPECT_EQ(output("popinspect check out.pop"), output("popinspect check f.pop"));
  EXPECT_EQ(listed("out.pop").at(0).at("layout"), "framed");
}

TEST_F(CodeTools, TrimmingKeepsCrossCompression) {
  output(
      "poppack create f.pop --cross-compress --detect --executable a=lz4.fatbin "
      "--executable b=zstd.fatbin; poppack repack f.pop -o out.pop --device sm_90 --trim-fatbins;"
      "poppack repack lz4.fatbin -o 90.fatbin --device sm_90;"
      "popinspect extract out.pop a -o - | cmp - 90.fatbin");
  EXPECT_EQ(listed("out.pop").at(0).at("compression"), "cross");
}

using Lint = Shell;

TEST_F(Lint, TakesAVariantWithAnArchitectureForTheBetterOne) {
  output(
      "echo > a; poppack create f.pop --executable k=a --target api=cuda; poppack append f.pop "
      "--executable k=a --target arch=sm_90");
  EXPECT_THAT(run("popinspect lint f.pop").out, Not(HasSubstr("ambiguous")));
}

TEST_F(Lint, ReportsATieUnlessABetterVariantSettlesIt) {
  output(
      "echo > a; poppack create f.pop --executable k=a --target +fp8; poppack append f.pop "
      "--executable k=a --target +tma");
  const Outcome tie = run("popinspect lint f.pop");
  EXPECT_EQ(tie.status, 1);
  EXPECT_THAT(tie.out, HasSubstr("for +fp8 and for +tma fit a device with +fp8,+tma equally"));
  output("poppack append f.pop --executable k=a --target +tma,+fp8; popinspect lint f.pop");
  output(
      "echo new | poppack append f.pop --executable k=- --target +tma; popinspect lint f.pop "
      "--on-conflict last");
  EXPECT_THAT(run("popinspect lint f.pop").out, HasSubstr("differs between"));
}

TEST_F(Lint, ReportsEachTensorThatDisagreesWithItsAnchor) {
  const TensorInfo one{ElementType::U8, {1}};
  const TensorInfo two{ElementType::U8, {2}};
  writeFile(dir / "f.pop", fileOf([&](Writer& out) {
              out.addMetadata({.program = "net"}, {.anchors = {{.name = "a", .info = one},
                                                               {.name = "b", .info = one},
                                                               {.name = "c", .info = one}}});
              out.addTensor({.name = "a"}, two, "12"sv);
              out.addTensor({.name = "b", .target = cudaTarget("sm_80")}, one, "1"sv);
              out.addTensor({.name = "b", .target = cudaTarget("sm_90")}, two, "12"sv);
              out.addTensor({.name = "c"}, two, "12"sv);
              out.addTensor({.name = "c", .program = "net"}, one, "1"sv);
            }));
  const Outcome outcome = run("popinspect lint f.pop");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              HasSubstr("tensor \"a\" is u8[2], but its anchor in program \"net\" is u8[1]"));
  EXPECT_THAT(outcome.out, HasSubstr("arch=sm_90 is u8[2]"));
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 2);
}

}  // namespace
}  // namespace poppack::test
