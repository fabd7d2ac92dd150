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
    const ScratchFile output;
    std::vector<std::string> arguments{poclCache.path(), ourCache.path(), output.path(),
                                       POPPACK_TOOLS_DIR "/popcache"};
    arguments.insert(arguments.end(), command_.begin(), command_.end());
    shell(R"(export POCL_CACHE_DIR="$1" XDG_CACHE_HOME="$1" POPPACK_CACHE_DIR="$2"
             exec >"$3"; popcache=$4; shift 4; exec )" +
              prefix + R"( "$@")",
          arguments);
    double milliseconds = 0;
    if (!(std::ifstream(output.path()) >> milliseconds)) throw std::runtime_error("no time given");
    times_[way].push_back(milliseconds / 1000);
  }

  void compareAll(benchmark::State& state) const {
    for (const auto& [ours, other] : {std::pair("first_hit", "cold"),
                                      {"first_hit", "warm"},
                                      {"hit", "warm"},
                                      {"miss", "cold"}}) {
      report(state, times_.at(ours), times_.at(other), std::string(ours) + "_vs_" + other + '.');
    }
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
  runs.compareAll(state);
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
