#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace poppack::bench {

/// The work to time. What it returns is released after the clock has stopped.
using Contender = std::function<std::shared_ptr<void>()>;

template <typename T>
std::shared_ptr<void> keep(T result) {
  return std::make_shared<T>(std::move(result));
}

/// The second is the median.
double quartile(std::vector<double> values, std::size_t which);

/// EachRun is for sides that use memory differently, so that neither leaves it ready for the other.
enum class Priming { Once, EachRun };

/// Runs both once unmeasured, then by turns, since fresh memory can be slow in streaks. Reports the
/// median of each, their ratio, and the quartiles of the ratios of the single turns.
void compare(benchmark::State& state, const Contender& ours, const Contender& other,
             Priming priming = Priming::Once);

/// Registers a benchmark that calls compare() for this many turns.
void addComparison(const std::string& name, int turns,
                   const std::function<void(benchmark::State&)>& run);

}  // namespace poppack::bench
