#include "support/support.hpp"

namespace poppack::test {
namespace {

// Changes the payload at the worst moment: after the hashing, just before the bytes are taken.
class ChangingOutput final : public std::streambuf, public Sink {
 public:
  explicit ChangingOutput(std::string& payload) : payload_(payload) {}

  std::string name() const override { return "changing"; }
  void commit() override { committed = true; }

  void write(Bytes bytes) override {
    for (std::size_t at = 0; at < payload_.size(); at += 4096) ++payload_[at];
    file += text(bytes);
  }

  std::streamsize xsputn(const char* data, std::streamsize size) override {
    write({data, static_cast<std::size_t>(size)});
    return size;
  }

  std::string file;
  bool committed = false;

 private:
  std::string& payload_;
};

TEST(ChangingMemory, StreamGetsAFileThatPassesItsChecksums) {
  for (const Compression compression : {Compression::None, Compression::Zstd, Compression::Cross}) {
    for (const std::size_t size : {kMiB / 8, kMiB / 2, 3 * kMiB + 1}) {
      std::string payload = noise(size);
      ChangingOutput output(payload);
      std::ostream stream(&output);
      Writer writer(stream, {.compression = compression, .level = 3, .threads = 1});
      for (const char* name : {"a", "b", "c"}) writer.addOpaque({.name = name}, payload);
      writer.beginOpaque({.name = "streamed"}).write(payload);
      writer.close();
      EXPECT_NO_THROW(verify(memory(output.file))) << size;
    }
  }
}

TEST(ChangingMemory, SinkThatTookChangedBytesCommitsNothing) {
  std::string payload = noise(2 * kMiB);
  const auto output = std::make_shared<ChangingOutput>(payload);
  Writer writer(std::shared_ptr<Sink>(output), {.threads = 1});
  EXPECT_ERROR(writer.addOpaque({.name = "w"}, payload), Mismatch, "\"w\"", "memory changed");
  EXPECT_ERROR(writer.close(), Mismatch, "memory changed");
  EXPECT_FALSE(output->committed);
}

}  // namespace
}  // namespace poppack::test
