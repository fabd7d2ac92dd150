// Times the load of one payload from a file just opened, for kernel_benchmarks.py. For each of some
// sections, it prints a line with the seconds for each of two files.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <random>
#include <stdexcept>

#include "poppack/poppack.hpp"

namespace {

constexpr int kSamples = 301;

struct Load {
  double seconds;
  poppack::Buffer bytes;
};

Load timedLoad(const char* path, const poppack::Section& like) {
  const poppack::Reader reader(path);
  const auto start = std::chrono::steady_clock::now();
  poppack::Buffer bytes = reader.get(like.kind(), like.name()).load();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {elapsed.count(), std::move(bytes)};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: one_kernel FILE OTHER");
  const std::vector<poppack::Section> sections = poppack::Reader(argv[1]).sections();
  std::mt19937 random;
  for (int sample = 0; sample < kSamples; ++sample) {
    const poppack::Section& section = sections.at(random() % sections.size());
    std::array<Load, 2> loads{};
    for (const int side : {sample % 2, 1 - sample % 2})
      loads[side] = timedLoad(argv[1 + side], section);
    if (!std::ranges::equal(loads[0].bytes, loads[1].bytes))
      throw std::logic_error("the files differ");
    std::cout << loads[0].seconds << ' ' << loads[1].seconds << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "one_kernel: " << error.what() << '\n';
  return 1;
}
