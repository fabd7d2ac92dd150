#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "poppack/poppack.hpp"

namespace poppack::bench {

namespace fs = std::filesystem;

/// The CPUs that the goals are set for.
inline constexpr unsigned kThreads = 2;

/// Bytes to store, as one executable or as tensors of about equal size.
struct Workload {
  std::string name;
  std::function<Bytes()> bytes;
  std::size_t tensors = 0;

  /// With one call for all the tensors.
  void save(const Output& output, Compression compression = Compression::None,
            const Signer& signingKey = {}) const;
  void saveOneByOne(const Output& output) const;
};

/// The real binary, then 1 GiB of weights as 300 tensors and as 16,384.
std::vector<Workload> workloads(const fs::path& binary);

/// 1 GiB of bf16 weights drawn from N(0, 0.02).
Bytes weights();

/// Tensors of 256 bytes.
void saveSmallTensors(const fs::path& path, std::size_t count);
std::string smallTensorName(std::size_t number);

/// From the input to checked bytes in new memory: it opens, lists and allocates too.
std::vector<Buffer> loadAll(const Input& input,
                            const ReaderOptions& options = {.threads = kThreads});
void requireRightBytes(const Input& input, Bytes expected, const ReaderOptions& options = {});

/// A name in $TMPDIR, for a file or a folder that is removed with this object.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Runs `command` with sh, whose $1, $2 and so on are `arguments`. Throws if it fails.
void shell(const std::string& command, const std::vector<std::string>& arguments);

/// Writes `bytes` to a new file with as few write() calls as the system allows.
void plainWrite(const fs::path& path, Bytes bytes);

// One for each file of benchmarks.
void addLoadBenchmarks(const std::vector<Workload>& workloads);
void addWriteBenchmarks(const std::vector<Workload>& workloads);
void addColdBenchmarks();
void addVerifyBenchmarks();
void addStreamBenchmarks();
void addProbeBenchmarks();
void addScaleBenchmarks();
void addCacheBenchmarks();
void addOpenclBenchmarks();
void addCudaBenchmarks();
void addRemoteBenchmarks();
void addSignBenchmarks(const std::vector<Workload>& workloads);
void addLiteBenchmarks(const std::vector<Workload>& workloads);
void addMemoryBenchmarks(const fs::path& binary);

}  // namespace poppack::bench
