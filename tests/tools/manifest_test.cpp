#include "support/shell.hpp"

namespace poppack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

constexpr const char* kManifest = R"({
  "attributes": {"step": {"$unsigned": 3}},
  "sections": [
    {"kind": "executable", "name": "net", "file": "code", "format": "elf", "hash": "5eed",
     "target": "api=cuda,+fp8", "compress": true},
    {"kind": "executable", "name": "net", "file": "four",
     "target": {"properties": {"api": "a,b=c"}, "features": ["x"]}},
    {"kind": "metadata", "program": "net", "replication_factor": 2, "device_count": 4, "process_count": 2,
     "training": true, "iterations": 10, "seed_handle": "seed",
     "engine_options": [["z", "1"], ["a", "2"]], "device_options": [["k", "v"]],
     "flow": {"load": [0], "main": [1, 2], "save": [3], "names": {"1": "step"}},
     "anchors": [
       {"name": "x", "handle": "h_x", "direction": "input", "type": "f32", "shape": [8], "programs": [1]},
       {"name": "w", "direction": "input", "type": "u8", "shape": [2], "per_replica": true},
       {"name": "w", "direction": "output", "type": "u8", "shape": [2], "per_replica": true}]},
    {"kind": "opaque", "name": "../state", "program": "net", "file": "four", "attributes": {"lr": {"$float": 0.1}}},
    {"kind": "tensor", "name": "w", "file": "four", "type": "u8", "shape": [2], "replica_groups": 2, "alignment": 8192},
    {"kind": "tensor", "name": "tied", "alias_of": "w"},
    {"kind": "tensor", "name": "tied", "program": "net", "alias_of": 4, "type": "u32", "shape": []},
    {"kind": "feed", "name": "in", "file": "four", "type": "my.block", "block_elements": 8, "block_bytes": 2, "shape": [8]}
  ]
})";

class Manifest : public Shell {
 protected:
  void SetUp() override {
    fs::create_directory(dir / "parts");
    writeFile(dir / "parts/code", prose(10'000));
    writeFile(dir / "parts/four", "1234");
    writeFile(dir / "parts/m.json", kManifest);
    output("poppack create a.pop --manifest parts/m.json");
  }
};

TEST_F(Manifest, BuildsEveryKindOfSection) {
  const Model model(Reader(dir / "a.pop"), {.targets = {Target{{{"api", "cuda"}}, {"fp8"}}}});
  EXPECT_EQ(model.hash(), Hash(0x5eed));
  EXPECT_LT(model.executable().storedSize(), 10'000U);
  EXPECT_TRUE(model.metadata().engineOptions == (Metadata::Options{{"z", "1"}, {"a", "2"}}));
  EXPECT_TRUE(model.opaque("../state").descriptor().attributes.at("lr") == 0.1F);
  EXPECT_EQ(model.tensor("tied").original(), model.tensor("w"));
  EXPECT_EQ(model.feed("in").size(), 2U);
}

TEST_F(Manifest, SummaryShowsTheMetadata) {
  EXPECT_THAT(
      output("popinspect a.pop"),
      AllOf(HasSubstr("training; 2 replicas; 4 devices; 2 processes; 10 iterations a run"),
            ContainsRegex("main +1 \"step\", 2\n"), ContainsRegex("engine option +z = \"1\""),
            ContainsRegex("user inputs\n +x +f32\\[8\\] +handle \"h_x\" +used by 1\n"),
            ContainsRegex("file inputs\n +w +u8\\[2\\] +per replica\n +outputs\n +w "),
            HasSubstr("alias of \"w\""), HasSubstr("2 items of my.block[8]")));
}

TEST_F(Manifest, UnpackingAndCreatingAgainLosesNothing) {
  output(
      "popinspect unpack a.pop -o new/folder; poppack create b.pop --manifest "
      "new/folder/manifest.json");
  EXPECT_EQ(output("popinspect diff a.pop b.pop; ls new"), "folder\n");
  EXPECT_THAT(complaint("popinspect unpack a.pop -o parts"), HasSubstr("not empty"));
}

TEST_F(Manifest, UnpackKeepsAHashThatNoSectionStates) {
  output(
      "poppack create c.pop --executable net=parts/code --target a=1 --hash 77;"
      "poppack append c.pop --executable net=parts/four --target a=2;"
      "poppack repack c.pop -o c.pop --keep-target a=2; popinspect unpack c.pop -o u;"
      "poppack create d.pop --manifest u/manifest.json");
  EXPECT_EQ(Reader::checkFileForValidExecutable(dir / "d.pop"), Hash(0x77));
}

TEST_F(Manifest, UnpackNeverPutsAnOldHashOnNewCode) {
  output(
      "poppack create c.pop --executable net=parts/code --target a=1 --hash 77;"
      "poppack create - --executable net=parts/four --target a=2 >> c.pop");
  EXPECT_THAT(complaint("popinspect unpack c.pop -o u"), HasSubstr("another hash"));
}

TEST_F(Manifest, SummaryPointsOutATensorThatDisagreesWithItsAnchor) {
  output(
      R"(sed 's/"name": "x"/"name": "in"/; s/: 10,/: 10.0,/' parts/m.json > parts/n.json; poppack create b.pop --manifest parts/n.json)");
  EXPECT_THAT(output("popinspect b.pop"),
              AllOf(HasSubstr("MISMATCH: the file has my.block[8]"), HasSubstr("10 iterations")));
}

TEST_F(Manifest, FailedUnpackLeavesNothing) {
  std::string damaged = readFile(dir / "a.pop");
  damaged[damaged.rfind("1234")] = '0';
  writeFile(dir / "a.pop", damaged);
  EXPECT_THAT(complaint("popinspect unpack a.pop -o out"), HasSubstr("feed \"in\""));
  EXPECT_FALSE(fs::exists(dir / "out"));
}

TEST_F(Manifest, FileSavedOnWindowsOrPipedIsReadTheSame) {
  output(R"(printf '\xef\xbb\xbf' > parts/w.json; sed 's/$/\r/' parts/m.json >> parts/w.json
            poppack create b.pop --manifest parts/w.json; cmp a.pop b.pop
            cd parts; poppack create - --manifest - < m.json | cmp - ../a.pop)");
  EXPECT_THAT(complaint("iconv -t UTF-16 parts/m.json | poppack create b.pop --manifest -"),
              HasSubstr("not JSON in UTF-8"));
}

TEST_F(Manifest, MistakeIsNamedByItsField) {
  const std::vector<std::array<std::string, 3>> mistakes{
      {R"("sections")", R"("section")", "section: there is no such field"},
      {R"("kind": "opaque")", R"("kind": "blob")", "sections[3].kind: \"blob\" is not a kind"},
      {R"("format")", R"("fromat")", "sections[0].fromat: there is no such field"},
      {R"("file": "code", )", "", "sections[0].file: this field is required"},
      {R"("code")", R"("gone")",
       "sections[0]: b.pop: executable \"net\" for api=cuda,+fp8: parts/gone"},
      {R"("5eed")", "5", "sections[0].hash: expected a string, not 5"},
      {R"("5eed")", R"("seed")", "sections[0].hash: \"seed\" is not a hash"},
      {"cuda,+fp8", "cuda,fp8", "sections[0].target: \"fp8\""},
      {R"("a,b=c")", "90", "sections[1].target.properties.api: expected a string"},
      {R"("training": true)", R"("training": "yes")",
       "sections[2].training: expected true or false"},
      {R"("replication_factor": 2)", R"("replication_factor": 0)",
       "sections[2].replication_factor"},
      {R"([["k", "v"]])", R"({"k": "v"})", "sections[2].device_options: expected a list"},
      {R"({"1": "step"})", R"({"one": "step"})", "sections[2].flow.names.one"},
      {R"("output")", R"("out")", "sections[2].anchors[2].direction"},
      {R"("f32")", R"("float32")", "sections[2].anchors[0].type: \"float32\" is not one of"},
      {"[8], \"programs", "[8, -1], \"programs",
       "sections[2].anchors[0].shape[1]: expected a whole"},
      {R"("replica_groups": 2)", R"("replica_groups": 3)",
       "sections[4]: b.pop: tensor \"w\": the payload has 4"},
      {"8192", "100", "sections[4]: b.pop: tensor \"w\": the alignment is 100"},
      {R"("alias_of": "w")", R"("alias_of": "v")", "sections[5].alias_of: no earlier tensor"},
      {R"("alias_of": 4)", R"("alias_of": 3)", "sections[6].alias_of"},
      {R"("iterations": 10)", R"("iterations": 10, "iterations": 1)",
       "sections[2].iterations: this key is given twice"},
      {"\n  ]", ",\n  ]", "not valid JSON: parse error at line 21"}};
  for (const auto& [from, to, message] : mistakes) {
    std::string manifest = kManifest;
    writeFile(dir / "parts/bad.json", manifest.replace(manifest.find(from), from.size(), to));
    EXPECT_THAT(complaint("poppack create b.pop --manifest parts/bad.json"),
                HasSubstr("parts/bad.json: " + message));
  }
  EXPECT_THAT(complaint("poppack create b.pop --manifest none.json"), HasSubstr("No such file"));
  EXPECT_THAT(complaint("poppack create b.pop --manifest parts"), HasSubstr("Is a directory"));
  EXPECT_FALSE(fs::exists(dir / "b.pop"));
}

}  // namespace
}  // namespace poppack::test
