#include "compare.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "poppack/buffer.hpp"

namespace poppack::bench {
namespace {

// A virtual machine may hand idle memory back to its host, and is then slow to touch it. Without
// this, each side would pay for how long the other had left memory alone.
void primeMemory() {
  Buffer memory(std::size_t{1280} << 20);
  for (std::size_t at = 0; at < memory.size(); at += 4096) memory.data()[at] = std::byte{1};
  benchmark::ClobberMemory();
}

double secondsOf(const Contender& work, Priming priming) {
  if (priming == Priming::EachRun) primeMemory();
  const auto start = std::chrono::steady_clock::now();
  const std::shared_ptr<void> result = work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double quartile(std::vector<double> values, std::size_t which) {
  std::ranges::sort(values);
  return values[(values.size() - 1) * which / 4];
}

void compare(benchmark::State& state, const Contender& ours, const Contender& other,
             Priming priming) {
  ours();
  other();
  std::vector<double> oursTimes;
  std::vector<double> otherTimes;
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const bool oursFirst = ratios.size() % 2 == 0;
    if (oursFirst) oursTimes.push_back(secondsOf(ours, priming));
    otherTimes.push_back(secondsOf(other, priming));
    if (!oursFirst) oursTimes.push_back(secondsOf(ours, priming));
    ratios.push_back(oursTimes.back() / otherTimes.back());
    state.SetIterationTime(oursTimes.back());
  }
  state.counters["ours_ms"] = 1000 * quartile(oursTimes, 2);
  state.counters["other_ms"] = 1000 * quartile(otherTimes, 2);
  state.counters["ratio"] = quartile(oursTimes, 2) / quartile(otherTimes, 2);
  state.counters["ratio_q1"] = quartile(ratios, 1);
  state.counters["ratio_q3"] = quartile(ratios, 3);
}

void addComparison(const std::string& name, int turns,
                   const std::function<void(benchmark::State&)>& run) {
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->Iterations(turns)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace poppack::bench
