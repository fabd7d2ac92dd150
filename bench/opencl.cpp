#include <chrono>
#include <fstream>
#include <map>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

/// Runs one of examples/opencl_programs in its several ways, and keeps the times.
class ProgramRuns {
 public:
  explicit ProgramRuns(std::vector<std::string> command) : command_(std::move(command)) {}

  /// `prefix` is what comes before the command: `$popcache` runs it through the layer.
  void time(const std::string& way, const ScratchFile& poclCache, const ScratchFile& ourCache,
            const std::string& prefix) {
    const ScratchFile report;
    std::vector<std::string> arguments{poclCache.path(), ourCache.path(), report.path(),
                                       POPPACK_TOOLS_DIR "/popcache"};
    arguments.insert(arguments.end(), command_.begin(), command_.end());
    const auto start = std::chrono::steady_clock::now();
    shell(R"(export POCL_CACHE_DIR="$1" XDG_CACHE_HOME="$1" POPPACK_CACHE_DIR="$2"
             exec >"$3"; popcache=$4; shift 4; exec )" +
              prefix + R"( "$@")",
          arguments);
    const std::chrono::duration<double, std::milli> whole =
        std::chrono::steady_clock::now() - start;
    double firstResult = 0;
    if (!(std::ifstream(report.path()) >> firstResult)) throw std::runtime_error("no time given");
    times_[way].push_back(firstResult);
    times_[way + "_process"].push_back(whole.count());
  }

  void report(benchmark::State& state) const {
    for (const auto& [way, times] : times_) state.counters[way + "_ms"] = quartile(times, 2);
    const auto ratio = [&](const std::string& above, const std::string& below) {
      state.counters[above + '/' + below] =
          quartile(times_.at(above), 2) / quartile(times_.at(below), 2);
    };
    for (const char* hit : {"first_hit", "hit"}) {
      ratio("cold", hit);
      ratio("warm", hit);
    }
    ratio("miss", "cold");
  }

 private:
  std::vector<std::string> command_;
  std::map<std::string, std::vector<double>> times_;
};

void firstResult(benchmark::State& state, const std::vector<std::string>& command) {
  const std::string layered = R"("$popcache" run --)";
  ProgramRuns runs(command);
  while (state.KeepRunning()) {
    const ScratchFile poclCache;
    const ScratchFile ourCache;
    runs.time("cold", poclCache, ourCache, "");
    runs.time("miss", ScratchFile(), ourCache, layered);
    for (int turn = 0; turn < 7; ++turn) {
      runs.time("warm", poclCache, ourCache, "");
      // PoCL first unpacks a binary into its own cache, syncing each file, and later finds it
      // there.
      const ScratchFile unpacked;
      runs.time("first_hit", unpacked, ourCache, layered);
      runs.time("hit", unpacked, ourCache, layered);
    }
  }
  runs.report(state);
}

}  // namespace

void addOpenclBenchmarks() {
  const std::map<std::string, std::vector<std::string>> programs{
      {"sgemm", {POPPACK_TOOLS_DIR "/opencl_sgemm"}},
      {"fft", {POPPACK_TOOLS_DIR "/opencl_fft"}},
      {"pyopencl", {"/usr/bin/python3", POPPACK_SOURCE_DIR "/examples/opencl_programs/reduce.py"}}};
  for (const auto& [name, command] : programs) {
    benchmark::RegisterBenchmark(("opencl/" + name).c_str(), firstResult, command)
        ->Iterations(3)
        ->UseRealTime()
        ->Unit(benchmark::kSecond);
  }
}

}  // namespace poppack::bench
