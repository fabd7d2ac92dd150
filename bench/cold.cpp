#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

// Under a virtual machine, the host may still have the file in a cache of its own.
void dropFromPageCache(const fs::path& path) {
  const int file = ::open(path.c_str(), O_RDONLY);
  const int error = ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  ::close(file);
  if (error != 0) throw std::system_error(error, std::generic_category(), path);
}

// By its own clock, so without its start-up. It reads into a few buffers over and over, and so
// needs no fresh memory.
double fioSeconds(const fs::path& path, const std::string& flags) {
  const ScratchFile report;
  shell(R"(fio --name=floor --filename="$1" --readonly --rw=read --direct=1 --group_reporting \
             --output-format=json --output="$2" $3)",
        {path, report.path(), flags});
  const auto read = nlohmann::json::parse(std::ifstream(report.path())).at("jobs").at(0).at("read");
  return static_cast<double>(fs::file_size(path)) / read.at("bw_bytes").get<double>();
}

void againstFio(benchmark::State& state, const Workload& workload, bool directIo,
                const std::string& flags) {
  const ScratchFile file;
  workload.save(file.path());
  ::sync();
  requireRightBytes(file.path(), workload.bytes(), {.directIo = directIo});
  const auto cold = [&](const Contender& contender) {
    return [&file, contender = primed(contender)] {
      dropFromPageCache(file.path());
      return contender();
    };
  };
  compare(state, cold(timed([&] { return keep(loadAll(file.path(), {.directIo = directIo})); })),
          cold([&] { return fioSeconds(file.path(), flags); }));
}

}  // namespace

void addColdBenchmarks() {
  const std::string queued = "--ioengine=libaio --bs=1M --iodepth=16";
  const std::string threaded =
      "--ioengine=psync --bs=4M --numjobs=2 --size=50% --offset_increment=50%";
  const auto add = [](const char* name, std::size_t tensors, bool direct, const std::string& fio) {
    addComparison(name, 11, [=](auto& state) {
      againstFio(state, {"", weights, tensors}, direct, fio);
    });
  };
  add("cold/direct/300_tensors", 300, true, queued);
  add("cold/direct/300_tensors_vs_threaded", 300, true, threaded);
  add("cold/direct/16384_tensors", 16384, true, queued);
  add("cold/cached/300_tensors", 300, false, queued);
}

}  // namespace poppack::bench
