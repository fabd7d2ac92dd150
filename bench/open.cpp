#include <unistd.h>

#include <array>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

std::string nameOf(std::size_t i) { return "model.layers." + std::to_string(i) + ".mlp.weight"; }

void saveTensors(const fs::path& path, std::size_t count) {
  Writer writer(path);
  const std::array<float, 64> values{};
  for (std::size_t i = 0; i < count; ++i) {
    writer.addTensor(nameOf(i), {ElementType::F32, {8, 8}}, values);
  }
  writer.close();
}

// Closing the file is timed too.
Contender fetchOne(const fs::path& path, std::size_t count) {
  return [=] { return keep(Reader(path, {.threads = kThreads}).tensor(nameOf(count / 3)).load()); };
}

void tenTimesTheTensors(benchmark::State& state) {
  const ScratchFile large;
  const ScratchFile small;
  saveTensors(large.path(), 1'000'000);
  saveTensors(small.path(), 100'000);
  ::sync();
  compare(state, fetchOne(large.path(), 1'000'000), fetchOne(small.path(), 100'000));
}

void saveModel(const fs::path& path, std::size_t count) {
  Writer writer(path);
  Metadata metadata;
  for (std::size_t i = 0; i < count; ++i) {
    metadata.anchors.push_back({.name = nameOf(i), .direction = Direction::Input});
    writer.addTensor(nameOf(i), {}, std::array<char, 1>{});
  }
  writer.addMetadata({.program = "net"}, metadata);
  writer.close();
}

void tenTimesTheAnchors(benchmark::State& state) {
  const ScratchFile large;
  const ScratchFile small;
  saveModel(large.path(), 100'000);
  saveModel(small.path(), 10'000);
  const auto gather = [](const ScratchFile& file) {
    return [&] { return keep(Model(Reader(file.path()), {.requireExecutable = false})); };
  };
  compare(state, gather(large), gather(small));
}

Contender probeOften(const fs::path& path) {
  return [=] {
    for (int i = 0; i < 1000; ++i) {
      if (!Reader::checkFileForValidExecutable(path)) throw std::logic_error("the probe failed");
    }
    return nullptr;
  };
}

void probeLargeAgainstSmall(benchmark::State& state) {
  const ScratchFile large;
  const ScratchFile small;
  Workload{"", weights}.save(large.path());
  Workload{"", [] { return weights().first(1 << 20); }}.save(small.path());
  ::sync();
  compare(state, probeOften(large.path()), probeOften(small.path()));
}

}  // namespace

void addOpenBenchmarks() {
  addComparison("1000_probes/1GiB_vs_1MiB", 21, probeLargeAgainstSmall);
  addComparison("open_and_fetch_one/1000000_tensors_vs_100000", 21, tenTimesTheTensors);
  addComparison("gather_model/100000_anchors_vs_10000", 9, tenTimesTheAnchors);
}

}  // namespace poppack::bench
