#include <algorithm>

#include "support/shell.hpp"

namespace poppack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;

class KernelLibrary : public Shell {
 protected:
  static std::string ptx(int arch, const std::vector<std::string>& kernels) {
    std::string text = ".version 8.0\n.target sm_" + std::to_string(arch) + '\n';
    for (const std::string& name : kernels) text += ".visible .entry " + name + "() { ret; }\n";
    return text;
  }

  void put(const std::string& path, const std::string& content) const {
    fs::create_directories((dir / toPath(path)).parent_path());
    writeFile(dir / toPath(path), content);
  }

  // In the folder "k". Every third is for compute_90, and the others for compute_80.
  void putKernels(int count) const {
    for (int i = 100; i < 100 + count; ++i) {
      const std::string number = std::to_string(i);
      put("k/" + number + ".ptx", ptx(i % 3 == 0 ? 90 : 80, {"_Z4gemmILi" + number + "EEvPf"}));
    }
  }

  std::vector<std::string> contents(const std::string& file) const {
    std::vector<std::string> all;
    for (const Section& section : Reader(dir / file).sections()) all.push_back(section.toString());
    return all;
  }

  std::string listingOf(const std::vector<std::string>& kernels,
                        const std::string& flags = "") const {
    put("one.ptx", ptx(80, kernels));
    return output("poppack create one.pop --executable k=one.ptx; popinspect one.pop " + flags);
  }

  static std::ptrdiff_t lines(const std::string& text) { return std::ranges::count(text, '\n'); }
};

TEST_F(KernelLibrary, AFolderGivesItsFilesInOrderOfName) {
  for (const std::string name : {"k/b", "k/a/é=1", "k/a.x", "k/-", "k/C"}) {
    put(name, name);
  }
  output("poppack create a.pop --executables k --format raw --target arch=x --hash 5eed");
  std::vector<std::string> names;
  for (const Section& section : Reader(dir / "a.pop").sections(Kind::Executable)) {
    names.emplace_back(section.name());
    EXPECT_EQ(section.loadText(), "k/" + names.back());
    EXPECT_EQ(section.descriptor().format, "raw");
    EXPECT_EQ(section.descriptor().target.toString(), "arch=x");
  }
  EXPECT_THAT(names, ElementsAre("-", "C", "a.x", "a/é=1", "b"));
  EXPECT_EQ(output("popinspect check a.pop --hash 5eed"), Hash(0x5eed).toHex() + '\n');
  output(
      "cp -r k copy; cd copy; poppack create ../b.pop --executables ./ --format raw "
      "--target arch=x --hash 5eed; cmp ../a.pop ../b.pop");
}

TEST_F(KernelLibrary, WhatIsNotCodeIsKeptAsOpaque) {
  put("k/a.ptx", ptx(80, {"a"}));
  put("k/empty", "");
  put("k/include/a.h", "void a();");
  EXPECT_EQ(complaint("poppack create a.pop --detect --executables k --target +fp8", 0),
            "poppack: warning: not code, and so stored as 2 opaque sections: \"empty\", "
            "\"include/a.h\"\n");
  EXPECT_THAT(contents("a.pop"),
              ElementsAre("executable \"a.ptx\" for api=cuda,arch=compute_80,+fp8",
                          "opaque \"empty\"", "opaque \"include/a.h\""));
  EXPECT_EQ(Reader(dir / "a.pop").opaque("include/a.h").loadText(), "void a();");
  output(
      "popinspect unpack a.pop -o parts; poppack create b.pop --manifest parts/manifest.json;"
      "cmp a.pop b.pop");
}

TEST_F(KernelLibrary, KnownCodeIsLabelledWithoutBeingAsked) {
  put("k/a", ptx(80, {"a"}));
  put("k/b", ptx(90, {"b"}));
  put("k/engine", "of another format");
  output("poppack create a.pop --executables k; poppack repack a.pop -o b.pop --device sm_86");
  EXPECT_THAT(contents("b.pop"), ElementsAre("executable \"a\" for api=cuda,arch=compute_80",
                                             "executable \"engine\""));
}

TEST_F(KernelLibrary, WebAssemblyIsCode) {
  put("k/a.wasm", std::string("\0asm\1\0\0\0", 8));
  output("poppack create a.pop --detect --executables k");
  EXPECT_EQ(Reader(dir / "a.pop").executable("a.wasm").descriptor().format, "wasm");
}

TEST_F(KernelLibrary, SeveralFoldersMakeVariantsAndLoseNoFile) {
  for (const int arch : {80, 90}) {
    put(std::to_string(arch) + "/a", ptx(arch, {"a"}));
    put(std::to_string(arch) + "/notes", std::to_string(arch));
  }
  put("more/b", ptx(90, {"b"}));
  EXPECT_THAT(complaint("poppack create a.pop --detect --executables 80 --executables 90", 0),
              HasSubstr("\"notes\", \"notes~2\""));
  output("poppack append a.pop --detect --executables more");
  const Reader reader(dir / "a.pop");
  EXPECT_EQ(reader.executableFor("a", targetsOf("sm_86")).loadText(), ptx(80, {"a"}));
  EXPECT_EQ(reader.executableFor("a", targetsOf("sm_90")).loadText(), ptx(90, {"a"}));
  EXPECT_EQ(reader.executable("b").loadText(), ptx(90, {"b"}));
  EXPECT_EQ(reader.opaque("notes").loadText() + reader.opaque("notes~2").loadText(), "8090");
}

#ifndef _WIN32
TEST_F(KernelLibrary, LinksAreFollowedButLoopsAndPipesAreLeftOut) {
  put("k/a", "a");
  put("k/in/b", "b");
  output("cd k; ln -s a link; ln -s in sub; ln -s . self; mkfifo pipe");
  EXPECT_THAT(complaint("poppack create a.pop --executables k", 0),
              HasSubstr("not a regular file: \"k/pipe\", \"k/self\"\n"));
  EXPECT_THAT(contents("a.pop"), ElementsAre("executable \"a\"", "executable \"in/b\"",
                                             "executable \"link\"", "executable \"sub/b\""));
}
#endif

TEST_F(KernelLibrary, AFolderDrawsInNoSecret) {
  for (const std::string name : {"k/a", "k/.env", "k/.git/config", "home/key"}) put(name, name);
  const std::string create = "poppack create a.pop --executables k";
  EXPECT_THAT(complaint(create, 0), HasSubstr("\"k/.env\", \"k/.git\"\n"));
  EXPECT_THAT(contents("a.pop"), ElementsAre("executable \"a\""));
  if (kOnWindows) return;  // Wine has no links.
  for (const std::string target : {"../home/key", "../home", "..", ".env"}) {
    output("ln -sfn " + target + " k/link");
    EXPECT_THAT(complaint(create), HasSubstr("k/link: it leads to")) << target;
  }
}

TEST_F(KernelLibrary, AFolderThatCannotBeStoredWholeIsRefused) {
  put("cut/a.cubin", "\177ELF");
  if (!kOnWindows) put("latin/caf\xe9", "x");
  put("maze/30/a", "x");
  output(
      "mkdir -p empty/too broken; ln -s gone broken/a.cubin; cd maze; mkdir {0..29};"
      "for i in {0..29}; do ln -s ../$((i + 1)) $i/a; ln -s ../$((i + 1)) $i/b; done");
  for (const auto& [folder, cause] : {std::pair("cut", "cut/a.cubin: "),
                                      {"latin", "its name is not UTF-8"},
                                      {"maze", "in over 256 ways"},
                                      {"empty", "\"empty\" has no file"},
                                      {"broken", "cannot follow the link \"broken/a.cubin\""},
                                      {"missing", "No such file"}}) {
    // Windows has no such name, and Wine no links.
    if (kOnWindows && (folder == "latin"sv || folder == "maze"sv || folder == "broken"sv)) continue;
    EXPECT_THAT(complaint(std::string("poppack create a.pop --detect --executables ") + folder),
                HasSubstr(cause));
  }
  EXPECT_THAT(complaint("poppack create a.pop --executables cut/a.cubin", 2),
              HasSubstr("is not a folder"));
  EXPECT_FALSE(fs::exists(dir / "a.pop"));
}

TEST_F(KernelLibrary, TheOutputMayLieInTheFolderButReplacesNoInput) {
  put("k/a", "some code, of any format, that is long enough to tell");
  output(
      "poppack create a.pop --executables k;"
      "for run in 1 2; do poppack create k/out.pop --executables k; cmp a.pop k/out.pop; done");
  // Wine does not say which of the host's files a standard stream is.
  if (!kOnWindows) output("poppack create - --executables k > k/out.pop; cmp a.pop k/out.pop");
  put("k/tiny", "x");
  for (const std::string name : {"k/a", "k/tiny"}) {
    const std::string before = readFile(dir / name);
    EXPECT_THAT(complaint("poppack create " + name + " --executables k", 2),
                HasSubstr("both an input and the output"));
    EXPECT_EQ(readFile(dir / name), before);
  }
}

TEST_F(KernelLibrary, AFolderMayHaveMoreFilesThanCanBeOpen) {
  putKernels(150);
  EXPECT_EQ(output("ulimit -n 48; poppack create a.pop --detect --executables k --compress;"
                   "popinspect unpack a.pop -o parts; ls parts | wc -l"),
            "151\n");
}

TEST_F(KernelLibrary, CheckCountsThePrograms) {
  putKernels(6);
  output("poppack create a.pop --detect --executables k");
  const Hash hash = Reader(dir / "a.pop").readExecutableHash("102.ptx");
  // No payload is read, so none need be intact.
  output("sed -i s/visible/damaged/ a.pop");
  EXPECT_EQ(output("popinspect check a.pop"), "a.pop: complete, 6 programs\n");
  EXPECT_EQ(output("cat a.pop | popinspect check - --device sm_86"),
            "-: complete, 6 programs, of which the device runs 4\n");
  EXPECT_EQ(complaint("popinspect check a.pop --device sm_75"),
            "popinspect: a.pop: none of the 6 programs fits sm_75; the code is for compute_80, "
            "compute_90\n");
  EXPECT_EQ(output("popinspect check a.pop --device sm_90 --program 102.ptx"), hash.toHex() + '\n');
  EXPECT_THAT(complaint("popinspect check a.pop --device sm_86 --program 102.ptx"),
              HasSubstr("\"102.ptx\" that fits sm_86; the code is for compute_90\n"));
  EXPECT_THAT(complaint("popinspect check a.pop --hash " + hash.toHex()), HasSubstr("--program"));
  output("popinspect check a.pop --program 102.ptx --hash " + hash.toHex());
}

TEST_F(KernelLibrary, ADeviceThatRunsNothingOrAllIsExplained) {
  putKernels(3);
  EXPECT_EQ(
      output("poppack create a.pop --executables k --format own;"
             "popinspect check a.pop --device sm_75"),
      "a.pop: complete, 3 programs (3 with no stated architecture), of which the device runs 3\n");
  output("poppack create a.pop --detect --executables k");
  EXPECT_THAT(complaint("poppack repack a.pop -o b.pop --device sm_75"),
              HasSubstr("no executable fits the device; for example: "));
}

TEST_F(KernelLibrary, CheckFailsForMixedBuildsDeltasAndLosses) {
  putKernels(3);
  put("new", ptx(80, {"changed"}));
  output(
      "poppack create a.pop --detect --executables k;"
      "poppack create b.pop --detect --executable 100.ptx=new; cat a.pop b.pop > mixed.pop;"
      "poppack create delta.pop --detect --executables k --base a.pop;"
      "poppack create whole.pop --executable w=new --part w/p=new --hash 1;"
      "poppack create part.pop --part w/q=new --hash 2; cat a.pop whole.pop part.pop > parts.pop;"
      "sed s/Li101/Li999/ a.pop > bad.pop");
  complaint("poppack recover bad.pop -o lost.pop", 3);
  for (const auto& [file, cause] : {std::pair("mixed.pop", "program \"100.ptx\" is both"),
                                    {"parts.pop", "\"w/q\" is from another build"},
                                    {"delta.pop", "is a delta"},
                                    {"lost.pop", "is incomplete"}}) {
    for (const std::string flags : {" ", " --device sm_90 "}) {
      EXPECT_THAT(complaint("popinspect check" + flags + file), HasSubstr(cause));
    }
  }
  EXPECT_EQ(output("popinspect check mixed.pop --on-conflict last"),
            "mixed.pop: complete, 3 programs\n");
}

TEST_F(KernelLibrary, AProgramRunsOnlyIfItsPartsDo) {
  put("80", ptx(80, {"a"}));
  put("90", ptx(90, {"a"}));
  output("poppack create a.pop --detect --executable a=80 --executable b=80 --part b/p=90");
  EXPECT_THAT(output("popinspect check a.pop --device sm_80"),
              HasSubstr("2 programs, of which the device runs 1"));
  EXPECT_THAT(output("popinspect check a.pop --device sm_90"), HasSubstr("runs 2"));
  EXPECT_THAT(complaint("popinspect check a.pop --device sm_80 --program b"),
              HasSubstr("\"b/p\" that fits sm_80; the code is for compute_90\n"));
}

TEST_F(KernelLibrary, CheckNamesWhatTheDeviceLacks) {
  put("k/a", "a");
  output("poppack create a.pop --executables k --target arch=x86-64,+sse2,+avx2,+fma,os=mine");
  EXPECT_THAT(complaint("popinspect check a.pop --device x86-64-v2"),
              HasSubstr("the device lacks os=mine,+avx2,+fma;"));
  EXPECT_THAT(complaint("popinspect check a.pop --device aarch64"),
              HasSubstr("fits aarch64; the code is for x86-64\n"));
}

#ifdef POPPACK_WITH_SIGN
TEST_F(KernelLibrary, TheSignatureIsCheckedAndItsKeyIsNeverStored) {
  putKernels(2);
  output(
      "poppack keygen key; poppack create a.pop --executables k --signing-key key;"
      "poppack create unsigned.pop --executables k");
  EXPECT_THAT(output("popinspect check a.pop --key key.pub"),
              HasSubstr("2 programs, signed by the trusted key "));
  EXPECT_THAT(complaint("popinspect check unsigned.pop --key key.pub"), HasSubstr("not signed"));
  EXPECT_THAT(complaint("mv key k; poppack create b.pop --executables k --signing-key k/key", 2),
              HasSubstr("k/key is the signing key"));
}
#endif

TEST_F(KernelLibrary, ALongListingIsSummarisedByArchitecture) {
  putKernels(60);
  output("poppack create a.pop --detect --executables k --opaque notes=/dev/null");
  const std::string text = output("popinspect a.pop");
  ASSERT_EQ(readFile(dir / "k/100.ptx").size(), 73);
  EXPECT_THAT(text, AllOf(HasSubstr("60 programs\n"), HasSubstr("notes"), HasSubstr("--all"),
                          ContainsRegex("compute_80 +40 +2.9 KiB +2.9 KiB\n"),
                          ContainsRegex("compute_90 +20 +1.4 KiB +1.4 KiB\n"),
                          HasSubstr("For compute_90, such as\n    void gemm<102>(float*)\n")));
  EXPECT_LT(lines(text), 35);
  EXPECT_THAT(output("popinspect --no-code a.pop"), HasSubstr("such as\n    102.ptx\n"));
  EXPECT_EQ(output("popinspect --all a.pop | grep -c 'void gemm<1..>'"), "60\n");
  EXPECT_EQ(listed("a.pop").size(), 61);

  // Only the examples are read.
  output("sed -i s/Li101/Li999/ a.pop");
  EXPECT_EQ(output("popinspect a.pop"), text);
  output("sed -i s/Li100/Li999/ a.pop");
  EXPECT_THAT(output("popinspect a.pop"), ContainsRegex("unreadable: .*100.ptx"));
}

TEST_F(KernelLibrary, ASummaryCountsSharedCodeOnceAndStaysShort) {
  const auto forArch = [](const std::string& arch) { return Target{{{"arch", arch}}}; };
  std::string joined;
  for (int i = 0; i < 100; ++i) {
    joined += fileOf([&](Writer& out) {
      const std::string name = std::to_string(i);
      const SectionId fat = out.addExecutable({.name = name, .target = forArch("a")}, "12345"sv);
      out.addAlias({.name = name, .target = forArch("b")}, fat);
      out.addExecutable({.name = name, .target = forArch("\033" + name)}, "x"sv);
      out.addOpaque({.name = "note" + name}, ""sv);
    });
  }
  writeFile(dir / "a.pop", joined);
  const std::string text = output("popinspect a.pop");
  EXPECT_THAT(text, AllOf(ContainsRegex("a, b +100 +500 B +500 B\n"), Not(HasSubstr("\033")),
                          ContainsRegex("78 others +78 +78 B"), HasSubstr("95 more segments")));
  EXPECT_LT(lines(text), 70);
  EXPECT_EQ(output("popinspect --kind opaque a.pop | grep -c note"), "100\n");
}

TEST_F(KernelLibrary, EntryPointsAreFewAndFitTheLine) {
  EXPECT_THAT(listingOf({"_Z1fi", "i", "_Z"}), HasSubstr("entry points: _Z, f(int), i\n"));
  std::vector<std::string> kernels;
  for (char last = 'a'; last <= 'z'; ++last) {
    kernels.push_back("_Z200" + std::string(199, 'k') + last + 'i');
  }
  const std::string first = std::string(52, 'k') + "..." + std::string(21, 'k') + "a(int)\n";
  EXPECT_THAT(listingOf(kernels), AllOf(HasSubstr("\n    entry points: " + first),
                                        HasSubstr("and 23 more"), Not(HasSubstr("kd(int)"))));
  EXPECT_THAT(listingOf(kernels, "--all"), HasSubstr(std::string(199, 'k') + "z(int)\n"));
}

TEST_F(KernelLibrary, ASymbolThatWouldExpandWithoutBoundStaysMangled) {
  // Each parameter is a pair of the one before.
  std::string doubling = "_Z1f1pIiiE";
  for (const char number : "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"sv) {
    doubling += std::string("S_IS") + number + "_S" + number + "_E";
    if (number == '7') {
      EXPECT_THAT(listingOf({doubling}, "--all"), HasSubstr(doubling));
    }
    if (number != '0') continue;
    EXPECT_THAT(listingOf({doubling}), HasSubstr("f(p<int, int>, p<p<int, int>, p<int, int>"));
  }
  const std::string deep = "_Z1f" + std::string(100'000, 'P') + 'i';
  EXPECT_THAT(listingOf({doubling, deep}, "--all"), AllOf(HasSubstr(doubling), HasSubstr(deep)));
}

}  // namespace
}  // namespace poppack::test
