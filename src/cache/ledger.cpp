#include "cache/ledger.hpp"

#include <fcntl.h>

namespace poppack::cache::detail {
namespace {

Ledger ledgerIn(const OpenFile& file) {
  Ledger ledger;
  const bool whole = file.read(std::span(&ledger, 1)) == sizeof ledger;
  return whole && ledger.magic == Ledger::kMagic ? ledger : Ledger();
}

}  // namespace

Ledger readLedger(const Directory& directory) {
  const std::optional<OpenFile> file = OpenFile::open(directory.ledgerPath(), O_RDONLY);
  return file ? ledgerIn(*file) : Ledger();
}

std::optional<Ledger> updateLedger(const Directory& directory,
                                   const std::function<void(Ledger&)>& change) {
  std::optional<OpenFile> file =
      OpenFile::open(directory.ledgerPath(), O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!file) failOn(directory.ledgerPath(), "create the file", ENOENT);
  // A process that was stopped while it held the lock must not stop the others.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  if (file->lock(deadline) == Locking::TimedOut) return std::nullopt;
  Ledger ledger = ledgerIn(*file);
  change(ledger);
  file->overwrite(std::span(&ledger, 1));
  return ledger;
}

}  // namespace poppack::cache::detail
