#include "cache/local/ledger.hpp"

#include "os/files/file_lock.hpp"

namespace poppack::cache::detail {
namespace {

Ledger ledgerIn(const os::File& file, const fs::path& path) {
  Ledger ledger;
  const std::size_t size = atPath(path, [&] { return file.readUpTo(0, std::span(&ledger, 1)); });
  return size == sizeof ledger && ledger.magic == Ledger::kMagic ? ledger : Ledger();
}

// The ledger file, open to be changed.
class LedgerFile {
 public:
  explicit LedgerFile(const Directory& directory)
      : path_(directory.ledgerPath()),
        opened_(openToChange(path_, os::kRead | os::kWrite, directory.fileMode())) {}

  // Where the file system has no locks, it goes on without.
  bool lock(std::chrono::milliseconds timeout) {
    return lock_.acquire(opened_.file, os::LockKind::Exclusive, timeout) !=
           os::LockResult::TimedOut;
  }

  bool isInPlace() const { return os::leadsTo(path_, opened_.whenOpened.id); }
  Ledger read() const { return ledgerIn(opened_.file, path_); }

  void write(const Ledger& ledger) const {
    atPath(path_, [&] { opened_.file.writeAt(0, std::span(&ledger, 1)); });
  }

 private:
  fs::path path_;
  RegularFile opened_;
  os::FileLock lock_;
};

}  // namespace

Ledger readLedger(const Directory& directory) {
  const fs::path path = directory.ledgerPath();
  const std::optional<RegularFile> opened = openRegularFile(path, os::kRead);
  Ledger ledger = opened ? ledgerIn(opened->file, path) : Ledger();
  if (const auto extra = os::statusOf(directory.extraHitsPath());
      extra && extra->type == os::FileType::Regular) {
    ledger.hits += extra->size;
  }
  return ledger;
}

std::optional<Ledger> updateLedger(const Directory& directory,
                                   const std::function<void(Ledger&)>& change) {
  constexpr std::chrono::milliseconds kHolderCountsAsStopped(500);
  for (int attempt = 0; attempt < 3; ++attempt) {
    LedgerFile file(directory);
    const bool locked = file.lock(kHolderCountsAsStopped);
    if (!file.isInPlace()) continue;
    Ledger ledger = file.read();
    if (!locked) {
      // A copy has no lock on it, so only those who are waiting now pay for the stopped holder.
      publish(directory.ledgerPath(), std::span(&ledger, 1), directory.fileMode());
      continue;
    }
    change(ledger);
    file.write(ledger);
    return ledger;
  }
  return std::nullopt;
}

void addHit(const Directory& directory) {
  if (LedgerFile file(directory); file.lock({})) {
    Ledger ledger = file.read();
    ++ledger.hits;
    return file.write(ledger);
  }
  // Appends need no lock.
  openToChange(directory.extraHitsPath(), os::kWrite | os::kAppend, directory.fileMode())
      .file.write(std::string_view("."));
}

}  // namespace poppack::cache::detail
