#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <thread>

#include "support/support.hpp"

namespace poppack::test {
namespace {

NewTensor bytesTensor(std::string name, Bytes bytes, SectionOptions options = {}) {
  return {{.name = std::move(name)}, {ElementType::U8, {bytes.size()}}, bytes, options};
}

// Sizes on both sides of a chunk and of a run, with padding and a descriptor longer than a run.
std::vector<NewTensor> awkwardTensors(Bytes pool) {
  std::vector<NewTensor> tensors;
  for (const std::size_t size : {std::size_t{0}, std::size_t{1}, kMiB - 1, 2 * kMiB - 4096 - 40,
                                 kMiB, std::size_t{0}, 5 * kMiB + 3, 2 * kMiB}) {
    tensors.push_back(
        bytesTensor(std::to_string(tensors.size()), pool.subspan(tensors.size(), size)));
  }
  tensors[2].options.alignment = 2 * kMiB;
  tensors[4].descriptor.attributes = {{"long", std::string(5 * kMiB, 'a')}};
  for (std::size_t i = 0; i < 5000; ++i) {
    tensors.push_back(bytesTensor("small" + std::to_string(i), pool.subspan(i, i % 2500)));
  }
  return tensors;
}

TEST(BatchWrite, FilePipeAndSingleCallsGiveTheSameBytes) {
  const std::string pool = noise(6 * kMiB);
  const std::vector<NewTensor> tensors = awkwardTensors(pool);
  const auto around = [&](Writer& out, bool inOneCall) {
    out.beginOpaque({.name = "framed"}).write(pool);
    std::vector<SectionId> ids = inOneCall ? out.addTensors(tensors) : std::vector<SectionId>();
    for (const NewTensor& one : std::span(tensors).subspan(ids.size())) {
      ids.push_back(out.addTensor(one.descriptor, one.info, one.bytes, one.options));
    }
    out.addAlias({.name = "tied"}, ids.at(6));
    out.addOpaque({.name = "fetched"}, Payload::from(memory(pool)));
  };
  const std::string expected = fileOf([&](Writer& out) { around(out, false); });
  EXPECT_TRUE(sameBytes(fileOf([&](Writer& out) { around(out, true); }), expected));
  const TempDir folder;
  for (const unsigned threads : {1U, 5U}) {
    for (const bool inOneCall : {false, true}) {
      Writer out(folder / "f", {.threads = threads});
      around(out, inOneCall);
      out.close();
      EXPECT_TRUE(sameBytes(readFile(folder / "f"), expected)) << threads << inOneCall;
    }
  }
  verify(folder / "f");
  EXPECT_TRUE(sameBytes(Reader(folder / "f").tensor("tied").load(), pool.substr(6, 5 * kMiB + 3)));
}

TEST(BatchWrite, MixesCompressedTensorsAndFollowsBytesThatTheSinkHadBefore) {
  const std::string pool = prose(3 * kMiB);
  const std::vector plain{bytesTensor("a", pool), bytesTensor("b", pool)};
  const std::vector mixed{bytesTensor("c", pool, {.compression = Compression::Zstd}),
                          bytesTensor("d", pool)};
  const auto fill = [&](Writer& out) {
    out.addTensors(plain);
    out.addTensors(mixed);
    out.addTensors({});
  };
  const TempDir folder;
  const auto sink = Sink::toFile(folder / "f");
  sink->write("prefix"sv);
  Writer out(sink);
  fill(out);
  out.close();
  EXPECT_TRUE(sameBytes(readFile(folder / "f"), "prefix" + fileOf(fill)));
}

TEST(BatchWrite, OneRefusedTensorAddsNone) {
  const NewTensor good = bytesTensor("good", "1234"sv);
  const auto hashed = [](const char* name, Hash hash) {
    return NewTensor{{.name = name, .program = "p", .hash = hash}, {}, "1"sv};
  };
  const auto begin = [&](Writer& out) { out.addTensors(std::vector{hashed("first", 1)}); };
  const std::string file = fileOf(
      [&](Writer& out) {
        begin(out);
        const auto add = [&](const NewTensor& bad) { out.addTensors(std::vector{good, bad}); };
        EXPECT_ERROR(add(good), Conflict, "\"good\"", "already has");
        EXPECT_ERROR(add(hashed("first", 1)), Conflict, "\"first\"", "already has");
        EXPECT_ERROR(add(hashed("second", 2)), Conflict, "\"second\"", "states the hash");
        EXPECT_ERROR(add({{.name = "short"}, {ElementType::F32, {2}}, "1234"sv}), Mismatch,
                     "short");
        EXPECT_ERROR(add(bytesTensor("sized", "12"sv, {.size = 3})), Mismatch, "sized");
        EXPECT_ERROR(add(bytesTensor("odd", "1"sv, {.alignment = 3})), InvalidArgument, "odd");
        EXPECT_ERROR(add(bytesTensor("\xff", "1"sv)), InvalidArgument, "UTF-8");
        EXPECT_ERROR(out.addTensors(std::vector{good, hashed("b", 1), hashed("c", 1)}),
                     LimitExceeded, "maxSections");
        out.addTensors(std::vector{good});
      },
      {.limits = {.maxSections = 3}});
  EXPECT_THAT(namesOf(Reader(memory(file)).sections()), ElementsAre("first", "good"));
}

TEST(BatchWrite, ProgressComesOnTheCallersThreadAndMayChangeTheMemoryOrCancel) {
  std::string pool = noise(12 * kMiB);
  const std::vector tensors{bytesTensor("a", pool)};
  const TempDir folder;
  std::uint64_t total = 0;
  const auto count = [&, caller = std::this_thread::get_id()](std::uint64_t bytes) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    total = bytes;
  };
  Writer counted(folder / "f", {.threads = 4});
  withProgress(count, [&] { counted.addTensors(tensors); });
  EXPECT_EQ(total, pool.size());

  const auto scribble = [&](std::uint64_t /*bytes*/) {
    for (std::size_t at = 0; at < pool.size(); at += 4096) ++pool[at];
  };
  Writer changing(folder / "f", {.threads = 1});
  withProgress(scribble, [&] { changing.addTensors(tensors); });
  changing.close();
  EXPECT_NO_THROW(verify(folder / "f"));

  const auto cancel = [](std::uint64_t /*bytes*/) { throw std::logic_error("cancelled"); };
  Writer cancelled(folder / "g", {.threads = 4});
  EXPECT_THROW(withProgress(cancel, [&] { cancelled.addTensors(tensors); }), std::logic_error);
  EXPECT_THROW(cancelled.close(), std::logic_error);
  EXPECT_FALSE(fs::exists(folder / "g"));
}

#ifndef _WIN32
TEST(BatchWrite, FileSizeLimitIsAnErrorAndKeepsTheOldFile) {
  const TempDir folder;
  writeFile(folder / "f", "old");
  const std::string pool = noise(9 * kMiB);
  const int status = inChildProcess([&] {
    const rlimit limit{5 * kMiB, 5 * kMiB};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    Writer out(folder / "f", {.threads = 1});
    EXPECT_ERROR(out.addTensors(std::vector{bytesTensor("a", pool)}), Io, "File too large");
  });
  EXPECT_EQ(status, 0);
  EXPECT_EQ(readFile(folder / "f"), "old");
  EXPECT_THAT(folder.list(), ElementsAre("f"));
}
#endif

}  // namespace
}  // namespace poppack::test
