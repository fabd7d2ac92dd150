#include "remote/download.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "io/signal_guard.hpp"
#include "remote/environment.hpp"
#include "remote/failure.hpp"

namespace poppack::remote::detail {
namespace {

[[noreturn]] void failOnCopy(const char* action, int errorNumber) {
  throw ioError(fmt::format("the server ignores ranges, and a copy in $TMPDIR cannot be {}: {}",
                            action, std::generic_category().message(errorNumber)),
                errorNumber);
}

}  // namespace

Download::Download() {
  const std::string folder = firstVariable({"TMPDIR"});
  std::string pattern = (folder.empty() ? "/tmp" : folder) + "/poppack-XXXXXX";
  descriptor_ = ::mkostemp(pattern.data(), O_CLOEXEC);
  if (descriptor_ < 0) failOnCopy("made", errno);
  ::unlink(pattern.c_str());
}

Download::~Download() { ::close(descriptor_); }

void Download::append(Bytes bytes) {
  const poppack::detail::SignalGuard guard;
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) failOnCopy("written", errno);
    size_ += static_cast<std::uint64_t>(written);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void Download::read(const ReadRequest& request) const {
  for (std::size_t done = 0; done < request.out.size();) {
    const ssize_t got = ::pread(descriptor_, &request.out[done], request.out.size() - done,
                                static_cast<off_t>(request.offset + done));
    if (got <= 0) failOnCopy("read", got == 0 ? EIO : errno);
    done += static_cast<std::size_t>(got);
  }
}

}  // namespace poppack::remote::detail
