#include "common/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/exit.hpp"
#include "common/progress.hpp"
#include "poppack/probe.hpp"
#include "poppack/remote.hpp"
#include "poppack/sign.hpp"

namespace poppack::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void failSystem(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// What a pipe held, in a file that vanishes with its descriptor.
class Spool final : public Source {
 public:
  explicit Spool(const fs::path& pipe) : name_(pipe.string()) {
    std::string pattern = fs::temp_directory_path() / "poppack-XXXXXX";
    descriptor_ = ::mkstemp(pattern.data());
    if (descriptor_ < 0) failSystem("cannot create " + pattern);
    ::unlink(pattern.c_str());
    const auto copy = Sink::toFile("/proc/self/fd/" + std::to_string(descriptor_));

    const int in = pipe == inputPath("-") ? ::dup(STDIN_FILENO) : ::open(pipe.c_str(), O_RDONLY);
    if (in < 0) failSystem(name_ + ": cannot open");
    ProgressBar progress("reading");
    Buffer piece(1 << 20);
    for (ssize_t got = 0; (got = ::read(in, piece.data(), piece.size())) != 0;) {
      if (got < 0) failSystem(name_ + ": cannot read");
      try {
        copy->write({piece.data(), static_cast<std::size_t>(got)});
      } catch (const Error& error) {
        throw Error(error.code(), name_ + ": its copy in $TMPDIR: " + error.what());
      }
      size_ += static_cast<std::uint64_t>(got);
      progress.advance(static_cast<std::uint64_t>(got));
      // Do not swallow an endless stream that has already shown itself to be something else.
      if (size_ <= 4 * piece.size() && size_ >= 4096 && isForeign()) break;
    }
    ::close(in);
  }

  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() override { ::close(descriptor_); }

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return size_; }
  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) {
      const auto wanted = static_cast<ssize_t>(out.size());
      if (::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset)) != wanted) {
        throw Error(ErrorCode::Io, "cannot read its copy in $TMPDIR");
      }
    }
  }

 private:
  bool isForeign() const {
    const ProbeResult result = probe("/proc/self/fd/" + std::to_string(descriptor_));
    return result.error && result.error->code() == ErrorCode::NotPoppack;
  }

  std::string name_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

}  // namespace

fs::path localPath(const std::string& name) {
  if (remote::isUrl(name)) throw UsageError(shownName(name) + ": this takes a file, not a URL");
  return name;
}

std::string shownName(const std::string& name) { return remote::withoutSecrets(name); }

fs::path inputPath(const std::string& name) { return name == "-" ? "/dev/stdin" : localPath(name); }

bool isPipe(const std::string& name) {
  if (remote::isUrl(name)) return false;
  std::error_code ignored;
  const fs::file_status status = fs::status(inputPath(name), ignored);
  return fs::is_fifo(status) || (name == "-" && !fs::is_regular_file(status));
}

Input seekableInput(const std::string& name) {
  if (remote::isUrl(name)) return remote::open(name);
  if (isPipe(name)) return std::make_shared<Spool>(inputPath(name));
  return inputPath(name);
}

void requireStandardInputOnce(const std::vector<std::string>& names) {
  if (std::ranges::count(names, "-") > 1) throw UsageError("standard input can be read only once");
}

std::shared_ptr<Sink> openOutput(const std::string& name) {
  if (name == "-") return Sink::toFile("/dev/stdout");
  std::error_code ignored;
  return Sink::toFile(localPath(name), /*sync=*/fs::is_regular_file(name, ignored));
}

std::shared_ptr<Sink> openBinaryOutput(const std::string& name) {
  if (name == "-" && ::isatty(STDOUT_FILENO) == 1) {
    throw UsageError("standard output is a terminal: redirect it, or name a file");
  }
  return openOutput(name);
}

Trust trustIn(const std::vector<std::string>& keyFiles) {
  if (keyFiles.empty()) return nullptr;
  sign::TrustedKeys keys;
  for (const std::string& file : keyFiles) keys.addFile(inputPath(file));
  return keys;
}

bool isSameFile(const std::string& input, const fs::path& path) {
  std::error_code ignored;
  return !remote::isUrl(input) && fs::equivalent(inputPath(input), path, ignored);
}

std::uint64_t storedPayloadSize(const std::vector<Section>& sections) {
  std::uint64_t total = 0;
  for (const Section& section : sections) total += section.storedSize() == 0 ? 0 : section.size();
  return total;
}

}  // namespace poppack::tools
