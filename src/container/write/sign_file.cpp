#include "container/write/appended_file.hpp"
#include "container/write/pending_signature.hpp"
#include "io/output.hpp"
#include "support/call_context.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

void commitSignature(PendingSignature& signature, const std::shared_ptr<Sink>& sink,
                     std::optional<std::uint64_t> appendedTo) {
  withContext(sink->name(), [&] {
    signature.sign();
    BufferedSink out(sink);
    signature.writeTo(out, appendedTo);
    throwIfStopped();
    out.commit();
  });
}

}  // namespace

void signFile(const std::filesystem::path& path, const ReaderOptions& reading,
              const WriterOptions& writing) {
  // Its lock is taken first, so that no append comes between the reading and the signature.
  const OpenAppend append = openAppend(path, writing, reading.limits);
  PendingSignature signature(writing.signingKey, reading.limits);
  signature.addFile(append.sink->existing(), reading);
  if (signature.isAlreadySigned()) return;
  commitSignature(signature, append.sink, append.file->lastFooterChecksum());
}

void writeSignatureOf(const Input& file, const Output& out, const ReaderOptions& reading,
                      const Signer& signer) {
  PendingSignature signature(signer, reading.limits);
  signature.addFile(file, reading);
  const std::shared_ptr<Sink> sink = out.open();
  if (withContext(sink->name(), [&] { return wouldReplace(*sink, signature.source()); })) {
    fail(ErrorCode::InvalidArgument, "{}: the signature alone would replace the file that it signs",
         printable(sink->name()));
  }
  commitSignature(signature, sink, std::nullopt);
}

}  // namespace poppack::detail
