#include "container/read/segment.hpp"

#include <algorithm>

#include "container/read/bases.hpp"
#include "io/decryption.hpp"
#include "io/direct_source.hpp"
#include "io/input.hpp"
#include "os/files/file_lock.hpp"
#include "os/process/environment.hpp"
#include "os/process/process.hpp"
#include "poppack/log.hpp"
#include "support/access.hpp"
#include "support/content.hpp"
#include "support/fail.hpp"
#include "support/parallel.hpp"
#include "support/secrets.hpp"

namespace poppack::detail {
namespace {

// Enough for the index of some 300 tensors to arrive with the footer.
constexpr std::size_t kTailSize = 64 * kKiB;
constexpr std::size_t kIndexReadSize = 4 * kMiB;
constexpr std::chrono::seconds kWaitForAppend(2);

std::shared_ptr<const FileSource> fileBehind(const std::shared_ptr<const Source>& source) {
  const FileSource* file = Access::asFile(*source);
  return file == nullptr ? nullptr : std::shared_ptr<const FileSource>(source, file);
}

// The file's present state, or null if an append still holds it after a short wait.
std::shared_ptr<const Source> afterAppend(const std::shared_ptr<const FileSource>& source) {
  os::FileLock lock;
  switch (lock.acquire(*source->file(), os::LockKind::Shared, kWaitForAppend)) {
    case os::LockResult::Held: return source->anew(source->name());
    case os::LockResult::Unsupported: return source;  // Without locks there are no appends.
    default: return nullptr;
  }
}

bool hasOnlySignatures(const Footer& footer, const Index& index) noexcept {
  return footer.kinds == kindBit(Kind::Signature) && index.tables().attributes.empty() &&
         index.tables().programs.empty();
}

void checkSection(const Segment& segment, std::uint32_t number) {
  const auto context = [&] {
    return fmt::format("{}: the section at offset {}", segment.source->name(),
                       segment.start + segment.index.entry(number).offset);
  };
  withContext(context, [&] { segment.index.check(number); });
}

Segments readBetweenAppends(std::shared_ptr<const Source> source,
                            const std::shared_ptr<const ReaderOptions>& options,
                            std::size_t firstPosition) {
  for (bool retried = false;; retried = true) {
    try {
      return readSegments(asAskedFor(source, *options), source->size(), options, firstPosition);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Truncated) throw;
      const auto file = fileBehind(source);
      const bool mayBeAppending = file && !retried;
      if (auto current = mayBeAppending ? afterAppend(file) : nullptr) {
        source = std::move(current);
        continue;
      }
      if (mayBeAppending && !options->allowTornTail) {
        fail(ErrorCode::Truncated, "an append is in progress; try again, or set allowTornTail");
      }
      if (!options->allowTornTail) throw;
    }
    const std::uint64_t end = endOfWholeSegments(source, options->limits);
    logWarning(
        fmt::format("{}: ignoring a torn tail from byte {} on", printable(source->name()), end));
    return readSegments(asAskedFor(source, *options), end, options, firstPosition);
  }
}

}  // namespace

bool Segment::copiesViews() const {
  if (isEncrypted()) return true;
  if (options->assumeImmutable) return false;
  const FileSource* file = Access::asFile(Access::whole(*source));
  return authenticate || (file != nullptr && file->mayVanish());
}

bool Segment::isSecret() const noexcept { return isEncrypted() || (bases && bases->isEncrypted()); }

bool Segment::holdsSignatures() const noexcept { return hasOnlySignatures(footer, index); }

Index readIndex(const Source& source, const LocatedFooter& found, const ReaderOptions& options) {
  checkIndexLimits(found.footer, options.limits);
  const auto bytes = std::make_shared<Buffer>(found.footer.indexSize);
  const std::size_t inTail = std::min(bytes->size(), found.before.size());
  const MutableBytes missing = MutableBytes(*bytes).first(bytes->size() - inTail);
  copyBytes(found.before.last(inTail), bytes->data() + missing.size());
  parallelFor(alignUp(missing.size(), kIndexReadSize) / kIndexReadSize,
              os::resolveThreads(options.threads), [&](std::size_t part, unsigned /*worker*/) {
                const std::size_t at = part * kIndexReadSize;
                readAt(source, found.segmentStart + found.footer.indexOffset + at,
                       missing.subspan(at, std::min(kIndexReadSize, missing.size() - at)));
              });
  return {View(*bytes, bytes), found.footer, options.limits};
}

Segments readSegments(const std::shared_ptr<const Source>& source, std::uint64_t end,
                      const std::shared_ptr<const ReaderOptions>& options,
                      std::size_t firstPosition, bool (*isWanted)(const Footer&)) {
  std::vector<Segment> lastFirst;
  FooterChain footers(*source, end, kTailSize, options->limits);
  while (const std::optional<LocatedFooter> found = footers.next()) {
    if (isWanted != nullptr && !isWanted(found->footer)) continue;
    lastFirst.push_back({source, options, found->segmentStart, found->footer,
                         readIndex(*source, *found, *options), 0});
  }
  Segments segments;
  for (; !lastFirst.empty(); lastFirst.pop_back()) {
    lastFirst.back().position = firstPosition + segments.size();
    segments.push_back(std::make_shared<const Segment>(std::move(lastFirst.back())));
  }
  return segments;
}

std::shared_ptr<const Source> asAskedFor(const std::shared_ptr<const Source>& source,
                                         const ReaderOptions& options) {
  const auto file = fileBehind(source);
  return file && options.directIo ? bypassingCache(file) : source;
}

void preloadIfAsked(const Input& input, const ReaderOptions& options) {
  const auto* path = pathOf(input);
  if (path == nullptr) return;
  if (options.preload || os::switchVariable("POPPACK_PRELOAD").value_or(false)) preload(*path);
}

void readPlain(const std::shared_ptr<const Source>& source, const ReaderOptions& options,
               const std::function<void(const std::shared_ptr<const Source>&)>& read,
               std::string_view name, std::optional<Error>* cut) {
  try {
    return read(source);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::MissingIdentity) throw;
  }
  const auto plain = withContext(
      name, [&] { return decrypting(asAskedFor(source, options), options.identity, cut); });
  recoding(ErrorCode::MissingIdentity, ErrorCode::NotPoppack, [&] { read(plain); });
}

Segments openSegments(const Input& input, const std::shared_ptr<const ReaderOptions>& options,
                      std::size_t firstPosition) {
  preloadIfAsked(input, *options);
  Segments segments;
  withContext(nameOf(input), [&] {
    readPlain(openSource(input), *options, [&](const auto& plain) {
      segments = readBetweenAppends(plain, options, firstPosition);
    });
  });
  return segments;
}

Section sectionAt(const std::shared_ptr<const Segment>& segment, std::uint32_t number) {
  checkSection(*segment, number);
  return Access::make<Section>(segment->index.describeChecked(number), segment, number);
}

void addSections(const std::shared_ptr<const Segment>& segment, std::optional<Kind> kind,
                 std::vector<Section>& sections) {
  constexpr std::size_t kTaskSize = 4096;
  const std::span<const Entry> entries = segment->index.tables().entries;
  const auto isWanted = [&](const Entry& entry) { return entry.kind == kind.value_or(entry.kind); };
  const auto count = static_cast<std::size_t>(std::ranges::count_if(entries, isWanted));
  parallelFor(alignUp(entries.size(), kTaskSize) / kTaskSize,
              count > kTaskSize ? os::resolveThreads(segment->options->threads) : 1,
              [&](std::size_t task, unsigned /*worker*/) {
                const std::size_t end = std::min(entries.size(), (task + 1) * kTaskSize);
                for (auto i = static_cast<std::uint32_t>(task * kTaskSize); i < end; ++i) {
                  if (isWanted(entries[i])) checkSection(*segment, i);
                }
              });
  reserveMore(sections, count);
  for (std::uint32_t i = 0; i < entries.size(); ++i) {
    if (!isWanted(entries[i])) continue;
    sections.push_back(Access::make<Section>(segment->index.describeChecked(i), segment, i));
  }
}

std::string labelOf(const Section& section) {
  if (!Access::segment(section)->isSecret()) return section.toString();
  return fmt::format("section {} of segment {}", Access::number(section), section.segment());
}

std::string contextOf(const Section& section) {
  return Access::segment(section)->source->name() + ": " + labelOf(section);
}

void failAt(const Section& section, ErrorCode code, const std::string& cause) {
  throw prefixed(contextOf(section),
                 Error(code, Access::segment(section)->isSecret() ? concealed(cause) : cause));
}

SegmentInfo describeSegment(std::string source, std::uint64_t start, const Footer& footer,
                            const Index& index) {
  return {std::move(source),
          start,
          footer.segmentSize,
          footer.indexSize,
          footer.version,
          index.attributes(),
          index.tables().programs,
          hasOnlySignatures(footer, index),
          (footer.features & kDeltaFeature) != 0,
          footer.isIncomplete()};
}

}  // namespace poppack::detail
