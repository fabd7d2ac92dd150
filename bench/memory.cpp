// The peak memory of the real tools, in processes of their own, as GNU time gives it.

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

void streamThroughPipe(benchmark::State& state, const fs::path& binary, const char* size,
                       const char* flags) {
  const ScratchFile writerPeak;
  const ScratchFile readerPeak;
  while (state.KeepRunning()) {
    shell(R"sh(while cat "$1"; do :; done | head -c "$7" |
             env time -f %M -o "$2" "$4/poppack" create - --executable big=- --threads "$6" $5 |
             env time -f %M -o "$3" "$4/popinspect" verify - --threads "$6" >/dev/null)sh",
          {binary, writerPeak.path(), readerPeak.path(), POPPACK_TOOLS_DIR, flags,
           std::to_string(kThreads), size});
  }
  state.counters["writer_MiB"] = residentMiB(writerPeak);
  state.counters["reader_MiB"] = residentMiB(readerPeak);
}

void extractOne(benchmark::State& state, std::size_t tensors) {
  const ScratchFile file;
  const ScratchFile peak;
  saveSmallTensors(file.path(), tensors);
  while (state.KeepRunning()) {
    shell(R"(env time -f %M -o "$2" "$3/popinspect" extract "$1" "$4" -o - >/dev/null)",
          {file.path(), peak.path(), POPPACK_TOOLS_DIR, smallTensorName(7)});
  }
  state.counters["reader_MiB"] = residentMiB(peak);
  state.counters["index_MiB"] =
      static_cast<double>(Reader(file.path()).segments().front().indexSize) / (1 << 20);
}

void addOnce(const char* name, const auto& run, const auto&... arguments) {
  benchmark::RegisterBenchmark(name, run, arguments...)->Iterations(1)->UseRealTime();
}

}  // namespace

void addMemoryBenchmarks(const fs::path& binary) {
  for (const char* size : {"512M", "5G"}) {
    const std::string name = std::string("memory/pipe_") + size;
    addOnce(name.c_str(), streamThroughPipe, binary, size, +"");
    addOnce((name + "_zstd").c_str(), streamThroughPipe, binary, size, +"--compress");
  }
  addOnce("memory/100000_tensors", extractOne, std::size_t{100'000});
  addOnce("memory/1000000_tensors", extractOne, std::size_t{1'000'000});
}

}  // namespace poppack::bench
