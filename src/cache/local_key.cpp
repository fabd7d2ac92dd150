#include "cache/local_key.hpp"

#include "cache/common/settings.hpp"
#include "cache/common/trust.hpp"
#include "cache/local/files.hpp"
#include "os/file_lock.hpp"
#include "os/paths.hpp"
#include "os/temporary.hpp"

namespace poppack::cache::detail {
namespace {

// Others could sign with a key that they can read, or that they have put there.
std::optional<Signer> tryLoad(const fs::path& file) {
  const std::optional<os::FileStatus> status = os::statusOf(file);
  if (!status || status->type != os::FileType::Regular || (status->mode & 077) != 0) return {};
  try {
    return sign::PrivateKey::fromFile(file);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    return std::nullopt;  // It is being written, or its writer was killed.
  }
}

Signer loadOrCreate(const fs::path& file) {
  if (file.empty()) throw Error(ErrorCode::NotFound, "there is no home directory");
  if (std::optional<Signer> key = tryLoad(file)) return std::move(*key);
  atPath(file.parent_path(), [&] { os::makeDirectories(file.parent_path(), kPrivateFolder); });
  const RegularFile guard = openToChange(file.native() + ".lock", os::kWrite, kPrivateFile);
  os::FileLock lock;
  if (lock.acquire(guard.file, os::LockKind::Exclusive, std::chrono::seconds(30)) ==
      os::LockResult::TimedOut) {
    failOn(file, "lock", ETIMEDOUT);
  }
  if (std::optional<Signer> key = tryLoad(file)) return std::move(*key);
  os::tryRemoveFile(file);
  os::tryRemoveFile(file.native() + ".pub");
  return sign::PrivateKey::generate(file);
}

}  // namespace

LocalKey::LocalKey(Warnings& warnings) : warnings_(warnings), file_(localKeyFile()) {}

Signer LocalKey::loadOrMake() const {
  try {
    return loadOrCreate(file_);
  } catch (const Error& error) {
    rethrowIfStopped();
    const os::TemporaryDirectory scratch;
    Signer passing = sign::PrivateKey::generate(scratch.path() / "key");
    warnings_.always(std::string("what is compiled here is a hit only for this cache object, ") +
                     "since its key cannot be kept (set XDG_STATE_HOME): " + error.what());
    return passing;
  }
}

const Signer& LocalKey::signer() const {
  const Signer& signer = signer_.get([this] { return loadOrMake(); });
  hasSigner_ = true;
  return signer;
}

Approval LocalKey::approve(const Reader& file) const {
  if (!hasSigner_ && !tryLoad(file_)) throw Error(ErrorCode::Untrusted, "there is no local key");
  return trust_.get([this] { return trustIn(signer()); })(file);
}

}  // namespace poppack::cache::detail
