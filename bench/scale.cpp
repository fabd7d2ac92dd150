// Ten times the bytes or the sections, against once.

#include <unistd.h>

#include <array>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

using Save = std::function<void(const fs::path&, std::size_t)>;
using Work = std::function<std::shared_ptr<void>(const fs::path&)>;

void saveBytes(const fs::path& path, std::size_t size) {
  Workload{"", [=] { return weights().first(size); }}.save(path);
}

void saveModel(const fs::path& path, std::size_t count) {
  Writer writer(path);
  Metadata metadata;
  for (std::size_t i = 0; i < count; ++i) {
    metadata.anchors.push_back({.name = smallTensorName(i), .direction = Direction::Input});
    writer.addTensor(smallTensorName(i), {}, std::array<char, 1>{});
  }
  writer.addMetadata({.program = "net"}, metadata);
  writer.close();
}

void addTenfold(const std::string& name, std::size_t size, const Save& save, const Work& work) {
  addComparison("tenfold/" + name, 11, [=](benchmark::State& state) {
    const ScratchFile large;
    const ScratchFile small;
    save(large.path(), 10 * size);
    save(small.path(), size);
    ::sync();
    compare(state, primed(timed([&] { return work(large.path()); })),
            primed(timed([&] { return work(small.path()); })));
  });
}

void savingTenfold(benchmark::State& state) {
  const auto saving = [](std::size_t count) {
    return timed([=] {
      auto file = std::make_shared<ScratchFile>();
      saveSmallTensors(file->path(), count);
      return file;
    });
  };
  compare(state, primed(saving(1'000'000)), primed(saving(100'000)));
}

}  // namespace

void addScaleBenchmarks() {
  const Work load = [](const fs::path& path) { return keep(loadAll(path)); };
  addTenfold("load_bytes", 100'000'000, saveBytes, load);
  addTenfold("load_sections", 100'000, saveSmallTensors, load);
  // Closing the file is timed too.
  addTenfold("fetch_one", 100'000, saveSmallTensors, [](const fs::path& path) {
    return keep(Reader(path, {.threads = kThreads}).tensor(smallTensorName(33'333)).load());
  });
  addTenfold("gather_model", 10'000, saveModel, [](const fs::path& path) {
    return keep(Model(Reader(path), {.requireExecutable = false}));
  });
  addComparison("tenfold/save_sections", 5, savingTenfold);
}

}  // namespace poppack::bench
