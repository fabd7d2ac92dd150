#include "poppack/sign.hpp"

#include <openssl/sha.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "compare.hpp"
#include "workload.hpp"

namespace poppack::bench {
namespace {

// The floor: bytes that are in memory already, a MiB at a time.
void hashAll(Bytes bytes) {
  constexpr std::size_t kPiece = 1 << 20;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    for (std::size_t at = 0; (at = next.fetch_add(kPiece)) < bytes.size();) {
      SHA256(reinterpret_cast<const unsigned char*>(&bytes[at]),
             std::min(kPiece, bytes.size() - at), hash.data());
    }
  };
  std::vector<std::jthread> helpers;
  for (unsigned thread = 1; thread < kThreads; ++thread) helpers.emplace_back(work);
  work();
}

void againstSha256(benchmark::State& state, const Workload& workload) {
  const ScratchFile folder;
  const fs::path file = folder.path() / "signed.pop";
  fs::create_directory(folder.path());
  workload.save(file, Compression::None, sign::PrivateKey::generate(folder.path() / "key"));
  ::sync();
  const ReaderOptions options{.threads = kThreads,
                              .trustedKeys = sign::TrustedKeys{folder.path() / "key.pub"}};
  requireRightBytes(file, workload.bytes(), options);
  compare(state, primed(timed([&] { return keep(loadAll(file, options)); })), primed(timed([&] {
            hashAll(workload.bytes());
            return nullptr;
          })));
}

// Each side makes a new file in the page cache. Neither syncs, and removal is not timed.
void saveAgainstSaveAndSha256(benchmark::State& state, const Workload& workload) {
  const ScratchFile folder;
  fs::create_directory(folder.path());
  const auto saving = [&](const Signer& key) {
    return primed(timed([&workload, key] {
      auto file = std::make_shared<ScratchFile>();
      workload.save(file->path(), Compression::None, key);
      if (!key) hashAll(workload.bytes());
      return file;
    }));
  };
  compare(state, saving(sign::PrivateKey::generate(folder.path() / "key")), saving({}));
}

}  // namespace

void addSignBenchmarks(const std::vector<Workload>& workloads) {
  for (const Workload& workload : workloads) {
    addComparison("signed/" + workload.name, 21,
                  [workload](auto& state) { againstSha256(state, workload); });
    if (workload.tensors == 0) continue;
    addComparison("signed/save/" + workload.name, 15,
                  [workload](auto& state) { saveAgainstSaveAndSha256(state, workload); });
  }
}

}  // namespace poppack::bench
