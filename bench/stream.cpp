#include <unistd.h>

#include <fstream>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

void fill(std::istream& in, MutableBytes out, std::size_t step) {
  for (std::size_t at = 0; at < out.size(); at += step) {
    const auto size = static_cast<std::streamsize>(std::min(step, out.size() - at));
    if (!in.read(reinterpret_cast<char*>(out.data() + at), size)) std::abort();
  }
}

// Both fill one buffer, whose pages are already there, with reads of `step` bytes.
void againstIfstream(benchmark::State& state, std::size_t step) {
  const ScratchFile packed;
  const ScratchFile raw;
  Workload{"", weights}.save(packed.path());
  plainWrite(raw.path(), weights());
  ::sync();
  Buffer out(weights().size());
  const Contender ours = timed([&] {
    fill(*Reader(packed.path(), {.threads = kThreads}).executable().stream(), out, step);
    return nullptr;
  });
  ours();
  if (!std::ranges::equal(Bytes(out), weights())) throw std::logic_error("wrong bytes");
  compare(state, ours, timed([&] {
            std::ifstream in(raw.path(), std::ios::binary);
            fill(in, out, step);
            return nullptr;
          }));
}

}  // namespace

void addStreamBenchmarks() {
  addComparison("stream/one_read", 21, [](auto& state) { againstIfstream(state, 1 << 30); });
  addComparison("stream/64KiB_reads", 21, [](auto& state) { againstIfstream(state, 1 << 16); });
  addComparison("stream/4KiB_reads", 21, [](auto& state) { againstIfstream(state, 1 << 12); });
}

}  // namespace poppack::bench
