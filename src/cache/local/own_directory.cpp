#include "cache/local/own_directory.hpp"

#include "cache/common/settings.hpp"
#include "cache/local/eviction.hpp"
#include "cache/local/key_record.hpp"
#include "os/files/paths.hpp"

namespace poppack::cache::detail {
namespace {

void quietly(const auto& work) {
  try {
    work();
  } catch (const std::exception&) {
    // If it matters, storing will fail too.
  }
}

}  // namespace

OwnDirectory::OwnDirectory(const CacheOptions& options, Warnings& warnings)
    : options_(options), warnings_(warnings) {
  if (!options.disabled && !options.directory.empty()) directory_.emplace(options.directory);
  if (const fs::path report = reportDirectory(); !report.empty()) report_.emplace(report);
}

void OwnDirectory::withDirectory(const std::function<void()>& write) {
  if (!hasExisted_ && directory_->restrictRoot()) {
    warnings_.once(WarningKind::Modes,
                   "took other users' access to " + quote(directory_->root().native()) +
                       " away; to share it, see \"Privacy\" in the cache's manual");
  }
  for (int attemptsLeft = 3;;) {
    try {
      write();
      hasExisted_ = true;
      return;
    } catch (const Error& error) {
      const bool missing = error.systemError() == std::errc::no_such_file_or_directory;
      if (!missing || --attemptsLeft == 0) throw;
    }
    if (const bool wasInUse = hasExisted_; directory_->makeRoot() && wasInUse) {
      warnings_.once(WarningKind::Directory, quote(options_.directory.native()) +
                                                 " was cleared while in use; starting it again");
    }
  }
}

bool OwnDirectory::lock(KeyLock& lock, const Hash& id, KeyLock::Duration duration) {
  if (!isWritable()) return false;
  try {
    withDirectory([&] { directory_->makeShard(id); });
  } catch (const Error&) {
    rethrowIfStopped();
    return false;  // store() will meet this again, and report it.
  }
  if (lock.acquire(directory_->lockPath(id), directory_->fileMode(), options_.lockTimeout,
                   options_.onWait, duration) == os::LockResult::TimedOut) {
    warnings_.once(WarningKind::LongWait,
                   "gave up waiting for another compile of " + id.toHex() + " after " +
                       std::to_string(options_.lockTimeout.count()) + " ms; compiling it here too");
  }
  return true;
}

bool OwnDirectory::store(const FullKey& key, Bytes file) {
  if (options_.readOnly || options_.disabled) return false;
  bool stored = false;
  try {
    if (!directory_) throw std::runtime_error(kNoHome);
    if (file.size() > *options_.maxBytes || *options_.maxEntries == 0) {
      throw std::runtime_error("an entry of " + std::to_string(file.size()) +
                               " bytes is by itself over the cap");
    }
    withDirectory([&] {
      directory_->makeShard(key.id);
      directory_->write(key.id, file);
    });
    stored = true;
    quietly([&] { writeKeyRecord(*directory_, key); });
    withDirectory([&] { accountForStore(*directory_, options_, file.size()); });
  } catch (const std::exception& error) {
    rethrowIfStopped();
    const std::string what = stored ? "cannot look after its directory: " : "cannot store: ";
    warnings_.once(WarningKind::Directory, what + error.what());
  }
  return stored;
}

void OwnDirectory::discard(const Hash& id) {
  if (isWritable()) os::tryRemoveFile(directory_->entryPath(id));
}

void OwnDirectory::record(const std::function<void(const Directory&)>& write) {
  if (isWritable()) quietly([&] { withDirectory([&] { write(*directory_); }); });
  if (!report_) return;
  quietly([&] {
    report_->makeRoot();
    write(*report_);
  });
}

void OwnDirectory::countHit(const Hash& id, bool wasHere) {
  record([&](const Directory& directory) {
    if (wasHere && &directory == this->directory()) directory.touch(id);
    addHit(directory);
  });
}

void OwnDirectory::recordTier(const std::string& tier, const TierEvent& event) {
  record([&](const Directory& directory) { logTierEvent(directory, tier, event); });
}

void OwnDirectory::countMiss(std::uint64_t Ledger::*counter, const FullKey& key,
                             std::string_view reason) {
  record([&](const Directory& directory) {
    MissRecord miss{key.id, std::chrono::system_clock::now(), std::string(reason)};
    if (reason.empty()) {
      miss.reason = "there was no entry for this key";
      miss.outline = Outline::toKeepPrivate(key);
    }
    logMiss(directory, counter, miss);
  });
}

}  // namespace poppack::cache::detail
