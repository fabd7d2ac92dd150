#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

// Each side makes a new file in the page cache. Neither syncs, and removal is not timed.
void againstWrite(benchmark::State& state, const Workload& workload) {
  compare(state, primed(timed([&] {
            auto file = std::make_shared<ScratchFile>();
            workload.save(file->path());
            return file;
          })),
          primed(timed([&] {
            auto file = std::make_shared<ScratchFile>();
            plainWrite(file->path(), workload.bytes());
            return file;
          })));
}

}  // namespace

void addWriteBenchmarks(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) {
    addComparison("save/" + workload.name, 11,
                  [workload](auto& state) { againstWrite(state, workload); });
  }
}

}  // namespace poppack::bench
