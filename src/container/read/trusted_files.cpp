#include "container/read/trusted_files.hpp"

#include "support/access.hpp"
#include "support/fail.hpp"

namespace poppack::detail {
namespace {

// The same segments as a Reader that asks for no signature.
Reader uncheckedReaderOf(const Segments& file, ReaderOptions options) {
  options.trustedKeys = nullptr;
  Catalog catalog{std::make_shared<const ReaderOptions>(std::move(options)), {}};
  for (const auto& segment : file) {
    Segment copy = *segment;
    copy.options = catalog.options;
    copy.position = catalog.segments.size();
    catalog.segments.push_back(std::make_shared<const Segment>(std::move(copy)));
  }
  return Access::readerOf<Reader>(std::make_shared<const Catalog>(std::move(catalog)));
}

}  // namespace

void addIfTrusted(const Segments& file, Catalog& catalog) {
  const ReaderOptions& options = *catalog.options;
  if (options.skipPayloadVerification) {
    fail(ErrorCode::InvalidArgument, "trustedKeys cannot go with skipPayloadVerification");
  }
  for (const auto& segment : file) {
    if (!segment->holdsSignatures()) continue;
    for (const Entry& entry : segment->index.tables().entries) {
      withContext(segment->source->name(), [&] {
        checkLimit(entry.size, options.limits.maxSignatureSize, "the size of a signature",
                   "maxSignatureSize");
      });
    }
  }
  const Reader unchecked = uncheckedReaderOf(file, options);
  std::shared_ptr<const ChunkCheck> check;
  try {
    Approval approval = options.trustedKeys(unchecked);
    check = std::make_shared<const ChunkCheck>(std::move(approval.check));
    if (!*check || std::ranges::all_of(file, &Segment::holdsSignatures)) {
      fail(ErrorCode::Untrusted, "nothing in it is vouched for");
    }
    catalog.signedBy.push_back(std::move(approval.keyId));
  } catch (const Error& error) {
    // The Reader's own errors name the file already.
    if (error.code() != ErrorCode::Untrusted) throw;
    throw prefixed(file.front()->source->name(), error);
  }

  std::size_t first = 0;
  for (const auto& segment : file) {
    if (segment->holdsSignatures()) {
      catalog.signatures.push_back(segment);
    } else {
      Segment copy = *segment;
      copy.position = catalog.segments.size();
      copy.authenticate = [check, first](std::size_t number, std::uint64_t chunk, Bytes decoded) {
        (*check)(first + number, chunk, decoded);
      };
      catalog.segments.push_back(std::make_shared<const Segment>(std::move(copy)));
    }
    first += segment->index.tables().entries.size();
  }
}

void requireTrusted(const Catalog& catalog, const Section& section) {
  if (catalog.options->trustedKeys && !Access::segment(section)->authenticate) {
    failAt(section, ErrorCode::Untrusted, "it is from a Reader without trustedKeys");
  }
}

ReaderOptions withTrustOfProcess(ReaderOptions options) {
  if (options.trustedKeys || std::exchange(options.allowUnsigned, true)) return options;
  options.trustedKeys = trustOfProcess();
  if (options.trustedKeys) options.skipPayloadVerification = false;
  return options;
}

}  // namespace poppack::detail
