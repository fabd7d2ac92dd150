#include "os/files/temporary.hpp"

#include "os/files/paths.hpp"
#include "os/machine/random.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack::os {
namespace {

constexpr const char* kPendingPrefix = ".poppack-";
constexpr const char* kPendingSuffix = ".tmp";
constexpr const char* kTemporaryFile = "a temporary file in $TMPDIR";

// Not made from the real name, which may already be as long as names can be.
std::string randomName(const char* prefix, const char* suffix) {
  return fmt::format("{}{:x}{}", prefix, randomBits(), suffix);
}

std::filesystem::path newTemporaryPath() {
  return temporaryFolder() / detail::toPath(randomName("poppack-", ""));
}

}  // namespace

std::string PendingFile::newTemporaryName() { return randomName(kPendingPrefix, kPendingSuffix); }

bool isPendingFileName(const std::filesystem::path& path) {
  return detail::toText(path.filename()).starts_with(kPendingPrefix) &&
         toText(path.extension()) == kPendingSuffix;
}

TemporaryFile::TemporaryFile() {
  const std::filesystem::path path = newTemporaryPath();
  file_ = detail::withContext(kTemporaryFile, [&] { return createVanishing(path); });
}

void TemporaryFile::writeAt(std::uint64_t offset, Bytes bytes) {
  detail::withContext(kTemporaryFile, [&] { file_.writeAt(offset, bytes); });
  size_ = std::max(size_, offset + bytes.size());
}

void TemporaryFile::readAt(std::uint64_t offset, MutableBytes out) const {
  detail::withContext(kTemporaryFile, [&] { file_.readAt(offset, out); });
}

TemporaryDirectory::TemporaryDirectory() : path_(absolutePath(newTemporaryPath())) {
  if (!tryMakeDirectory(path_, 0700)) detail::failSystem("make a temporary directory in $TMPDIR");
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace poppack::os
