#include <atomic>
#include <sstream>

#include "support/support.hpp"

namespace poppack::test {
namespace {

// At a level that a copy would not choose, so that encoding it anew would change its size.
std::string mixedFile() {
  const SectionOptions packed{.compression = Compression::Zstd};
  return fileOf(
      [&](Writer& out) {
        out.addOpaque({.name = "prose"}, prose(2 * kMiB + 5) + noise(kMiB), packed);
        out.addTensor("weights", {ElementType::BF16, {kMiB}}, weights(2 * kMiB, 2), packed);
        out.addOpaque({.name = "small"}, prose(5000), packed);
        out.addOpaque({.name = "mappable"}, prose(5000));
      },
      {.level = 9});
}

std::vector<std::uint64_t> storedSizesIn(const std::string& file) {
  verify(memory(file));
  std::vector<std::uint64_t> sizes;
  for (const Section& one : Reader(memory(file)).sections()) sizes.push_back(one.storedSize());
  return sizes;
}

TEST(KeptCompression, EachCopyStoresEachSectionAsItWas) {
  const std::string file = mixedFile();
  for (const unsigned threads : {1U, 3U}) {
    const WriterOptions writer{.threads = threads};
    std::ostringstream repacked;
    std::ostringstream merged;
    std::ostringstream recovered;
    repack(Reader(memory(file)), repacked, {.writer = writer});
    merge(Reader(memory(file)), merged, {.writer = writer});
    recover(memory(file), recovered, writer);
    for (const auto* copy : {&repacked, &merged, &recovered}) {
      EXPECT_EQ(storedSizesIn(copy->str()), storedSizesIn(file));
      EXPECT_TRUE(Reader(memory(copy->str())).opaque("mappable").isContiguous());
    }
  }
}

class FarSource final : public Source {
 public:
  explicit FarSource(std::string file) : inner_(memory(std::move(file))) {}

  std::string name() const override { return "far"; }
  std::uint64_t size() const override { return inner_->size(); }
  bool isRemote() const override { return true; }
  void read(std::span<const ReadRequest> requests) const override {
    ++calls;
    inner_->read(requests);
  }

  mutable std::atomic<int> calls = 0;

 private:
  std::shared_ptr<Source> inner_;
};

TEST(KeptCompression, FetchesManySmallSectionsFromAServerAtOnce) {
  const auto fileWith = [](const char* ending, const WriterOptions& options) {
    const auto fill = [&](Writer& out) {
      for (int i = 0; i < 200; ++i) {
        out.addOpaque({.name = std::to_string(i)}, noise(500, i) + prose(4000) + ending);
      }
    };
    return fileOf(fill, options);
  };
  const std::string packed = fileWith("old", {.compression = Compression::Zstd});
  const auto far = std::make_shared<FarSource>(packed);
  std::ostringstream copy;
  repack(Reader(far), copy);
  EXPECT_TRUE(sameBytes(copy.str(), packed));
  EXPECT_LT(far->calls, 6);

  const auto delta = std::make_shared<FarSource>(fileWith("new", {.bases = {memory(packed)}}));
  std::ostringstream applied;
  repack(Reader(delta, {.bases = {far}}), applied);
  EXPECT_TRUE(sameBytes(applied.str(), fileWith("new", {})));
  EXPECT_LT(delta->calls, 6);
}

TEST(KeptCompression, GivesWayToTheOption) {
  std::ostringstream plain;
  repack(Reader(memory(mixedFile())), plain, {.writer = {.compression = Compression::None}});
  for (const Section& one : Reader(memory(plain.str())).sections()) EXPECT_TRUE(one.isContiguous());
  std::ostringstream packed;
  repack(Reader(memory(plain.str())), packed, {.writer = {.compression = Compression::Zstd}});
  for (const Section& one : Reader(memory(packed.str())).sections())
    EXPECT_FALSE(one.isContiguous());
}

TEST(KeptCompression, CopiesNothingThatIsDamagedOrUnsigned) {
  std::string file = mixedFile();
  const auto refuse = [](std::size_t, std::uint64_t chunk, Bytes) {
    if (chunk == 1) throw Error(ErrorCode::Untrusted, "forged");
  };
  std::ostringstream out;
  EXPECT_ERROR(
      repack(Reader(memory(file), {.trustedKeys = [&](const Reader&) { return refuse; }}), out),
      Untrusted, "prose", "forged");
  file[2000] ^= 1;
  EXPECT_ERROR(repack(Reader(memory(file)), out), Corrupt, "prose", "checksum");
}

}  // namespace
}  // namespace poppack::test
