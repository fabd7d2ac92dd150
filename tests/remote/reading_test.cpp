#include <set>
#include <thread>

#include "poppack/sign.hpp"
#include "remote/served.hpp"

namespace poppack::test {
namespace {

using testing::Le;
using testing::SizeIs;

std::uint64_t bytesOf(const std::vector<Served>& lines) {
  std::uint64_t total = 0;
  for (const Served& line : lines) total += line.bytes;
  return total;
}

class RemoteReading : public RemoteTest {
 protected:
  static constexpr std::size_t kTensorSize = kMiB / 8;

  // An executable, and then `payload` as tensors.
  static std::string model(std::string_view payload, const WriterOptions& options = {}) {
    return fileOf(
        [&](Writer& out) {
          out.addExecutable({.name = "net", .hash = 7}, "code"sv);
          for (std::size_t at = 0; at < payload.size(); at += kTensorSize) {
            out.addTensor(std::to_string(at / kTensorSize), {ElementType::U8, {kTensorSize}},
                          payload.substr(at, kTensorSize));
          }
        },
        options);
  }

  static std::string tensorsOf(const Reader& reader) {
    std::string all;
    for (const Buffer& buffer : reader.load(reader.sections(Kind::Tensor))) all += text(buffer);
    return all;
  }
};

TEST_F(RemoteReading, ProbesAndOpensWithTwoSmallRequests) {
  publish(model(noise(4 * kMiB)));
  const auto source = remote::open(url());
  EXPECT_THAT(served(), IsEmpty());
  EXPECT_EQ(Reader::checkFileForValidExecutable(source), 7);
  EXPECT_EQ(Reader(source).sections().size(), 33);
  const auto lines = served();
  ASSERT_THAT(lines, SizeIs(2));
  EXPECT_EQ(lines[0].connection, lines[1].connection);
  EXPECT_LE(bytesOf(lines), 68 << 10);
}

TEST_F(RemoteReading, MergesNeighboursAndReusesSeveralConnections) {
  const std::string payload = noise(32 * kMiB);
  publish(model(payload));
  const Reader reader(remote::open(url("delayed")), {.threads = 1});
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(sameBytes(tensorsOf(reader), payload));
  const auto lines = served();
  std::set<std::string> connections;
  for (const Served& line : lines) connections.insert(line.connection);
  EXPECT_THAT(lines, SizeIs(Le(2 + 3 * 8)));
  EXPECT_EQ(connections.size(), 2);
  EXPECT_LT(bytesOf(lines), 3 * 33 * kMiB);
}

TEST_F(RemoteReading, FetchesLittleMoreThanWhatIsAskedForEvenIfSigned) {
  const std::string payload = noise(8 * kMiB);
  writeFile(dir / "a.pop", model(payload));
  sign::PrivateKey::generate(dir / "key").sign(dir / "a.pop");
  publish(readFile(dir / "a.pop"));
  EXPECT_EQ(Reader::checkFileForValidExecutable(remote::open(url())), 7);
  EXPECT_THAT(served(), SizeIs(2));
  const Reader reader(remote::open(url()), {.trustedKeys = sign::TrustedKeys{dir / "key.pub"}});
  EXPECT_THAT(served(), SizeIs(3));

  const auto loaded = reader.load({reader.tensor("40"), reader.tensor("3")});
  EXPECT_TRUE(sameBytes(loaded[0], payload.substr(40 * kTensorSize, kTensorSize)));
  EXPECT_EQ(bytesOf(served()), 2 * kTensorSize);
}

TEST_F(RemoteReading, StreamsAndVerifiesInFewRequests) {
  const std::string payload = noise(24 * kMiB);
  publish(fileOf([&](Writer& out) { out.addOpaque({.name = "a"}, payload); }));
  const auto stream = Reader(remote::open(url())).opaque("a").stream();
  std::string all(payload.size(), '.');
  for (std::size_t at = 0; at < all.size(); at += kMiB) stream->read(&all[at], kMiB);
  EXPECT_TRUE(sameBytes(all, payload));
  EXPECT_THAT(served(), SizeIs(Le(10)));
  verify(remote::open(url()));
  EXPECT_THAT(served(), SizeIs(Le(4)));
}

TEST_F(RemoteReading, StreamsWhatIsAskedForAfterASeek) {
  const std::string payload = noise(24 * kMiB);
  publish(fileOf([&](Writer& out) { out.addOpaque({.name = "a"}, payload); }));
  const auto stream = Reader(remote::open(url())).opaque("a").stream();
  served();
  std::string part(4 * kMiB, '.');
  stream->seekg(3 * kMiB + 1).read(part.data(), 4 * kMiB);
  EXPECT_TRUE(sameBytes(part, payload.substr(3 * kMiB + 1, 4 * kMiB)));
  EXPECT_EQ(bytesOf(served()), 5 * kMiB);
  stream->seekg(-5, std::ios::end).read(part.data(), 4 * kMiB);
  EXPECT_EQ(part.substr(0, stream->gcount()), payload.substr(payload.size() - 5));
  EXPECT_TRUE(stream->eof());
}

TEST_F(RemoteReading, RepacksAndMergesInFewRequests) {
  const std::string small = noise(8 * kMiB, 1);
  const std::string large = noise(40 * kMiB + 5, 2);
  const std::string file =
      model(small) + fileOf([&](Writer& out) {
        out.addOpaque({.name = "first"}, "short"sv);
        out.addAlias({.name = "tied"}, out.addOpaque({.name = "large"}, large));
        out.addOpaque({.name = "empty"}, ""sv);
        out.addOpaque({.name = "again"}, large);
      });
  publish(file);
  for (const auto& [rewrite, threads] :
       {std::pair(&repack, 1U), {&merge, 1U}, {&repack, 4U}, {&merge, 4U}}) {
    const RewriteOptions options{.writer = {.threads = threads}};
    rewrite(Reader(Source::fromMemory(Bytes(file))), dir / "local.pop", options);
    rewrite(Reader(remote::open(url()), {.threads = 1}), dir / "remote.pop", options);
    EXPECT_TRUE(sameBytes(readFile(dir / "remote.pop"), readFile(dir / "local.pop")));
    const auto lines = served();
    // A thread that the others have left behind fetches its chunks by itself.
    EXPECT_THAT(lines, SizeIs(Le(40 + 5 * (threads - 1))));
    // One payload is fetched again, to be compared with its twin.
    EXPECT_LT(bytesOf(lines), file.size() + large.size() + 16 * kMiB);
  }
}

TEST_F(RemoteReading, RepacksAnAliasWithoutItsOriginalInFewRequests) {
  const std::string payload = noise(24 * kMiB);
  publish(fileOf([&](Writer& out) {
    out.addAlias({.name = "tied"}, out.addOpaque({.name = "dropped"}, payload));
  }));
  repack(Reader(remote::open(url())), dir / "a.pop",
         {.keep = [](const Section& one) { return one.name() == "tied"; }});
  EXPECT_TRUE(sameBytes(Reader(dir / "a.pop").opaque("tied").load(), payload));
  EXPECT_THAT(served(), SizeIs(Le(12)));
}

TEST_F(RemoteReading, RepackFailsOnceForAllItsThreads) {
  const std::string payload = noise(8 * kMiB);
  std::string file = fileOf([&](Writer& out) { out.addOpaque({.name = "a"}, payload); });
  file[file.find(payload.substr(7 * kMiB, 32))] ^= 1;
  publish(file);
  EXPECT_ERROR(repack(Reader(remote::open(url())), dir / "a.pop", {.writer = {.threads = 8}}),
               Corrupt, "fails its checksum");
  EXPECT_LT(bytesOf(served()), 2 * payload.size());
}

TEST_F(RemoteReading, RepacksNothingThatIsDamagedAndFetchesNothingThatIsDropped) {
  const std::string payload = noise(2 * kMiB);
  std::string file = model(payload);
  file[file.find(payload.substr(9 * kTensorSize, 32))] ^= 1;
  publish(file);
  const Reader reader(remote::open(url()));
  EXPECT_ERROR(repack(reader, dir / "a.pop"), Corrupt, "tensor \"9\"", "fails its checksum");
  EXPECT_FALSE(fs::exists(dir / "a.pop"));
  served();
  repack(reader, dir / "a.pop", {.keep = [](const Section& one) { return one.name() == "8"; }});
  EXPECT_EQ(bytesOf(served()), kTensorSize);
}

TEST_F(RemoteReading, FillsRangesThatOverlapOrLieApart) {
  const std::string object = noise(20 * kMiB);
  publish(object);
  const std::vector<std::pair<std::size_t, std::size_t>> ranges{
      {0, 10},         {4090, 10},       {5000, 0},         {kMiB, 17 * kMiB},
      {2 * kMiB, 100}, {9 * kMiB, kMiB}, {19 * kMiB, kMiB}, {20 * kMiB - 1, 1}};
  std::vector<Buffer> buffers;
  std::vector<ReadRequest> requests;
  requests.reserve(ranges.size());
  for (const auto& [offset, size] : ranges)
    requests.push_back({offset, buffers.emplace_back(size)});
  const auto source = remote::open(url());
  source->read(requests);
  for (const auto& [offset, out] : requests)
    EXPECT_TRUE(sameBytes(out, object.substr(offset, out.size())));
  requests = {{20 * kMiB - 1, buffers.front()}};
  EXPECT_ERROR(source->read(requests), InvalidArgument, "past the end");
}

TEST_F(RemoteReading, ServesThreadsAndAForkedChild) {
  const std::string payload = prose(8 * kMiB);
  publish(model(payload, {.compression = Compression::Zstd}));
  const auto source = remote::open(url());
  const auto load = [&] { EXPECT_TRUE(sameBytes(tensorsOf(Reader(source)), payload)); };
  {
    const std::jthread one(load);
    const std::jthread two(load);
  }
  publish(model(noise(kMiB)));
  const Section tensor = Reader(remote::open(url())).tensor("1");
  const std::string parents = served().back().connection;
  EXPECT_EQ(inChildProcess([&] { tensor.load(); }), 0);
  EXPECT_NE(served().back().connection, parents);
  tensor.load();
  EXPECT_EQ(served().back().connection, parents);
}

TEST_F(RemoteReading, SaysWhenTheObjectIsReplaced) {
  publish(model(noise(kMiB, 1)));
  const Reader tagged(remote::open(url()));
  const Reader dated(remote::open(url("no-etag")));
  publish(model(noise(kMiB, 2)));
  EXPECT_ERROR(tagged.tensor("2").load(), Io, name, "tensor \"2\"", "replaced on the server");
  EXPECT_ERROR(dated.tensor("2").load(), Io, "replaced on the server");
  publish(model(""));
  EXPECT_ERROR(tagged.tensor("2").load(), Io, "replaced on the server");
}

TEST_F(RemoteReading, CopiesOnceFromAServerThatIgnoresRanges) {
  const std::string payload = noise(3 * kMiB);
  publish(model(payload));
  const CapturedLog log;
  EXPECT_TRUE(sameBytes(tensorsOf(Reader(remote::open(url("no-ranges")))), payload));
  EXPECT_THAT(served(), SizeIs(1));
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("ignores ranges")));
  setVariable("TMPDIR", (dir / "missing").c_str());
  EXPECT_ERROR(Reader(remote::open(url("no-ranges"))), Io, "$TMPDIR");
}

TEST_F(RemoteReading, FindsWhatIsWrongWithTheFileItself) {
  std::string file = model(noise(kMiB));
  file[kMiB / 2] ^= 1;
  publish(file);
  EXPECT_ERROR(tensorsOf(Reader(remote::open(url()))), Corrupt, "fails its checksum");
  publish(file.substr(0, 5000));
  EXPECT_ERROR(Reader(remote::open(url())), Truncated, name);
  publish("");
  EXPECT_ERROR(Reader(remote::open(url())), NotPoppack, "empty");
}

}  // namespace
}  // namespace poppack::test
