#include <poppack/poppack.hpp>

using namespace poppack;

namespace {

// Without RTTI, a dynamic_cast of one of these crashes.
struct MemoryFile : Source, Sink {
  std::string name() const override { return "held"; }
  std::uint64_t size() const override { return bytes.size(); }
  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests)
      bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }
  void write(Bytes more) override {
    bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
  }
  void commit() override {}

  std::string bytes;
};

}  // namespace

bool copiesThroughItsOwnClasses() {
  const auto code = std::make_shared<MemoryFile>();
  code->bytes = "machine code";
  const auto file = std::make_shared<MemoryFile>();
  Writer out(file);
  out.addExecutable({.name = "net"}, Payload::from(code));
  out.close();
  const auto copy = std::make_shared<MemoryFile>();
  repack(Reader(file), copy);
  // The library throws and catches within the failed probe.
  return !probe(code) && Reader(copy).executable().loadText() == code->bytes;
}
