#include <cmath>

#include "support/code_files.hpp"
#include "support/shell.hpp"

namespace poppack::test {
namespace {

class Diff : public Shell {
 protected:
  std::string changes(const std::string& arguments) const {
    const Outcome outcome = run("popinspect diff " + arguments);
    EXPECT_EQ(outcome.status, 1) << arguments;
    EXPECT_EQ(outcome.err, "") << arguments;
    return outcome.out;
  }

  void writeLibraries() const {
    const auto write = [&](const std::string& name, const std::string& ptx) {
      fs::create_directory(dir / name);
      writeFile(dir / name / "k.so", hostCodeWith(".nv_fatbin", fatbinOf({{kPtx, 80, ptx}})));
      output("cd " + name +
             "; ar rc k.a k.so; '" POPPACK_PYTHON
             "' -m zipfile -c k.whl k.so;"
             "poppack create k.pop --executable k=k.so");
    };
    write("old", ptxOf("sm_80", {"same", "gone", "grows"}) + ".entry edited() { a; }");
    write("new", ptxOf("sm_80", {"_Z3addIiEvv", "same"}) +
                     ".entry edited() { b; } .entry grows() { nop; ret; }");
  }

  std::string valuesBetween(const TensorInfo& infoA, Bytes a, const TensorInfo& infoB,
                            Bytes b) const {
    writeFile(dir / "a.pop", fileOf([&](Writer& out) { out.addTensor("w", infoA, a); }));
    writeFile(dir / "b.pop", fileOf([&](Writer& out) { out.addTensor("w", infoB, b); }));
    const std::string text = changes("a.pop b.pop --values");
    return text.substr(text.find("    values: ") + 12);
  }
};

TEST_F(Diff, SaysWhichKernelsCameWentOrChanged) {
  writeLibraries();
  const std::string kernels =
      "+ kernel void add<int>() for compute_80: +29 bytes\n"
      "- kernel gone for compute_80: -22 bytes\n"
      "~ kernel grows for compute_80: 23 -> 28 bytes (+5)\n"
      "~ kernel edited for compute_80: 22 -> 22 bytes (+0)\n"
      "kernels: 1 came, 1 went, 2 changed; +12 bytes, decoded\n";
  for (const std::string kind : {"so", "a", "whl", "pop"}) {
    EXPECT_THAT(changes("{old,new}/k." + kind), testing::EndsWith(kernels));
    EXPECT_EQ(
        output("f=old/k." + kind +
               (kOnWindows ? "; cat $f | popinspect diff $f -" : "; popinspect diff $f <(cat $f)")),
        "");
  }
  EXPECT_THAT(changes("old/k.whl new/k.pop"), testing::EndsWith(kernels));
  EXPECT_THAT(changes("old/k.whl new/k.whl"), testing::StartsWith("~ file \"k.so\": "));
  EXPECT_THAT(changes("old/k.pop new/k.pop --no-code"), Not(HasSubstr("kernel")));
  EXPECT_THAT(complaint("popinspect diff old/k.so new/k.so --values", 2), HasSubstr("Poppack"));
}

TEST_F(Diff, KnowsAKernelWhoseSymbolDiffersFromBuildToBuild) {
  for (const std::string id : {"abc", "xyz"}) {
    writeFile(dir / id, ptxOf("sm_80", {"_ZN15_GLOBAL__N__" + id + "1kEv",
                                        "__nv_static_3_" + id + "__Z1sv"}));
  }
  EXPECT_THAT(changes("abc xyz"), testing::MatchesRegex("~ the file: .*\n"));
  EXPECT_EQ(std::ranges::count(changes("abc xyz"), '\n'), 1);
}

TEST_F(Diff, NoKernelGoesByBeingStoredOnce) {
  writeFile(dir / "k", ptxOf("sm_80", {"k"}));
  output(
      "poppack create a.pop --executable a=k --executable b=k; poppack repack a.pop -o b.pop; "
      "poppack append b.pop --opaque more=k");
  EXPECT_EQ(changes("a.pop b.pop"), "+ opaque \"more\"\n");
}

TEST_F(Diff, ComparesTheKernelsOfADeltaOnlyWithItsBase) {
  writeLibraries();
  output("poppack delta new/k.pop -o delta.pop --base old/k.pop");
  const Outcome alone = run("popinspect diff old/k.pop delta.pop");
  EXPECT_THAT(alone.out, HasSubstr("digest: "));
  EXPECT_THAT(alone.err, HasSubstr("kernels are not compared"));
  EXPECT_THAT(changes("old/k.pop delta.pop --base old/k.pop"), HasSubstr("- kernel gone"));
}

TEST_F(Diff, CountsTheValuesThatDifferAcrossPieces) {
  std::vector<float> a((1 << 20) + 70, 1);
  a[5] = NAN;
  a[6] = 0;
  std::vector<float> b = a;
  b[0] = 1.5;
  b[5] = -NAN;
  b[6] = -0.0F;
  b[64] = NAN;
  b.back() = -1;
  const TensorInfo info{ElementType::F32, {a.size()}};
  EXPECT_EQ(valuesBetween(info, a, info, b),
            "3 of 1048646 differ, by at most 2 (at element 1048645) and 1.25 on average; 1 by a "
            "NaN or an infinity\n");
  EXPECT_THAT(changes("a.pop b.pop"), Not(HasSubstr("values")));
}

TEST_F(Diff, ComparesTheValuesOfAnyTypes) {
  EXPECT_EQ(valuesBetween({ElementType::F32, {2}}, std::vector{1.0F, 1.00390625F},
                          {ElementType::BF16, {2}}, std::vector<std::uint16_t>{0x3f80, 0x3f80}),
            "1 of 2 differ, by at most 0.00390625 (at element 1) and 0.00390625 on average\n");
  const TensorInfo nibbles{ElementType::I4, {3}};
  EXPECT_THAT(valuesBetween(nibbles, "\x71\x02"sv, nibbles, "\x81\x02"sv),
              HasSubstr("1 of 3 differ, by at most 15 "));
  const TensorInfo complex{ElementType::C64, {2}};
  EXPECT_THAT(valuesBetween(complex, std::vector<float>{1, 1, 0, 0}, complex,
                            std::vector<float>{1, 1, 3, 4}),
              HasSubstr("1 of 2 differ, by at most 5 (at element 1)"));
  const TensorInfo blocks{ElementType("quantised", 8, 3), {24}};
  EXPECT_THAT(valuesBetween(blocks, "aaabbbccc"sv, blocks, "aXXbbbXcc"sv),
              HasSubstr("2 of 3 blocks differ"));
  EXPECT_THAT(valuesBetween({ElementType::U8, {2}}, "ab"sv, {ElementType::U8, {3}}, "abc"sv),
              HasSubstr("the shapes differ"));
}

}  // namespace
}  // namespace poppack::test
