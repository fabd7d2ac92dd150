#include "common/files.hpp"

#include <algorithm>

#include "common/exit.hpp"
#include "common/progress.hpp"
#include "os/files/readiness.hpp"
#include "os/files/temporary.hpp"
#include "poppack/probe.hpp"
#include "poppack/remote.hpp"
#include "support/fail.hpp"

namespace poppack::tools {
namespace {

namespace fs = std::filesystem;

// What a pipe held, in a temporary file.
class PipeCopy final : public Source {
 public:
  PipeCopy(const fs::path& pipe, bool isPoppack) : name_(pipe.string()) {
    const os::File in = os::File::openSequential(pipe, os::kRead);
    ProgressBar progress("reading");
    Buffer piece(1 << 20);
    while (const std::size_t got = in.readSome(piece)) {
      copy_.append({piece.data(), got});
      progress.advance(got);
      // Do not swallow an endless stream that has already shown itself to be something else.
      if (isPoppack && size() <= 4 * piece.size() && size() >= 4096 && isForeign()) break;
    }
  }

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return copy_.size(); }

  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) copy_.readAt(offset, out);
  }

 private:
  bool isForeign() const {
    const ProbeResult result = probe(copy_.path(), {.allowUnsigned = true});
    return result.error && result.error->code() == ErrorCode::NotPoppack;
  }

  std::string name_;
  os::TemporaryFile copy_;
};

class LocalFile final : public Source {
 public:
  explicit LocalFile(const fs::path& path)
      : name_(path.string()), file_(os::File::open(path, os::kRead)) {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return size_; }

  void read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, out] : requests) file_.readAt(offset, out);
  }

 private:
  std::string name_;
  os::File file_;
  std::uint64_t size_ = file_.status().size;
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
  const std::optional<os::FileStatus> status = os::statusOf(inputPath(name));
  if (name == "-") return !status || status->type != os::FileType::Regular;
  return status && status->type == os::FileType::Pipe;
}

Input seekableInput(const std::string& name) {
  if (remote::isUrl(name)) return remote::open(name);
  const fs::path path = inputPath(name);
  if (!isPipe(name)) return path;
  return detail::withContext(path.native(), [&] { return std::make_shared<PipeCopy>(path, true); });
}

std::vector<Input> baseInputs(const std::vector<std::string>& names) {
  std::vector<Input> inputs;
  for (const std::string& name : names) {
    if (name == "-") throw UsageError("a base cannot come from standard input");
    inputs.push_back(seekableInput(name));
  }
  return inputs;
}

std::shared_ptr<const Source> anyFileSource(const std::string& name) {
  const fs::path path = inputPath(name);
  return detail::withContext(path.native(), [&]() -> std::shared_ptr<const Source> {
    if (isPipe(name)) return std::make_shared<PipeCopy>(path, false);
    return std::make_shared<LocalFile>(path);
  });
}

void requireStandardInputOnce(const std::vector<std::string>& names) {
  if (std::ranges::count(names, "-") > 1) throw UsageError("standard input can be read only once");
}

std::shared_ptr<Sink> openOutput(const std::string& name, const OutputArguments& how) {
  if (name == "-") return Sink::toFile("/dev/stdout", how.sync);
  if (remote::isUrl(name)) {
    try {
      return remote::create(name);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidArgument) throw;
      throw UsageError(error.what());
    }
  }
  return Sink::toFile(name, how.sync, how.atomic);
}

std::shared_ptr<Sink> openBinaryOutput(const std::string& name, const OutputArguments& how) {
  if (name == "-" && os::isTerminal(os::kStandardOutput)) {
    throw UsageError("standard output is a terminal: redirect it, or name a file");
  }
  return openOutput(name, how);
}

const std::optional<sign::PrivateKey>& SigningArguments::key() const {
  if (!key_ && keyFile) key_ = sign::PrivateKey::fromFile(inputPath(*keyFile));
  if (!key_ && command) {
    key_ = sign::PrivateKey::fromCommand(
        sign::PublicKey::fromFile(inputPath(publicKeyFile.value())), *command);
  }
  return key_;
}

Trust trustIn(const std::vector<std::string>& keyFiles) {
  if (keyFiles.empty()) return trustOfProcess();
  sign::TrustedKeys keys;
  for (const std::string& file : keyFiles) keys.addFile(inputPath(file));
  return keys;
}

bool isSameFile(const std::string& input, const fs::path& path) {
  const std::optional<os::FileStatus> status = os::statusOf(path);
  return status && status->type == os::FileType::Regular && !remote::isUrl(input) &&
         os::leadsTo(inputPath(input), status->id);
}

std::uint64_t storedPayloadSize(const std::vector<Section>& sections) {
  std::uint64_t total = 0;
  for (const Section& section : sections) total += section.storedSize() == 0 ? 0 : section.size();
  return total;
}

}  // namespace poppack::tools
