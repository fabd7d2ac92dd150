#include <benchmark/benchmark.h>

#include <iostream>

#include "workload.hpp"

namespace {

namespace fs = std::filesystem;

fs::path largestLibrary() {
  fs::path largest;
  std::uintmax_t largestSize = 0;
  for (const auto& entry : fs::recursive_directory_iterator(
           "/usr/lib", fs::directory_options::skip_permission_denied)) {
    const bool library = entry.path().filename().string().find(".so") != std::string::npos;
    if (!library || entry.is_symlink() || !entry.is_regular_file()) continue;
    if (entry.file_size() <= largestSize) continue;
    largest = entry.path();
    largestSize = entry.file_size();
  }
  return largest;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace poppack::bench;
  benchmark::Initialize(&argc, argv);
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: poppack_bench [--benchmark_filter=REGEX] [BINARY]\n";
    return 2;
  }
  const fs::path binary = argc == 2 ? argv[1] : largestLibrary();
  const std::uintmax_t megabytes = fs::file_size(binary) / 1'000'000;
  benchmark::AddCustomContext("binary", binary.string() + ", " + std::to_string(megabytes) + " MB");
  if (megabytes < 100) std::cerr << "The targets are for a binary of 100 MB or more.\n";

  const std::vector<Workload> all = workloads(binary);
  addLoadBenchmarks(all);
  addWriteBenchmarks(all);
  addOpenBenchmarks();
  addPipeBenchmarks(binary);
  addCacheBenchmarks();
  addOpenclBenchmarks();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "poppack_bench: " << error.what() << '\n';
  return 1;
}
