#include "convert/common/input_file.hpp"

#include "convert/common/messages.hpp"
#include "convert/common/window.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "support/bytes.hpp"
#include "support/inputs.hpp"
#include "support/path_text.hpp"

namespace poppack::convert {
namespace {

// `open` gives the file for each read.
Region regularFile(const os::FileStatus& opened, const std::string& name, const auto& open) {
  if (opened.type != os::FileType::Regular) fail(ErrorCode::Io, "it is not a regular file");
  const auto fetch = [open, opened](std::uint64_t offset, MutableBytes out) {
    const std::shared_ptr<const os::File>& file = open();
    file->readAt(offset, out);
    // Half of one version and half of another would get a valid digest.
    if (!file->status().isSameVersion(opened)) fail(ErrorCode::Io, "it changed while it was read");
  };
  return {opened.size, fetch, name};
}

struct SharedWindow {
  Window window{256 * detail::kKiB, 64 * detail::kMiB};
  std::shared_ptr<const Source> file{};
};

class FileReadAhead final : public Source {
 public:
  FileReadAhead(const Region& file, std::shared_ptr<SharedWindow> shared)
      : file_(std::make_shared<Region>(file)), shared_(std::move(shared)) {}

  std::string name() const override { return file_->name(); }
  std::uint64_t size() const override { return file_->size(); }
  bool isRemote() const override { return true; }

  void read(std::span<const ReadRequest> requests) const override {
    if (std::exchange(shared_->file, file_) != file_) shared_->window.clear();
    for (const auto& [offset, out] : requests) {
      for (std::size_t done = 0; done < out.size();) {
        const Bytes piece = shared_->window.at(*file_, offset + done, out.size() - done);
        detail::copyBytes(piece, out.data() + done);
        done += piece.size();
      }
    }
  }

 private:
  std::shared_ptr<const Source> file_;
  std::shared_ptr<SharedWindow> shared_;
};

}  // namespace

std::function<Region(const Region&)> readingAhead() {
  return [shared = std::make_shared<SharedWindow>()](const Region& file) {
    return file.isRemote() ? Region(std::make_shared<FileReadAhead>(file, shared)) : file;
  };
}

Region openInput(const Input& in, const std::function<void(Bytes)>& checkStart) {
  const std::string name = printable(detail::nameOf(in));
  const std::filesystem::path* path = detail::pathOf(in);
  if (path == nullptr || !os::hasType(*path, os::FileType::Regular)) {
    const std::shared_ptr<const Source> source = in.open(checkStart);
    return withContext(name, [&] { return Region(source).named(name); });
  }
  return withContext(name, [&] {
    const auto file = std::make_shared<const os::File>(os::File::openSequential(*path, os::kRead));
    return regularFile(
        file->status(), name, [file]() -> const auto& { return file; });
  });
}

// Opened anew for each read, since a model may have more shards than a process may have open.
Region openCompanion(const std::filesystem::path& path) {
  const std::string name = printable(toText(path));
  const auto open = [absolute = os::absolutePath(path)] {
    return std::make_shared<const os::File>(os::File::open(absolute, os::kRead | os::kNoWait));
  };
  return withContext(name, [&] { return regularFile(open()->status(), name, open); });
}

}  // namespace poppack::convert
