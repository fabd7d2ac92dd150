#include "cache/local_key.hpp"

#include "cache/common/settings.hpp"
#include "cache/common/trust.hpp"
#include "cache/local/files.hpp"
#include "os/files/file_lock.hpp"
#include "os/files/paths.hpp"
#include "os/files/permissions.hpp"
#include "os/files/temporary.hpp"

namespace poppack::cache::detail {
namespace {

struct Loaded {
  std::optional<Signer> key{};
  std::string flaw{};  // Empty if there is a key, or no file.
};

// Others could sign with a key that they can read, or that they have put there.
Loaded tryLoad(const fs::path& file) {
  const std::optional<os::FileStatus> status = os::statusOf(file);
  if (!status) return {};
  // Not replaced, since its owner may need it, as when root runs in a user's home.
  if (!os::isOwnedByThisUser(*status)) {
    throw Error(ErrorCode::Untrusted, quote(file.native()) + " belongs to another user");
  }
  if (status->type != os::FileType::Regular) return {.flaw = "it is not a regular file"};
  if ((status->mode & 077) != 0) return {.flaw = "other users have access to it"};
  try {
    return {.key = sign::PrivateKey::fromFile(file)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    return {.flaw = "it is damaged"};  // Or it is still being written.
  }
}

Signer loadOrCreate(const fs::path& file, const Warnings& warnings) {
  if (file.empty()) throw Error(ErrorCode::NotFound, "there is no home directory");
  if (std::optional<Signer> key = tryLoad(file).key) return std::move(*key);
  atPath(file.parent_path(), [&] { os::makeDirectories(file.parent_path(), kPrivateFolder); });
  const RegularFile guard = openToChange(file.native() + ".lock", os::kWrite, kPrivateFile);
  os::FileLock lock;
  if (lock.acquire(guard.file, os::LockKind::Exclusive, std::chrono::seconds(30)) ==
      os::LockResult::TimedOut) {
    failOn(file, "lock", ETIMEDOUT);
  }
  Loaded old = tryLoad(file);
  if (old.key) return std::move(*old.key);
  if (!old.flaw.empty()) {
    warnings.always("replacing the key {}, since {}; what it had signed is compiled again",
                    quote(file.native()), old.flaw);
  }
  os::tryRemoveFile(file);
  os::tryRemoveFile(file.native() + ".pub");
  return sign::PrivateKey::generate(file);
}

}  // namespace

LocalKey::LocalKey(Warnings& warnings) : warnings_(warnings), file_(localKeyFile()) {}

Signer LocalKey::loadOrMake() const {
  return tolerating([&] { return loadOrCreate(file_, warnings_); },
                    [&](const Error& error) {
                      const os::TemporaryDirectory scratch;
                      Signer passing = sign::PrivateKey::generate(scratch.path() / "key");
                      warnings_.always(
                          "what is compiled here is a hit only for this cache object, "
                          "since its key cannot be kept (set XDG_STATE_HOME): {}",
                          error.what());
                      return passing;
                    });
}

const Signer& LocalKey::signer() const {
  const Signer& signer = signer_.get([this] { return loadOrMake(); });
  hasSigner_ = true;
  return signer;
}

Trust LocalKey::trust() const {
  return [this](const Reader& file) {
    if (!hasSigner_ && !tryLoad(file_).key)
      throw Error(ErrorCode::Untrusted, "there is no local key");
    return trust_.get([this] { return trustIn(signer()); })(file);
  };
}

}  // namespace poppack::cache::detail
