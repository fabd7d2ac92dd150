#include "faults/injection.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <new>

namespace poppack::test {
namespace {

std::atomic<bool> armed = false;
std::atomic<Fault> planned = Fault::IoError;
std::atomic<std::int64_t> callsLeft = 0;
std::atomic<bool> syncFailed = false;
std::atomic<int> syncsDone = 0;
std::atomic<const std::function<void(const DiskCall&)>*> watcher = nullptr;

// What a call does, which decides the faults that it can meet.
enum Trait : unsigned { kSystem = 1, kWaits = 2, kTransfers = 4, kTakesRoom = 8, kAllocates = 16 };
constexpr unsigned kReads = kSystem | kWaits | kTransfers;
constexpr unsigned kWrites = kReads | kTakesRoom;

Trait traitHitBy(Fault fault) {
  switch (fault) {
    case Fault::DiskFills: return kTakesRoom;
    case Fault::Short: return kTransfers;
    case Fault::Interrupted: return kWaits;
    case Fault::NoMemory: return kAllocates;
    default: return kSystem;
  }
}

// True, with errno set, if the call is to fail. It may shorten `size` instead.
bool strikes(unsigned traits, std::size_t* size = nullptr) {
  // Relaxed, or ThreadSanitizer would take each allocation for synchronisation.
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (!armed.load(kRelaxed)) return false;
  const Fault fault = planned.load(kRelaxed);
  if ((traits & traitHitBy(fault)) == 0) return false;
  const std::int64_t left = callsLeft.fetch_sub(1, kRelaxed) - 1;
  const bool lasts =
      fault == Fault::DiskDies || fault == Fault::DiskFills || fault == Fault::Killed;
  if (left > 0 || (left < 0 && !lasts)) return false;

  const bool halves = fault == Fault::Short || fault == Fault::DiskFills || fault == Fault::Killed;
  if (left == 0 && halves && size != nullptr) {
    *size -= *size / 2;
    return false;
  }
  switch (fault) {
    case Fault::Killed: std::raise(SIGKILL); break;
    case Fault::DiskFills: errno = ENOSPC; break;
    case Fault::Interrupted: errno = EINTR; break;
    case Fault::NoMemory: errno = ENOMEM; break;
    default: errno = EIO;
  }
  return true;
}

// Calls the C library's function, or a sanitizer's.
template <typename Result, typename... Arguments>
Result original(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

int failOrCall(unsigned traits, const char* name, auto... arguments) {
  return strikes(kSystem | traits) ? -1 : original<int>(name, arguments...);
}

template <typename Result>
Result reported(Result result, const DiskCall& call) {
  const auto* onCall = watcher.load(std::memory_order_relaxed);
  if (onCall != nullptr && result >= 0) (*onCall)(call);
  return result;
}

// Without an `offset`, the write ended at the file's position.
ssize_t reportedWrite(ssize_t put, int file, const void* data, off_t offset = -1) {
  if (put <= 0 || watcher.load(std::memory_order_relaxed) == nullptr) return put;
  if (offset < 0) offset = ::lseek(file, 0, SEEK_CUR) - put;
  const std::string_view bytes(static_cast<const char*>(data), static_cast<std::size_t>(put));
  return reported(put, {DiskCall::Wrote, file, static_cast<std::size_t>(offset), bytes});
}

int failOrOpen(int directory, const char* path, int flags, std::va_list rest) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const int file = failOrCall(creates ? kWaits | kTakesRoom : kWaits, "openat", directory, path,
                              flags, creates ? va_arg(rest, mode_t) : 0);
  return reported(file, {(flags & O_TRUNC) != 0 ? DiskCall::Resized : DiskCall::Named, file});
}

}  // namespace

Injection::Injection(Fault fault, std::int64_t nth) {
  planned = fault;
  callsLeft = nth;
  syncFailed = false;
  syncsDone = 0;
  armed = true;
}

Injection::~Injection() {
  armed = false;
  // The shortened call was the last.
  if (planned == Fault::Killed && fired()) std::raise(SIGKILL);
}

bool Injection::fired() { return callsLeft <= 0; }
bool Injection::failedASync() { return syncFailed; }
int Injection::syncs() { return syncsDone; }

DiskWatch::DiskWatch(std::function<void(const DiskCall&)> onCall) : onCall_(std::move(onCall)) {
  watcher = &onCall_;
}

DiskWatch::~DiskWatch() { watcher = nullptr; }

// Each takes the place of the function that its label names.
ssize_t faultyRead(int file, void* data, std::size_t size) __asm__("read");
ssize_t faultyPread(int file, void* data, std::size_t size, off_t offset) __asm__("pread");
ssize_t faultyPreadv(int file, const iovec* parts, int count, off_t offset) __asm__("preadv");
ssize_t faultyWrite(int file, const void* data, std::size_t size) __asm__("write");
ssize_t faultyPwrite(int file, const void* data, std::size_t size, off_t offset) __asm__("pwrite");
ssize_t faultyRecv(int socket, void* data, std::size_t size, int flags) __asm__("recv");
ssize_t faultySend(int socket, const void* data, std::size_t size, int flags) __asm__("send");
int faultyOpen(const char* path, int flags, ...) __asm__("open");
int faultyOpenat(int directory, const char* path, int flags, ...) __asm__("openat");
int faultyClose(int file) __asm__("close");
int faultyFsync(int file) __asm__("fsync");
int faultyFlock(int file, int operation) __asm__("flock");
int faultyFtruncate(int file, off_t size) __asm__("ftruncate");
int faultyFallocate(int file, int mode, off_t offset, off_t size) __asm__("fallocate");
int faultyFchmod(int file, mode_t mode) __asm__("fchmod");
int faultyFstat(int file, struct stat* status) __asm__("fstat");
int faultyStat(const char* path, struct stat* status) __asm__("stat");
int faultyMkdir(const char* path, mode_t mode) __asm__("mkdir");
int faultyLinkat(int from, const char* old, int to, const char* name, int flags) __asm__("linkat");
int faultyRenameat(int from, const char* old, int to, const char* name) __asm__("renameat");
void* faultyAlignedAlloc(std::size_t alignment, std::size_t size) __asm__("aligned_alloc");

ssize_t faultyRead(int file, void* data, std::size_t size) {
  return strikes(kReads, &size) ? -1 : original<ssize_t>("read", file, data, size);
}

ssize_t faultyPread(int file, void* data, std::size_t size, off_t offset) {
  return strikes(kReads, &size) ? -1 : original<ssize_t>("pread", file, data, size, offset);
}

ssize_t faultyPreadv(int file, const iovec* parts, int count, off_t offset) {
  iovec first = parts[0];
  if (strikes(kReads, &first.iov_len)) return -1;
  const bool whole = first.iov_len == parts[0].iov_len;
  return original<ssize_t>("preadv", file, whole ? parts : &first, whole ? count : 1, offset);
}

ssize_t faultyWrite(int file, const void* data, std::size_t size) {
  if (strikes(kWrites, &size)) return -1;
  return reportedWrite(original<ssize_t>("write", file, data, size), file, data);
}

ssize_t faultyPwrite(int file, const void* data, std::size_t size, off_t offset) {
  if (strikes(kWrites, &size)) return -1;
  return reportedWrite(original<ssize_t>("pwrite", file, data, size, offset), file, data, offset);
}

ssize_t faultyRecv(int socket, void* data, std::size_t size, int flags) {
  return strikes(kReads, &size) ? -1 : original<ssize_t>("recv", socket, data, size, flags);
}

ssize_t faultySend(int socket, const void* data, std::size_t size, int flags) {
  return strikes(kReads, &size) ? -1 : original<ssize_t>("send", socket, data, size, flags);
}

int faultyOpen(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const int file = failOrOpen(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int faultyOpenat(int directory, const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const int file = failOrOpen(directory, path, flags, rest);
  va_end(rest);
  return file;
}

// Linux frees the descriptor even when it reports a failure.
int faultyClose(int file) {
  const int result = original<int>("close", file);
  return strikes(kSystem | kWaits | kTakesRoom) ? -1 : result;
}

int faultyFsync(int file) {
  const int result = failOrCall(kWaits | kTakesRoom, "fsync", file);
  if (result != 0) syncFailed = true;
  if (result == 0) ++syncsDone;
  return reported(result, {DiskCall::Synced, file});
}

int faultyFlock(int file, int operation) { return failOrCall(kWaits, "flock", file, operation); }
int faultyFtruncate(int file, off_t size) {
  return reported(failOrCall(kWaits, "ftruncate", file, size), {DiskCall::Resized, file});
}
int faultyFallocate(int file, int mode, off_t offset, off_t size) {
  return reported(failOrCall(kWaits | kTakesRoom, "fallocate", file, mode, offset, size),
                  {DiskCall::Resized, file});
}
int faultyFchmod(int file, mode_t mode) { return failOrCall(0, "fchmod", file, mode); }
int faultyFstat(int file, struct stat* status) { return failOrCall(0, "fstat", file, status); }
int faultyStat(const char* path, struct stat* status) {
  return failOrCall(0, "stat", path, status);
}
int faultyMkdir(const char* path, mode_t mode) {
  return failOrCall(kTakesRoom, "mkdir", path, mode);
}

int faultyLinkat(int from, const char* old, int to, const char* name, int flags) {
  return reported(failOrCall(kTakesRoom, "linkat", from, old, to, name, flags), {DiskCall::Named});
}

int faultyRenameat(int from, const char* old, int to, const char* name) {
  return reported(failOrCall(kTakesRoom, "renameat", from, old, to, name), {DiskCall::Named});
}

void* faultyAlignedAlloc(std::size_t alignment, std::size_t size) {
  return strikes(kAllocates) ? nullptr : original<void*>("aligned_alloc", alignment, size);
}

// A sanitizer's start-up can map memory before instrumented code may run.
#ifndef POPPACK_SANITIZED
void* faultyMmap(void* at, std::size_t size, int protection, int flags, int file,
                 off_t offset) __asm__("mmap");
void* faultyMmap(void* at, std::size_t size, int protection, int flags, int file, off_t offset) {
  if (strikes(file < 0 ? kAllocates : kSystem)) return MAP_FAILED;
  return original<void*>("mmap", at, size, protection, flags, file, offset);
}
#endif

}  // namespace poppack::test

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  using namespace poppack::test;
  return strikes(kAllocates) ? nullptr : std::malloc(size);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
