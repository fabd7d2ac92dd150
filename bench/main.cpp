#include <benchmark/benchmark.h>

#include <cstdlib>
#include <iostream>

#include "workload.hpp"

int main(int argc, char** argv) try {
  using namespace poppack::bench;
  benchmark::Initialize(&argc, argv);
  if (argc != 2 || argv[1][0] == '-') {
    std::cerr << "usage: poppack_bench [--benchmark_filter=REGEX] BINARY\n";
    return 2;
  }
  // After a fall-back, as from direct I/O, a row would not measure what it says.
  poppack::setLogCallback([](std::string_view warning) {
    std::cerr << "poppack_bench: " << warning << '\n';
    std::_Exit(1);
  });
  const fs::path binary = argv[1];
  const std::vector<Workload> all = workloads(binary);
  addLoadBenchmarks(all);
  addColdBenchmarks();
  addVerifyBenchmarks();
  addStreamBenchmarks();
  addWriteBenchmarks(all);
  addProbeBenchmarks();
  addScaleBenchmarks();
  addMemoryBenchmarks(binary);
  addCacheBenchmarks();
  addOpenclBenchmarks();
  addCudaBenchmarks();
  addRemoteBenchmarks();
  addSignBenchmarks(all);
  addLiteBenchmarks(all);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "poppack_bench: " << error.what() << '\n';
  return 1;
}
