#include "poppack/convert.hpp"

#include <sstream>

#include "support/doubles.hpp"

namespace poppack::test {
namespace {

using convert::Format;

class Convert : public testing::TestWithParam<Format> {
 protected:
  Convert() {
    Writer writer(dir / "in.pop");
    writer.addTensor("w", info, weights);
    writer.addOpaque({.name = "state"}, "of a framework"sv);
    writer.close();
  }

  std::vector<std::string> exportTo(const fs::path& path,
                                    const convert::ExportOptions& options = {}) {
    return convert::exportFile(Reader(dir / "in.pop"), path, GetParam(), options);
  }

  TempDir dir;
  const TensorInfo info{ElementType::F32, {9, kMiB / 4}};
  const std::string weights = noise(info.byteSize());
};

struct GaveUp {};

void giveUp(std::uint64_t /*done*/) { throw GaveUp(); }

TEST_P(Convert, CarriesATensorOutAndBackAndSaysWhatItLeft) {
  EXPECT_THAT(exportTo(dir / "w.out"), ElementsAre(HasSubstr("opaque \"state\"")));
  const convert::ImportOptions options{
      .writer = {.compression = Compression::Zstd, .attributes = {{"by", "me"}}}};
  EXPECT_THAT(convert::importFile(dir / "w.out", dir / "back.pop", options), ElementsAre());

  const Reader back(dir / "back.pop");
  EXPECT_EQ(back.tensor("w").tensorInfo(), info);
  EXPECT_TRUE(sameBytes(back.tensor("w").load(), weights));
  EXPECT_EQ(back.attributes().at("by"), Attribute("me"));
}

TEST_P(Convert, ExportsToAStreamAndImportsAnyInput) {
  std::stringstream stream;
  convert::exportFile(Reader(dir / "in.pop"), stream, GetParam());
  const std::string file = stream.str();
  writeFile(dir / "larger", "before" + file + "after");
  PipeStream pipe(file);
  for (const Input& input : {Input(stream), Input(pipe), Input(memory(file)),
                             Input(dir / "larger").range(6, file.size())}) {
    convert::importFile(input, dir / "back.pop");
    const Section tensor =
        Reader(dir / "back.pop").tensor(GetParam() == Format::Npy ? "arr_0" : "w");
    EXPECT_TRUE(sameBytes(tensor.load(), weights));
  }
}

TEST_P(Convert, AnExportThatIsNotAtomicWritesIntoTheSameFile) {
  writeFile(dir / "out", "old"sv);
  fs::create_hard_link(dir / "out", dir / "link");
  exportTo(dir / "out", {.atomic = false});
  EXPECT_GT(fs::file_size(dir / "link"), weights.size());
  exportTo(dir / "out");
  EXPECT_FALSE(fs::equivalent(dir / "out", dir / "link"));
}

TEST_P(Convert, NamesNoPoppackFileForAnotherFormat) {
  exportTo(dir / "w.out");
  EXPECT_THAT([&] { convert::importFile(dir / "w.out", dir / "back.GGUF"); },
              testing::ThrowsMessage<Error>(HasSubstr("named for another format")));
  EXPECT_FALSE(fs::exists(dir / "back.GGUF"));
}

TEST_P(Convert, ProgressRisesToItsTotal) {
  std::vector<std::uint64_t> steps;
  std::uint64_t lastTotal = 0;
  const auto record = [&](std::uint64_t done, std::uint64_t total) {
    steps.push_back(done);
    lastTotal = total;
  };
  const auto check = [&] {
    ASSERT_GT(steps.size(), 1U);
    EXPECT_TRUE(std::ranges::is_sorted(steps));
    EXPECT_EQ(steps.back(), lastTotal);
    EXPECT_GE(lastTotal, weights.size());
    steps.clear();
  };
  const CallScope scope({.onProgress = record});
  exportTo(dir / "w.out");
  check();
  convert::importFile(dir / "w.out", dir / "back.pop");
  check();
}

TEST_P(Convert, GivingUpLeavesNoFile) {
  EXPECT_THROW(withProgress(giveUp, [&] { exportTo(dir / "never"); }), GaveUp);
  exportTo(dir / "w.out");
  EXPECT_THROW(withProgress(giveUp, [&] { convert::importFile(dir / "w.out", dir / "never"); }),
               GaveUp);
  EXPECT_THAT(dir.list(), ElementsAre("in.pop", "w.out"));
}

TEST_P(Convert, AnInputThatChangesIsRefused) {
  exportTo(dir / "w.out");
  const auto grow = [&](std::uint64_t) { fs::resize_file(dir / "w.out", 20 * kMiB); };
  EXPECT_ERROR(withProgress(grow, [&] { convert::importFile(dir / "w.out", dir / "never"); }), Io,
               "w.out", "changed while it was read");
}

TEST_P(Convert, EveryChangedByteGivesAnErrorOrAFileThatExports) {
  const std::string small = fileOf(
      [](Writer& writer) {
        writer.addTensor("w", {ElementType::I16, {2, 2}}, "abcdefgh"sv);
      },
      {.attributes = {{"metadata", Attributes{{"k", "v"}}},
                      {"gguf", Attributes{{"k", Attribute::List{"a", "b"}}}}}});
  convert::exportFile(Reader(memory(small)), *Sink::toFile(dir / "good"), GetParam());
  const std::string good = readFile(dir / "good");

  std::size_t refusals = 0;
  for (std::size_t at = 0; at < good.size(); ++at) {
    for (const int flip : {0x01, 0x80}) {
      std::string changed = good;
      changed[at] = static_cast<char>(changed[at] ^ flip);
      writeFile(dir / "changed", changed);
      try {
        convert::importFile(dir / "changed", dir / "changed.pop");
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), HasSubstr("changed"));
        ++refusals;
        continue;
      }
      convert::exportFile(Reader(dir / "changed.pop"), *Sink::toFile(dir / "back"), GetParam());
      if (GetParam() == Format::Npz) continue;
      EXPECT_TRUE(sameBytes(readFile(dir / "back"), changed)) << "byte " << at;
    }
  }
  EXPECT_GT(refusals, good.size() / 2);
}

INSTANTIATE_TEST_SUITE_P(Formats, Convert,
                         testing::Values(Format::Safetensors, Format::Gguf, Format::Npy,
                                         Format::Npz));

TEST(ConvertErrors, HaveTheCodesThatTheHeaderPromises) {
  const TempDir dir;
  const auto import = [&](std::string_view content) {
    writeFile(dir / "in", content);
    convert::importFile(dir / "in", dir / "out");
  };
  EXPECT_ERROR(import("GGUF\3"), Truncated, "in: truncated");
  EXPECT_ERROR(import("\2\0\0\0\0\0\0\0{]"sv), Corrupt, "not valid JSON");
  EXPECT_ERROR(import("\0\0\0\x7f\0\0\0\0{}"sv), LimitExceeded, "over the limit");
  EXPECT_ERROR(import("some other kind of file"), Unsupported, "not a safetensors");

  const Reader bytes(memory(fileOf([](Writer& writer) {
    writer.addTensor("w", {ElementType::U8, {1}}, "a"sv);
  })));
  EXPECT_ERROR(convert::exportFile(bytes, *Sink::toFile(dir / "out"), Format::Gguf), Unsupported,
               "tensor \"w\" is u8[1]");
}

TEST(ConvertErrors, AnOptionThatCannotApplyIsRefused) {
  const TempDir dir;
  fs::create_directory(dir / "net");
  writeFile(dir / "net/config.json", "{}"sv);
  EXPECT_ERROR(convert::importFile(dir / "net", dir / "out", {.name = "w"}), InvalidArgument,
               "can be given a name");
  EXPECT_ERROR(convert::importFile(memory("{}"), dir / "out", {.files = {"a"}}), InvalidArgument,
               "need a path");
}

TEST(ConvertFolder, AnExportThatIsNotAtomicWritesInPlaceWithTheConfigurationLast) {
  const TempDir dir;
  const Reader in(memory(fileOf([](Writer& out) {
    for (const char* name : {"config.json", "part/config.json", "vocab.txt"}) {
      out.addOpaque({.name = name, .format = "file"}, std::string(name));
    }
  })));
  std::vector<std::string> seen;
  const auto look = [&](std::uint64_t) {
    EXPECT_FALSE(fs::exists(dir / "net/poppack-unfinished-export"));
    for (const char* name : {"config.json", "part/config.json", "vocab.txt"}) {
      if (fs::exists(dir / "net" / name) && std::ranges::count(seen, name) == 0)
        seen.emplace_back(name);
    }
  };
  withProgress(look,
               [&] { convert::exportFolder(in, dir / "net", {.sync = true, .atomic = false}); });
  EXPECT_THAT(seen, ElementsAre("vocab.txt", "part/config.json", "config.json"));
  EXPECT_EQ(readFile(dir / "net/part/config.json"), "part/config.json");

  EXPECT_THROW(
      withProgress(giveUp, [&] { convert::exportFolder(in, dir / "never", {.atomic = false}); }),
      GaveUp);
  EXPECT_THAT(dir.list(), ElementsAre("net"));
}

class RemoteFile final : public Source {
 public:
  explicit RemoteFile(std::string bytes) : counted(memory(std::move(bytes))) {}

  std::string name() const override { return "remote"; }
  std::uint64_t size() const override { return counted.size(); }
  void read(std::span<const ReadRequest> requests) const override { counted.read(requests); }
  bool isRemote() const override { return true; }

  CountingSource counted;
};

TEST(ConvertFolder, RemoteFilesAreFetchedInFewReadsAndNotMixedUp) {
  std::vector<convert::NamedTensor> tensors;
  tensors.reserve(1000);
  for (int i = 0; i < 1000; ++i) tensors.push_back({std::to_string(i), {ElementType::U8, {1000}}});
  const std::string weights = convert::layOutSafetensors(tensors).header + noise(1000 * 1000);
  const std::map<std::string, std::shared_ptr<RemoteFile>> files{
      {"model.safetensors", std::make_shared<RemoteFile>(weights)},
      {"config.json", std::make_shared<RemoteFile>("{}")}};
  const TempDir dir;
  convert::importFile(
      "net", dir / "net.pop",
      {.open = [&](const fs::path& path) { return files.at(toText(path.filename())); },
       .files = {"config.json", "model.safetensors"}});
  EXPECT_LE(files.at("model.safetensors")->counted.calls, 3U);
  convert::exportFolder(Reader(dir / "net.pop"), dir / "net");
  EXPECT_EQ(readFile(dir / "net/config.json"), "{}");
  EXPECT_TRUE(sameBytes(readFile(dir / "net/model.safetensors"), weights));
}

TEST(Safetensors, WhatIsLaidOutOpensWithTheWidestTypeFirst) {
  const convert::SafetensorsLayout layout = convert::layOutSafetensors(
      {{"narrow", {ElementType::U8, {3}}}, {"wide", {ElementType::F32, {1}}}},
      std::map<std::string, std::string>{{"by", "me"}});
  EXPECT_THAT(layout.order, ElementsAre(1, 0));
  const auto file = convert::openSafetensors(memory(layout.header + "wwwwnnn"));
  ASSERT_TRUE(file);
  ASSERT_EQ(file->tensors.size(), 2U);
  EXPECT_EQ(file->tensors[1].name, "narrow");
  EXPECT_EQ(file->tensors[1].offset, layout.header.size() + 4);
  EXPECT_EQ(file->attributes.at("metadata").as<Attributes>().at("by"), Attribute("me"));
  EXPECT_FALSE(convert::openSafetensors(memory("some other kind of file")));
}

TEST(ConvertFormats, AreNamedByNameOrExtensionInAnyCase) {
  EXPECT_EQ(convert::formatNamed("safetensors"), Format::Safetensors);
  EXPECT_EQ(convert::formatNamed(".GGUF"), Format::Gguf);
  EXPECT_EQ(convert::formatNamed(".pop"), std::nullopt);
  EXPECT_EQ(convert::formatNamed(""), std::nullopt);
}

}  // namespace
}  // namespace poppack::test
