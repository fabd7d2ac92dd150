#include <unistd.h>

#include <sstream>
#include <thread>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

constexpr std::chrono::milliseconds kLatency(20);

void saveExecutable(const Output& output, std::uint64_t size) {
  Writer writer(output);
  SectionWriter section = writer.beginExecutable({.name = "net"}, {.size = size});
  for (std::uint64_t done = 0; done < size; done += weights().size()) {
    section.write(weights().first(std::min(size - done, weights().size())));
  }
  section.close();
  writer.close();
}

Contender probes(const Input& input, int count) {
  return timed([=] {
    for (int i = 0; i < count; ++i) {
      if (!Reader::checkFileForValidExecutable(input)) throw std::logic_error("the probe failed");
    }
    return nullptr;
  });
}

void largeAgainstSmall(benchmark::State& state) {
  const ScratchFile large;
  const ScratchFile small;
  saveExecutable(large.path(), 10'000'000'000);
  saveExecutable(small.path(), 1'000'000);
  ::sync();
  compare(state, probes(large.path(), 1000), probes(small.path(), 1000));
}

// Each range waits, even those that are asked for together.
class DistantSource final : public Source {
 public:
  explicit DistantSource(std::shared_ptr<const Source> near) : near_(std::move(near)) {}

  std::string name() const override { return "distant"; }
  std::uint64_t size() const override { return near_->size(); }
  void read(std::span<const ReadRequest> requests) const override {
    std::this_thread::sleep_for(kLatency * requests.size());
    near_->read(requests);
  }

 private:
  std::shared_ptr<const Source> near_;
};

void withLatency(benchmark::State& state) {
  std::ostringstream file;
  saveExecutable(file, 100'000'000);
  compare(state, probes(std::make_shared<DistantSource>(Source::fromMemory(file.str())), 1),
          timed([] {
            std::this_thread::sleep_for(kLatency);
            return nullptr;
          }));
}

}  // namespace

void addProbeBenchmarks() {
  addComparison("probe/10GB_vs_1MB", 21, largeAgainstSmall);
  addComparison("probe/20ms_reads", 21, withLatency);
}

}  // namespace poppack::bench
