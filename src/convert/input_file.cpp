#include "input_file.hpp"

#include "identify.hpp"
#include "messages.hpp"
#include "open_file.hpp"
#include "scratch.hpp"

namespace poppack::convert {
namespace {

Region regularFile(const std::shared_ptr<OpenFile>& file, const std::string& name) {
  const struct stat opened = file->status();
  if (!S_ISREG(opened.st_mode)) fail(ErrorCode::Io, "it is not a regular file");
  const auto fetch = [file, opened](std::uint64_t offset, MutableBytes out) {
    file->readAt(offset, out);
    // Half of one version and half of another would get a valid digest.
    const struct stat now = file->status();
    if (now.st_size != opened.st_size || now.st_mtim.tv_sec != opened.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened.st_mtim.tv_nsec) {
      fail(ErrorCode::Io, "it changed while it was read");
    }
  };
  return {static_cast<std::uint64_t>(opened.st_size), fetch, Region::Access::Random, name};
}

Region copyOfPipe(const OpenFile& pipe, const std::string& name, Progress& progress) {
  Scratch copy;
  Buffer piece(1 << 20);
  while (const std::size_t size = pipe.readNext(piece)) {
    const std::string_view got(reinterpret_cast<const char*>(piece.data()), size);
    if (copy.size() == 0) identify(got);
    copy.append(got);
    progress.advance(size);
  }
  return std::move(copy).finish(name);
}

}  // namespace

Region openInput(const std::filesystem::path& path, Progress& progress) {
  const std::string name = printable(path.native());
  return within(name, [&] {
    const auto file = OpenFile::forReading(path, /*waitForWriter=*/true);
    const mode_t mode = file->status().st_mode;
    if (S_ISDIR(mode)) {
      fail(ErrorCode::Io, "it is a folder: name the model's file in it, or its index JSON");
    }
    return S_ISREG(mode) ? regularFile(file, name) : copyOfPipe(*file, name, progress);
  });
}

Region openCompanion(const std::filesystem::path& path) {
  const std::string name = printable(path.native());
  return within(
      name, [&] { return regularFile(OpenFile::forReading(path, /*waitForWriter=*/false), name); });
}

}  // namespace poppack::convert
