#include <fstream>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

double residentMiB(const ScratchFile& report) {
  double kibibytes = 0;
  if (!(std::ifstream(report.path()) >> kibibytes)) throw std::runtime_error("a tool failed");
  return kibibytes / 1024;
}

// The real tools, in processes of their own. GNU time gives their peaks.
void streamThroughPipe(benchmark::State& state, const fs::path& binary, const char* flags) {
  const ScratchFile writerPeak;
  const ScratchFile readerPeak;
  while (state.KeepRunning()) {
    shell(R"sh(while cat "$1"; do :; done | head -c 5G |
             env time -f %M -o "$2" "$4/poppack" create - --executable big=- --threads "$6" $5 |
             env time -f %M -o "$3" "$4/popinspect" verify - --threads "$6" >/dev/null)sh",
          {binary, writerPeak.path(), readerPeak.path(), POPPACK_TOOLS_DIR, flags,
           std::to_string(kThreads)});
  }
  state.counters["writer_MiB"] = residentMiB(writerPeak);
  state.counters["reader_MiB"] = residentMiB(readerPeak);
}

}  // namespace

void addPipeBenchmarks(const fs::path& binary) {
  for (const auto& [name, flags] :
       {std::pair("pipe_5GiB/plain", ""), {"pipe_5GiB/zstd", "--compress"}}) {
    benchmark::RegisterBenchmark(name, streamThroughPipe, binary, flags)
        ->Iterations(1)
        ->UseRealTime()
        ->Unit(benchmark::kSecond);
  }
}

}  // namespace poppack::bench
