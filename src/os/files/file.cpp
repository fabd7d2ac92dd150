#include "os/files/file.hpp"
#include "support/fail.hpp"

namespace poppack::os {

File File::open(const std::filesystem::path& path, unsigned flags, unsigned mode) {
  File file = tryOpen(path, flags, mode);
  if (!file.isOpen()) detail::failSystem("open");
  return file;
}

File File::openWhole(const std::filesystem::path& path) {
  return hasType(path, FileType::Regular) ? open(path, kRead) : openSequential(path, kRead);
}

FileStatus File::status() const {
  const std::optional<FileStatus> found = descriptorStatus(descriptor_);
  if (!found) detail::failSystem("examine the file");
  return *found;
}

std::size_t File::read(MutableBytes out) const {
  std::size_t done = 0;
  for (std::size_t got = 1; got != 0 && done < out.size(); done += got) {
    got = readSome(out.subspan(done));
  }
  return done;
}

}  // namespace poppack::os
