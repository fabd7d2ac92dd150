#include "sign/key_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "poppack/attribute.hpp"

namespace poppack::sign::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestKeyFile = 1 << 20;

std::string keyFileName(const fs::path& file) {
  // A key that was given in place of its file's name must not reach a log: as PEM, as the
  // base64 of that, or as the line within it.
  for (const char* sign : {"PRIVATE KEY", "LS0tLS1CRUdJTi", "MC4CAQAwBQYDK2Vw"}) {
    if (file.native().find(sign) != std::string::npos) return "a key given as a file name";
  }
  return Attribute(file.native()).toString();
}

[[noreturn]] void failOnKeyFile(const fs::path& file, const std::string& action, int errorNumber) {
  const std::error_code cause(errorNumber, std::generic_category());
  throw Error(ErrorCode::Io, keyFileName(file) + ": cannot " + action + ": " + cause.message(),
              cause);
}

void createKeyFile(const fs::path& file, std::string_view text, mode_t mode) {
  const int out = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (out < 0) failOnKeyFile(file, "create the key", errno);
  errno = ENOSPC;  // What a short write means.
  const bool written =
      ::write(out, text.data(), text.size()) == std::ssize(text) && ::fsync(out) == 0;
  const int cause = errno;
  ::close(out);
  if (written) return;
  ::unlink(file.c_str());
  failOnKeyFile(file, "write the key", cause);
}

}  // namespace

std::vector<Key> readKeys(const fs::path& file, Half half) {
  std::string pem(kLargestKeyFile + 1, '\0');
  const std::unique_ptr<FILE, int (*)(FILE*)> in(std::fopen(file.c_str(), "re"), std::fclose);
  if (in) pem.resize(std::fread(pem.data(), 1, pem.size(), in.get()));
  if (!in || std::ferror(in.get()) != 0) failOnKeyFile(file, "read the key", errno);
  try {
    if (pem.size() > kLargestKeyFile) {
      throw Error(ErrorCode::InvalidArgument, "it has over 1 MiB, and so is no key");
    }
    return Key::allIn(pem, half);
  } catch (const Error& error) {
    throw Error(error.code(), keyFileName(file) + ": " + error.what());
  }
}

void writeKeyPair(const Key& key, const fs::path& file) {
  createKeyFile(file, key.toPem(Half::Private), 0600);
  try {
    createKeyFile(file.native() + ".pub", key.toPem(Half::Public), 0666);
  } catch (...) {
    ::unlink(file.c_str());
    throw;
  }
}

}  // namespace poppack::sign::detail
