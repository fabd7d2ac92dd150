#include "convert/common/input_file.hpp"

#include <algorithm>
#include <array>

#include "convert/common/identify.hpp"
#include "convert/common/messages.hpp"
#include "convert/common/spill_buffer.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "support/bytes.hpp"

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
  return {opened.size, fetch, Region::Access::Random, name};
}

Region copyOfPipe(const os::File& pipe, const std::string& name, Progress& progress) {
  SpillBuffer copy;
  Buffer piece(1 << 20);
  while (const std::size_t size = pipe.read(piece)) {
    const std::string_view got(reinterpret_cast<const char*>(piece.data()), size);
    if (copy.size() == 0) identify(got);
    copy.append(got);
    progress.advance(size);
  }
  return std::move(copy).finish(name);
}

// The bytes that were last fetched. Reading on from their end fetches four times as many.
class Window {
 public:
  void read(const std::shared_ptr<const Source>& source, std::uint64_t offset, MutableBytes out) {
    while (!out.empty()) {
      if (source != source_ || offset < start_ || offset >= start_ + held_.size())
        fetch(source, offset);
      const Bytes rest = held_.subspan(offset - start_);
      const MutableBytes part = detail::takeFront(out, std::min(rest.size(), out.size()));
      std::ranges::copy(rest.first(part.size()), part.begin());
      offset += part.size();
    }
  }

 private:
  void fetch(const std::shared_ptr<const Source>& source, std::uint64_t offset) {
    constexpr std::size_t kSmallest = 256 << 10;
    const bool goesOn = source == source_ && offset == start_ + held_.size();
    const std::size_t size =
        std::min({goesOn ? 4 * held_.size() : kSmallest, memory_.size(), source->size() - offset});
    held_ = {};
    source->read(std::array{ReadRequest{offset, {memory_.data(), size}}});
    source_ = source;
    start_ = offset;
    held_ = {memory_.data(), size};
  }

  Buffer memory_{64 << 20};
  std::shared_ptr<const Source> source_;
  std::uint64_t start_ = 0;
  Bytes held_;
};

}  // namespace

OpenCompanion openingWith(decltype(ImportOptions::open) open) {
  return [open = std::move(open),
          window = std::make_shared<Window>()](const std::filesystem::path& path) {
    const std::shared_ptr<const Source> source = open(path);
    const std::string name = printable(source->name());
    const auto fetch = [source, window](std::uint64_t offset, MutableBytes out) {
      window->read(source, offset, out);
    };
    return Region(within(name, [&] { return source->size(); }), fetch, Region::Access::InOrder,
                  name);
  };
}

Region openInput(const std::filesystem::path& path, Progress& progress) {
  const std::string name = printable(path.native());
  return within(name, [&] {
    const auto file = std::make_shared<const os::File>(os::File::openSequential(path, os::kRead));
    const os::FileStatus status = file->status();
    if (status.type == os::FileType::Directory) {
      fail(ErrorCode::Io,
           "it is a folder with no config.json and no model that can be told from the rest: name "
           "the model's file in it, or its index JSON");
    }
    if (status.type != os::FileType::Regular) return copyOfPipe(*file, name, progress);
    return regularFile(
        status, name, [file]() -> const auto& { return file; });
  });
}

// Opened anew for each read, since a model may have more shards than a process may have open.
Region openCompanion(const std::filesystem::path& path) {
  const std::string name = printable(path.native());
  const auto open = [absolute = os::absolutePath(path)] {
    return std::make_shared<const os::File>(os::File::open(absolute, os::kRead | os::kNoWait));
  };
  return within(name, [&] { return regularFile(open()->status(), name, open); });
}

}  // namespace poppack::convert
