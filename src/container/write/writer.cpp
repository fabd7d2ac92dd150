#include "poppack/writer.hpp"

#include "container/read/trusted_files.hpp"
#include "container/write/appended_file.hpp"
#include "container/write/section_writer.hpp"
#include "io/byte_stream.hpp"
#include "io/input.hpp"
#include "poppack/log.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/path_text.hpp"

namespace poppack {
namespace {

using namespace detail;

SectionId addBytes(WriterCore& core, const SectionInfo& info, Bytes bytes,
                   const SectionOptions& options) {
  const SectionId id = core.begin(info, options);
  core.write(bytes, /*last=*/true);
  core.end();
  return id;
}

SectionId addSource(WriterCore& core, const SectionInfo& info, const Source& source,
                    const SectionOptions& options) {
  const SectionId id = core.begin(info, options);
  const auto* file = Access::asFile(source);
  core.write(source.size(), [&](std::uint64_t offset, MutableBytes out) {
    withContext([&] { return source.name(); },
                [&] {
                  readAt(source, offset, out);
                  // Half of one version and half of another would get a valid digest.
                  if (file != nullptr && file->hasChanged())
                    fail(ErrorCode::Io, "it changed while it was read");
                });
  });
  core.end();
  return id;
}

SectionId addStream(WriterCore& core, const SectionInfo& info, ByteStream& in, const auto& context,
                    const SectionOptions& options) {
  const SectionId id = core.begin(info, options);
  try {
    Buffer piece(kChunkSize);
    std::size_t got = 0;
    do {
      got = withContext(context, [&] { return in.read(piece); });
      core.write({piece.data(), got}, /*last=*/got < piece.size());
    } while (got == piece.size());
  } catch (...) {
    core.abandon(std::current_exception());
    throw;
  }
  core.end();
  return id;
}

SectionOptions withSize(SectionOptions options, std::uint64_t size, const WriterCore& core,
                        const SectionInfo& info) {
  if (options.size.value_or(size) != size) {
    throw prefixed(core.contextOf(info),
                   Error(ErrorCode::Mismatch,
                         fmt::format("the payload has {} bytes, not {}", size, *options.size)));
  }
  options.size = size;
  return options;
}

SectionId addPayload(WriterCore& core, const DescriptorParts& descriptor, const Payload& payload,
                     const SectionOptions& options) {
  const SectionInfo info = core.describe(descriptor);
  if (const auto* bytes = std::get_if<View>(&Access::from(payload))) {
    return addBytes(core, info, *bytes, withSize(options, bytes->size(), core, info));
  }
  // The input is opened first, so that a missing one leaves the writer as it was.
  const auto& input = std::get<Input>(Access::from(payload));
  const auto context = [&, name = nameOf(input)] { return core.contextOf(info) + ": " + name; };
  if (withContext(context, [&] { return isSequential(input); })) {
    ByteStream in = withContext(context, [&] { return ByteStream(input); });
    return addStream(core, info, in, context, options);
  }
  const auto source = withContext(context, [&] { return openSource(input); });
  return addSource(core, info, *source, withSize(options, source->size(), core, info));
}

DescriptorParts partsWithPayload(Kind kind, const Descriptor& descriptor,
                                 const std::optional<TensorInfo>& info) {
  const bool isTyped = kind == Kind::Tensor || kind == Kind::Feed;
  if (kind == Kind::Metadata) fail(ErrorCode::InvalidArgument, "a metadata section has no payload");
  if (!isTyped && kind != Kind::Executable && kind != Kind::Opaque && kind != Kind::Signature) {
    fail(ErrorCode::InvalidArgument, "there is no kind of section {}", static_cast<unsigned>(kind));
  }
  if (isTyped != info.has_value()) {
    fail(ErrorCode::InvalidArgument, "{} {} {} a type and a shape", toString(kind),
         quote(descriptor.name), isTyped ? "needs" : "cannot have");
  }
  return {kind, descriptor, info ? &*info : nullptr};
}

SegmentMarks marksFor(const WriterOptions& options) {
  return {.isCrossCompressed = options.compression == Compression::Cross};
}

std::shared_ptr<WriterCore> create(const Output& output, WriterOptions options) {
  // Whoever gives only an identity may expect encryption.
  if (options.identity && options.bases.empty() && options.encryptTo.empty() && !options.decrypt) {
    fail(ErrorCode::InvalidArgument,
         "only recipients encrypt a file: name them with --encrypt-to, encrypt_to or encryptTo, or "
         "else leave out the identity, which only opens a base");
  }
  const auto sink = output.open(options.sync, options.atomic);
  SegmentStart start{.marks = marksFor(options)};
  return std::make_shared<WriterCore>(sink, std::move(options), std::move(start));
}

}  // namespace

Writer::Writer(const Output& output, WriterOptions options)
    : core_(create(output, std::move(options))) {}

Writer::Writer(Core core) : core_(std::move(core.shared)) {}

Writer Writer::append(const std::filesystem::path& path, WriterOptions options,
                      const ReaderOptions& reading) {
  const std::optional<OpenAppend> opened =
      options.encryptTo.empty() ? openAppend(path, options, options.limits) : std::nullopt;
  if (!opened) {
    fail(ErrorCode::Unsupported,
         "{}: an append cannot be encrypted, nor made to an encrypted file; write the new sections "
         "to another file, and merge the two",
         printable(toText(path)));
  }
  const OpenAppend& append = *opened;
  SegmentStart start{.appendedTo = append.file->lastFooterChecksum(), .marks = marksFor(options)};
  ReaderOptions checking = withTrustOfProcess(reading);
  if (checking.bases.empty()) checking.bases = options.bases;
  if (!checking.identity) checking.identity = options.identity;
  if (options.signingKey) {
    PendingSignature& earlier = start.earlier.emplace(options.signingKey, options.limits);
    earlier.addFile(append.sink->existing(), checking);
    if (!checking.trustedKeys && !reading.allowUnsigned && earlier.wasChangedSinceSigning()) {
      fail(ErrorCode::Untrusted,
           "{}: it has been changed since this key signed it, and a signed append would vouch for "
           "that change; if you do, sign it first",
           printable(toText(path)));
    }
  } else if (checking.trustedKeys) {
    const Reader trusted(append.sink->existing(), checking);
  }
  if (!options.signingKey && append.file->endsInSignature()) {
    logWarning(printable(toText(path)) + ": its signatures will no longer hold after this append");
  }
  auto core = std::make_shared<WriterCore>(append.sink, std::move(options), std::move(start));
  core->inheritHashes(
      [file = append.file](const SectionInfo& executable) { return file->hashFor(executable); });
  return Writer(Core{std::move(core)});
}

WriterCore& Writer::core() const {
  if (!core_) fail(ErrorCode::InvalidState, "the Writer has been moved from");
  return *core_;
}

SectionId Writer::add(Kind kind, const Descriptor& descriptor,
                      const std::optional<TensorInfo>& info, const Payload& payload,
                      const SectionOptions& options) {
  return addPayload(core(), partsWithPayload(kind, descriptor, info), payload, options);
}

std::vector<SectionId> Writer::addTensors(std::span<const NewTensor> tensors) {
  std::vector<WriterCore::WholeSection> sections;
  reserveMore(sections, tensors.size());
  for (const auto& [descriptor, type, given, options] : tensors) {
    SectionInfo info = core().describe({Kind::Tensor, descriptor, &type});
    const auto* held = std::get_if<View>(&Access::from(given));
    if (held == nullptr) {
      throw prefixed(core().contextOf(info),
                     Error(ErrorCode::InvalidArgument, "addTensors() takes only bytes in memory"));
    }
    const Bytes bytes = *held;
    const SectionOptions sized = withSize(options, bytes.size(), core(), info);
    sections.push_back({std::move(info), bytes, sized});
  }
  return core().addAll(sections);
}

SectionId Writer::addCheckedValues(const Descriptor& descriptor, const TensorInfo& info,
                                   Bytes values, std::size_t valueSize,
                                   const SectionOptions& options) {
  if (info.type.blockElements() != 1 || info.type.blockBytes() != valueSize) {
    fail(ErrorCode::Mismatch, "a value of {} bytes cannot be one {}", valueSize,
         printable(info.type.name()));
  }
  return addTensor(descriptor, info, values, options);
}

SectionId Writer::addMetadata(const Descriptor& descriptor, const Metadata& metadata) {
  return addPayload(core(), {Kind::Metadata, descriptor, nullptr, &metadata}, Bytes(),
                    {.compression = Compression::None});
}

SectionId Writer::addAlias(const Descriptor& descriptor, SectionId original,
                           const std::optional<TensorInfo>& info) {
  FullDescriptor alias = decodeDescriptor(core().describe(original));
  const std::uint32_t groups = alias.common.replicaGroups;
  alias.common = descriptor;
  if (info) {
    alias.tensor = info;
  } else if (descriptor.replicaGroups == 1) {
    alias.common.replicaGroups = groups;
  }
  return core().addReference(core().describe(partsOf(alias)), Layout::Alias, original);
}

SectionWriter Writer::begin(Kind kind, const Descriptor& descriptor,
                            const std::optional<TensorInfo>& info, const SectionOptions& options) {
  return beginSection(core_, core().describe(partsWithPayload(kind, descriptor, info)), options);
}

void Writer::close() { core().close(); }

void Writer::abandon() noexcept {
  if (core_) core_->abandon();
}

}  // namespace poppack
