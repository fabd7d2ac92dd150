#include "convert/onnx_messages.hpp"
#include "poppack/convert.hpp"
#include "support/doubles.hpp"

namespace poppack::test::onnx {
namespace {

class Onnx : public testing::Test {
 protected:
  Onnx() {
    fs::create_directories(dir / "in/sub");
    writeFile(dir / "in/sub/w", data);
    writeFile(dir / "secret", data);
  }

  void importModel(const std::string& bytes) {
    writeFile(dir / "in/net.onnx", bytes);
    convert::importFile(dir / "in/net.onnx", dir / "net.pop");
  }
  std::string inMemory(const std::string& bytes, std::string_view prefix = "") const {
    return convert::onnxInMemory(bytes, {{"sub/w", data}}, prefix);
  }

  TempDir dir;
  const std::string data = noise(20000);
};

TEST_F(Onnx, FindsExternalDataWhereverATensorCanBe) {
  const auto check = [&](std::initializer_list<std::uint64_t> place) {
    const std::string bytes = model(nested(place, external(300, "./sub//w", entry("offset", "7"))));
    EXPECT_THAT(convert::onnxFilesOf(memory(bytes)), ElementsAre("sub/w"));
    EXPECT_EQ(inMemory(bytes, "at/"), model(nested(place, inlined(data.substr(7, 300)))));
  };
  check({7, 5});            // An initializer.
  check({7, 15, 1});        // A sparse one's values,
  check({7, 15, 2});        // and its indices.
  check({7, 1, 5, 5});      // An attribute,
  check({7, 1, 5, 10});     // a list of them,
  check({7, 1, 5, 22, 1});  // and sparse ones.
  check({7, 1, 5, 23, 2});
  check({7, 1, 5, 6, 5});  // Subgraphs.
  check({7, 1, 5, 11, 1, 5, 6, 5});
  check({25, 7, 5, 5});  // A function's node,
  check({25, 11, 5});    // and its default attribute.
  check({20, 1, 5});     // Training.
  check({20, 2, 5});
}

TEST_F(Onnx, ComesBackByteForByteWithItsFiles) {
  writeFile(dir / "in/blob", "compiled");
  writeFile(dir / "in/unrelated", "text");
  const std::string bytes =
      model(nested({7, 5}, external(5, "sub/w")) + nested({7, 1}, context(0, "blob")));
  importModel(bytes);
  const Reader in(dir / "net.pop");
  EXPECT_THAT(namesOf(in.sections()), ElementsAre("net", "blob", "sub/w"));
  EXPECT_EQ(in.executable().descriptor().format, "onnx");
  EXPECT_THAT(convert::exportFolder(in, dir / "out"), ElementsAre());
  EXPECT_EQ(readFile(dir / "out/net.onnx"), bytes);
  EXPECT_EQ(readFile(dir / "out/blob"), "compiled");
  EXPECT_EQ(readFile(dir / "out/sub/w"), data);
  EXPECT_ERROR(convert::exportFile(in, dir / "a.onnx", convert::Format::Onnx), Unsupported,
               "to a folder");
  EXPECT_ERROR(convert::exportFile(in, dir / "a.npz", convert::Format::Npz), Unsupported, "ONNX");
  EXPECT_ERROR(convert::importFile(memory(bytes), dir / "b.pop"), InvalidArgument, "by its path");
}

TEST_F(Onnx, AsOneFileNeedsNoPathAndLeavesItsVariantsBehind) {
  const std::string bytes = modelWith(inlined(data));
  convert::importFile(memory(bytes), dir / "net.pop");
  Writer more = Writer::append(dir / "net.pop");
  more.addExecutable({.name = "model", .format = "onnx", .target = {{{"api", "other"}}}}, "fast"sv);
  more.close();
  EXPECT_THAT(
      convert::exportFile(Reader(dir / "net.pop"), dir / "back.onnx", convert::Format::Onnx),
      ElementsAre(HasSubstr("api=other")));
  EXPECT_EQ(readFile(dir / "back.onnx"), bytes);
  const Reader other(memory(fileOf([](Writer& out) { out.addExecutable({.name = "a"}, "b"sv); })));
  EXPECT_ERROR(convert::exportFile(other, dir / "a.onnx", convert::Format::Onnx), Unsupported,
               "imported from ONNX");
}

TEST_F(Onnx, StaysWithinItsFolder) {
  for (const std::string& location :
       {std::string("../secret"), (dir / "secret").string(), std::string("sub/../../secret"),
        std::string(), std::string("."), std::string("sub/w\0x", 7), std::string("\xff")}) {
    EXPECT_ERROR(importModel(modelWith(external(5, location))), Unsupported, "within its folder");
    EXPECT_ERROR(importModel(model(nested({7, 1}, context(0, location)))), Unsupported,
                 "within its folder");
  }
  if (!kOnWindows) {  // Wine has no links.
    makeLink(dir / "secret", dir / "in/link");
    EXPECT_ERROR(importModel(modelWith(external(5, "link"))), Unsupported, "outside the folder");
  }
  writeFile(dir / "in/.env", data);
  EXPECT_ERROR(importModel(modelWith(external(5, ".env"))), Unsupported, "hidden");
  EXPECT_ERROR(importModel(modelWith(external(5, "absent"))), Io, "absent");
  EXPECT_FALSE(fs::exists(dir / "net.pop"));

  const Descriptor escaping{.name = "a", .format = "onnx", .attributes = {{"file_name", "../a"}}};
  const Reader in(memory(fileOf([&](Writer& out) { out.addExecutable(escaping, model("")); })));
  EXPECT_ERROR(convert::exportFolder(in, dir / "out"), Corrupt, "within a folder");
}

TEST_F(Onnx, IsImportedFromASnapshotInTheHubsCache) {
  const fs::path repository = dir / "models--me--net";
  const fs::path folder = repository / "snapshots/abc/onnx";
  fs::create_directories(folder);
  fs::create_directories(repository / "blobs");
  writeFile(repository / "blobs/1", modelWith(external(5, "net.onnx_data")));
  writeFile(repository / "blobs/2", data);
  makeLink("../../../blobs/1", folder / "net.onnx");
  makeLink("../../../blobs/2", folder / "net.onnx_data");
  convert::importFile(folder / "net.onnx", dir / "net.pop");
  EXPECT_EQ(Reader(dir / "net.pop").opaque("net.onnx_data").loadText(), data);
}

TEST_F(Onnx, IsRefusedIfItOrItsDataIsCutShort) {
  const std::string bytes = modelWith(external(5, "sub/w"));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_ERROR(importModel(bytes.substr(0, size)), Truncated, "net.onnx");
  }
  for (const std::string& weight :
       {external(20001, "sub/w"), external(1, "sub/w", entry("offset", "20000")),
        external(1, "sub/w", entry("offset", "2") + entry("length", "18446744073709551615"))}) {
    const std::string both = model(nested({7, 5}, external(5, "sub/w")) + nested({7, 5}, weight));
    EXPECT_ERROR(importModel(both), Truncated, "sub/w");
    EXPECT_ERROR(inMemory(both), Truncated, "sub/w");
  }
}

TEST_F(Onnx, IsRefusedIfItIsMalformedOrPastALimit) {
  EXPECT_ERROR(importModel(modelWith(external(1, "sub/w", entry("offset", "-1")))), Corrupt, "-1");
  EXPECT_ERROR(importModel(modelWith("\x4a\x05")), Corrupt, "past the end");
  EXPECT_ERROR(importModel(modelWith("\x0b")), Corrupt, "does not start a field");
  EXPECT_ERROR(importModel(modelWith(std::string(11, '\x80'))), Corrupt, "too long");
  EXPECT_ERROR(importModel(modelWith(external(1, std::string(4097, 'a')))), LimitExceeded, "4096");
  std::string graph;
  for (int i = 0; i < 40; ++i) graph = nested({1, 5, 6}, graph);
  EXPECT_ERROR(importModel(model(field(7, graph))), LimitExceeded, "nested");
  const std::string twice = context(1, "a") + field(5, field(1, "embed_mode") + number(3, 0));
  EXPECT_ERROR(importModel(model(nested({7, 1}, twice))), Unsupported, "embed_mode");

  const std::string large(kMiB, 'x');
  std::string copies;
  for (int i = 0; i < 2048; ++i) copies += nested({7, 5}, external(kMiB, "w"));
  EXPECT_ERROR(convert::onnxInMemory(model(copies), {{"w", large}}), LimitExceeded, "2 GiB");
}

TEST_F(Onnx, InMemoryRefersToLargeWeightsAndCopiesTheRest) {
  const auto reference = [](const std::string& file, std::size_t offset, std::size_t size) {
    return external(
        size, file,
        entry("offset", std::to_string(offset)) + entry("length", std::to_string(size)));
  };
  const std::string apart = modelWith(external(2000, "sub/w", entry("offset", "64")));
  EXPECT_EQ(inMemory(apart, "at/"), modelWith(reference("at/sub/w", 64, 2000)));
  EXPECT_EQ(inMemory(apart), modelWith(inlined(data.substr(64, 2000))));
  const std::string whole = modelWith(inlined(data));
  EXPECT_EQ(inMemory(whole, "at/"), modelWith(reference("at/", whole.find(data), data.size())));
  EXPECT_EQ(inMemory(whole), whole);

  const std::string shape = modelWith(number(1, 2500) + number(2, 7) + field(9, data));
  EXPECT_EQ(inMemory(shape, "at/"), shape);
  EXPECT_EQ(inMemory(model(nested({7, 1, 5, 6, 5}, external(2000, "sub/w"))), "at/"),
            model(nested({7, 1, 5, 6, 5}, inlined(data.substr(0, 2000)))));
  EXPECT_ERROR(inMemory(modelWith(external(5, "other"))), NotFound, "other");
}

TEST_F(Onnx, InMemoryEmbedsACompiledBlobAndNamesNoSourceModel) {
  const std::string source = field(5, field(1, "onnx_model_filename") + field(4, "net.onnx"));
  const auto with = [](const std::string& node) { return model(nested({7, 1}, node)); };
  EXPECT_EQ(inMemory(with(context(0, "sub/w") + source)), with(context(1, data)));
  const std::string sharing = field(5, field(1, "main_context") + number(3, 0));
  EXPECT_EQ(inMemory(with(context(0, "other") + sharing)), with(context(1, "") + sharing));
  EXPECT_EQ(inMemory(with(context(1, "a") + nested({5, 5}, external(5, "sub/w")))),
            with(context(1, "a") + nested({5, 5}, inlined(data.substr(0, 5)))));
}

}  // namespace
}  // namespace poppack::test::onnx
