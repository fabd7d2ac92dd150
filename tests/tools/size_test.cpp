#include <regex>
#include <set>

#include "support/code_files.hpp"
#include "support/samples.hpp"
#include "support/shell.hpp"

namespace poppack::test {
namespace {

std::int64_t totalOf(const Attribute& sizes) {
  std::int64_t total = 0;
  for (const auto& [label, size] : sizes.as<Attributes>()) total += size.as<std::int64_t>();
  return total;
}

// For each item of a list, these of its fields.
std::multiset<std::string> fieldsIn(const Attribute& list, const std::vector<std::string>& keys) {
  std::multiset<std::string> lines;
  for (const Attribute& item : list.as<Attribute::List>()) {
    std::string line;
    for (const std::string& key : keys) line += item.as<Attributes>().at(key).toString() + ' ';
    std::erase(line, '"');
    lines.insert(line.substr(0, line.size() - 1));
  }
  return lines;
}

class Size : public Shell {
 protected:
  void SetUp() override {
    writeFile(dir / "a.fatbin", a + b);
    writeFile(dir / "lib.so", hostCodeWith(".nv_fatbin", a + b));
  }

  // The report, which must account for each byte of the file.
  Attributes report(const std::string& file, const std::string& flags = "") const {
    Attributes json =
        fromJson(output("popinspect size --json " + file + ' ' + flags)).as<Attributes>();
    const auto size = static_cast<std::int64_t>(fs::file_size(dir / file));
    EXPECT_EQ(json.at("size"), size);
    EXPECT_EQ(
        totalOf(json.at("by_arch")) + totalOf(json.at("host_by_arch")) + totalOf(json.at("other")),
        size);
    return json;
  }

  static std::int64_t storedSizeOf(const FatbinImage& image) {
    return std::ssize(fatbinOf({image})) - 16;
  }

  const FatbinImage of80{kPtx, 80, ptxOf("sm_80", {"_ZN2ns4fillIiEEvPT_", "_ZN2ns4fillIfEEvPT_"})};
  const FatbinImage of90{kPtx, 90, ptxOf("sm_90", {"_ZN2ns4fillIiEEvPT_"})};
  const FatbinImage of100{kPtx, 100, ptxOf("sm_100", {"newest"})};
  const std::string a = fatbinOf({of80, of90});
  const std::string b = fatbinOf({of80, of100});
  const Attribute byArch = Attributes{{"compute_80", 2 * storedSizeOf(of80)},
                                      {"compute_90", storedSizeOf(of90)},
                                      {"compute_100", storedSizeOf(of100)}};
};

TEST_F(Size, CountsTheSameCodeInEachKindOfFile) {
  output(
      "ar rc lib.a lib.so; echo text > notes; poppack create lib.pop --detect --executable "
      "lib=lib.so --opaque notes=notes;"
      "poppack create aliased.pop --detect --executable k=a.fatbin");
  for (const char* file : {"a.fatbin", "lib.so", "lib.a", "lib.pop", "aliased.pop"}) {
    const Attributes json = report(file);
    EXPECT_EQ(json.at("by_arch"), byArch) << file;
    EXPECT_THAT(fieldsIn(json.at("templates"), {"name", "kernels"}),
                ElementsAre("newest 1", "ns::fill 5"));
    EXPECT_EQ(fieldsIn(json.at("kernels"), {"demangled", "arch", "decoded", "registers"})
                  .count("void ns::fill<int>(int*) compute_90 37 null"),
              1);
    EXPECT_EQ(output("cat " + std::string(file) +
                     " | popinspect size --json - | grep -c '\"demangled\"'"),
              "6\n");
  }
  EXPECT_EQ(fieldsIn(report("lib.a").at("files"), {"name"}).count("lib.a(lib.so)"), 1);
  EXPECT_EQ(report("lib.pop").at("other").as<Attributes>().at("opaque sections"), 5);
}

TEST_F(Size, SharesCompressedBytesAndReadsLargeMembers) {
  writeFile(dir / "big.so", readFile(dir / "lib.so") + std::string(17 * kMiB, '\0'));
  output("mkdir pkg; cp big.so a.fatbin pkg; echo text > pkg/notes; '" POPPACK_PYTHON
         "' -m zipfile -c a.whl pkg;"
         "poppack create a.pop --compress --executable big=big.so --executable k=a.fatbin");
  for (const char* file : {"a.whl", "a.pop"}) {
    const Attributes json = report(file);
    EXPECT_EQ(json.at("kernels").as<Attribute::List>().size(), 12) << file;
    EXPECT_GT(totalOf(json.at("by_arch")), 0);
    EXPECT_LT(totalOf(json.at("by_arch")), totalOf(byArch));
    EXPECT_EQ(totalOf(json.at("decoded_by_arch")), 2 * (totalOf(byArch) - 4 * 64));
    EXPECT_EQ(report(file, "--threads 1"), json);
  }
  EXPECT_THAT(fieldsIn(report("a.whl").at("files"), {"name"}),
              ElementsAre("headers and padding", "pkg/a.fatbin", "pkg/big.so", "pkg/notes"));
  EXPECT_THAT(output("cat big.so | popinspect size -"), HasSubstr("6 kernels"));
}

TEST_F(Size, ADeviceLoadsTheBestOfEachFatbin) {
  const Attributes json = report("lib.so", "--device sm_90");
  EXPECT_EQ(json.at("unused_by_arch"), Attribute(Attributes{{"compute_80", storedSizeOf(of80)},
                                                            {"compute_100", storedSizeOf(of100)}}));
  EXPECT_THAT(fieldsIn(json.at("devices"), {"name", "lacks"}), ElementsAre("sm_90 [newest]"));
  EXPECT_THAT(fieldsIn(report("lib.so", "--device sm_120").at("devices"), {"lacks"}),
              ElementsAre("[_ZN2ns4fillIfEEvPT_]"));
  EXPECT_EQ(report("lib.so", "--device sm_80 --device sm_120").at("unused"), 0);
  EXPECT_THAT(output("popinspect size lib.so --device sm_120"),
              HasSubstr("lacks 1 of 3 kernel names:\n  void ns::fill<float>(float*)\n"));
}

TEST_F(Size, ADeviceLoadsTheBestVariantOfAPoppackFile) {
  writeFile(dir / "a.pop", fileOf([&](Writer& out) {
              out.addExecutable({.name = "k", .target = cudaTarget("sm_80")}, "own format"sv);
              const SectionId id =
                  out.addExecutable({.name = "k", .target = cudaTarget("compute_80")}, a);
              out.addAlias({.name = "k", .target = cudaTarget("compute_90")}, id);
              out.addExecutable(
                  {.name = "host", .target = {{{"api", "native"}, {"arch", "aarch64"}}}}, "arm"sv);
              out.addOpaque({.name = "tuning", .target = cudaTarget("sm_80")}, "four"sv);
            }));
  EXPECT_EQ(report("a.pop", "--device sm_90").at("unused_by_arch"),
            Attribute(Attributes{
                {"sm_80", 10}, {"compute_80", storedSizeOf(of80)}, {"opaque sections", 4}}));
  EXPECT_EQ(report("a.pop", "--device x86-64,sm_86").at("unused"), std::ssize(a) + 3);
}

TEST_F(Size, ABudgetFailsOnlyOnceItIsPassed) {
  const auto statusWith = [&](const std::string& budget, std::int64_t size) {
    return run("popinspect size a.fatbin --device sm_90 --budget " + budget + std::to_string(size))
        .status;
  };
  for (const auto& [budget, size] : {std::pair("", std::ssize(a + b)),
                                     {"compute_90=", storedSizeOf(of90)},
                                     {"unused=", storedSizeOf(of80) + storedSizeOf(of100)}}) {
    EXPECT_EQ(statusWith(budget, size), 0) << budget;
    EXPECT_EQ(statusWith(budget, size - 1), 1) << budget;
  }
  output("popinspect size a.fatbin --budget 1.5MiB --budget sm_75=0");
  EXPECT_THAT(complaint("popinspect size a.fatbin --budget 0.1K"), HasSubstr("over its budget"));
  for (const std::string wrong :
       {"much", "sm90=1G", "sm_9O=1G", "sm_80,sm_90=1G", "gfx9=1G", "unused=1G"}) {
    EXPECT_THAT(complaint("popinspect size a.fatbin --budget " + wrong, 2), HasSubstr("--budget"));
  }
}

TEST_F(Size, ABudgetCoversEachKindOfAnArchitecture) {
  writeFile(dir / "a.pop", fileOf([&](Writer& out) {
              for (const char* arch : {"sm_90", "sm_90a", "sm_100f", "gfx90a:xnack-"}) {
                out.addExecutable({.name = "k", .target = {{{"arch", arch}}}}, std::string(arch));
              }
            }));
  output("popinspect size a.pop --budget sm_90=11 --budget sm_90a=6 --budget lto_90=0");
  for (const std::string budget : {"sm_90=10", "sm_100=0", "gfx90a=0"}) {
    EXPECT_THAT(complaint("popinspect size a.pop --budget " + budget), HasSubstr("over its"));
  }
}

TEST_F(Size, TheTextIsShortAndSafeAndFitsTheTerminal) {
  std::vector<std::string> kernels;
  kernels.reserve(100);
  for (int i = 0; i < 100; ++i) kernels.push_back(std::string(300, 'k') + std::to_string(i));
  writeFile(dir / "a.pop", fileOf([&](Writer& out) {
              out.addExecutable({.name = "\033]0;x\a"}, ptxOf("sm_80", kernels));
            }));
  const std::string text = output("COLUMNS=70 popinspect size a.pop");
  EXPECT_THAT(text,
              testing::AllOf(HasSubstr("]0;x"), HasSubstr("#######"), HasSubstr("and 92 more")));
  EXPECT_EQ(text.find_first_of("\033\a"), std::string::npos);
  EXPECT_LT(std::ranges::count(text, '\n'), 40);
  EXPECT_EQ(output("COLUMNS=70 popinspect size a.pop | wc -L"), "70\n");
  if (!kOnWindows) {
    EXPECT_EQ(
        output(
            "unset COLUMNS; script -qec 'stty cols 90; popinspect size a.pop' /dev/null | wc -L"),
        "90\n");
  }
  EXPECT_THAT(output("popinspect size a.pop --top 0"), HasSubstr(kernels.front()));
  EXPECT_EQ(fieldsIn(report("a.pop").at("files"), {"format"}).count("ptx"), 1);
}

TEST_F(Size, TheJsonHasEveryKernelWithAnyThreads) {
  std::vector<std::string> kernels(2500);
  for (std::size_t i = 0; i < kernels.size(); ++i) kernels[i] = "k" + std::to_string(i);
  writeFile(dir / "a.ptx", ptxOf("sm_80", kernels));
  EXPECT_EQ(output("popinspect size a.ptx --json --threads 2 > two; popinspect size a.ptx --json "
                   "--threads 1 | cmp - two;"
                   "grep demangled two | sort -u | wc -l"),
            "2500\n");
}

TEST_F(Size, RefusesAMemberThatClaimsToBeVast) {
  writeFile(dir / "big.so", readFile(dir / "lib.so") + std::string(kMiB, '\0'));
  output("'" POPPACK_PYTHON
         "' -c 'import zipfile\nwith zipfile.ZipFile(\"a.whl\", \"w\", 8) as z:\n"
         "  z.write(\"big.so\"); z.infolist()[0].file_size = 1 << 40'");
  EXPECT_THAT(complaint("popinspect size a.whl"),
              HasSubstr("\"big.so\": its code decodes to over"));
}

TEST_F(Size, SaysWhatItCannotRead) {
  output("head -c 100 a.fatbin > cut; ar rcT thin.a lib.so; echo text > notes; '" POPPACK_PYTHON
         "' -m zipfile -c a.whl cut lib.so; head -c 200 a.whl > cut.whl");
  EXPECT_THAT(complaint("popinspect size cut"), HasSubstr("cut: truncated"));
  EXPECT_THAT(complaint("popinspect size thin.a"), HasSubstr("thin archive"));
  EXPECT_THAT(complaint("popinspect size notes"), HasSubstr("nor is it a wheel, or code"));
  EXPECT_THAT(complaint("popinspect size cut.whl"), HasSubstr("no zip directory"));
  EXPECT_THAT(complaint("popinspect size - < /dev/zero"), HasSubstr("filled with zeros"));
  EXPECT_THAT(complaint("popinspect size lib.so --html ./lib.so", 2), HasSubstr("would be lost"));
  EXPECT_THAT(complaint("popinspect lib.so"), HasSubstr("popinspect size"));
  const Outcome partly = run("popinspect size a.whl");
  EXPECT_EQ(partly.status, 1);
  EXPECT_THAT(partly.err, HasSubstr("\"cut\" is unreadable"));
  EXPECT_THAT(partly.out, HasSubstr("6 kernels"));
#ifdef POPPACK_WITH_SIGN
  EXPECT_THAT(complaint("poppack keygen key; popinspect size lib.so --key key.pub"),
              HasSubstr("not signed"));
#endif
}

TEST_F(Size, AgreesWithCuobjdump) {
  NEED_GPU_COMPILERS();
  writeFile(
      dir / "k.ptx",
      ptxOf("sm_80", {"idle"}) +
          ".entry tile(.param .u64 p) { .shared .align 4 .b8 t[4100]; .reg .b32 r; .reg .b64 a;"
          "ld.param.u64 a, [p]; ld.volatile.shared.b32 r, [t]; st.global.b32 [a], r; ret; }");
  output("cp '" + shellPath(sample("")) + '/' +
         "'{*.fatbin,with_kernels.o} .; kit='" POPPACK_CUDA_KIT
         "/nvidia';"
         "$kit/cu13/bin/ptxas -arch=sm_100f k.ptx -o 100f; $kit/cuda_nvcc/bin/ptxas -arch=sm_80 "
         "k.ptx -o 80;"
         "$kit/cu13/bin/fatbinary --create=tile.fatbin --image3=kind=elf,sm=100f,file=100f "
         "--image3=kind=elf,sm=80,file=80");
  const std::regex part(
      R"(Fatbin (elf|ptx) code:\s+=+\s+arch = sm_(\w+)|Function (\S+):\s+REG:(\d+) \S+ SHARED:(\d+))");
  for (const std::string file : {"zstd.fatbin", "lz4.fatbin", "with_kernels.o", "tile.fatbin"}) {
    const std::string theirs =
        output("'" POPPACK_CUDA_KIT "/nvidia/cu13/bin/cuobjdump' -res-usage " + file);
    std::multiset<std::string> images;
    std::multiset<std::string> kernels;
    std::string arch;
    for (std::sregex_iterator match(theirs.begin(), theirs.end(), part), end; match != end;
         ++match) {
      if ((*match)[1].matched) {
        images.insert(arch = ((*match)[1] == "elf" ? "sm_" : "compute_") + match->str(2));
      } else {
        kernels.insert(arch + match->format(" $3 $4 $5"));
      }
    }
    const Attributes json = report(file);
    auto ours = fieldsIn(json.at("kernels"), {"arch", "name", "registers", "shared_memory"});
    std::erase_if(ours, [](const std::string& line) { return line.starts_with("compute_"); });
    EXPECT_EQ(fieldsIn(json.at("images"), {"arch"}), images) << file;
    EXPECT_EQ(ours, kernels) << file;
    EXPECT_GE(kernels.size(), 2);
  }
  EXPECT_THAT(output("popinspect size tile.fatbin"), HasSubstr(" 4100 sm_80 "));
}

}  // namespace
}  // namespace poppack::test
