#include "sign/key_file.hpp"

#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::sign::detail {
namespace {

namespace fs = std::filesystem;
using poppack::detail::failSystem, poppack::detail::quote, poppack::detail::withContext;

constexpr std::size_t kLargestKeyFile = 1 << 20;

std::string keyFileName(const fs::path& file) {
  // A key that was given in place of its file's name must not reach a log: as PEM, as the
  // base64 of that, or as the line within it.
  for (const char* sign :
       {"PRIVATE KEY", "LS0tLS1CRUdJTi", "MC4CAQAwBQYDK2Vw", "MIGHAgEAMBMGByqGSM49", "MHcCAQEEI"}) {
    if (toText(file).find(sign) != std::string::npos) return "a key given as a file name";
  }
  return quote(toText(file));
}

void createKeyFile(const fs::path& file, std::string_view text, unsigned mode) {
  withContext(keyFileName(file), [&] {
    const os::File out = os::File::tryOpen(file, os::kWrite | os::kCreate | os::kExclusive, mode);
    if (!out.isOpen()) failSystem("create the key");
    try {
      out.write(text);
      out.sync();
    } catch (...) {
      os::tryRemoveFile(file);
      throw;
    }
  });
}

}  // namespace

std::vector<Key> readKeys(const fs::path& file, Half half) {
  return withContext(keyFileName(file), [&] {
    std::string pem(kLargestKeyFile + 1, '\0');
    try {
      pem.resize(os::File::openWhole(file).read(pem));
    } catch (const Error& error) {
      if (!error.systemError()) throw;
      failSystem("read the key", error.systemError().value());
    }
    if (pem.size() > kLargestKeyFile) {
      throw Error(ErrorCode::InvalidArgument, "it has over 1 MiB, and so is no key");
    }
    return Key::allIn(pem, half);
  });
}

void writeKeyPair(const Key& key, const fs::path& file) {
  createKeyFile(file, key.toPem(Half::Private), 0600);
  try {
    createKeyFile(toPath(toText(file) + ".pub"), key.toPem(Half::Public), 0666);
    // Files may be signed with it at once, and would outlast a key that a power cut took.
    withContext(keyFileName(file), [&] {
      os::File::open(os::absolutePath(file).parent_path(), os::kDirectoryHandle).syncNames();
    });
  } catch (...) {
    os::tryRemoveFile(file);
    throw;
  }
}

}  // namespace poppack::sign::detail
