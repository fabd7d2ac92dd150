#include "capi/files.hpp"
#include "capi/handles.hpp"
#include "poppack/json.hpp"
#include "poppack/remote.hpp"

struct poppack_stream {
  std::optional<poppack::SectionWriter> section;
};

using namespace poppack;
using namespace poppack::capi;

namespace {

void giveId(SectionId added, std::uint64_t* id) {
  if (id != nullptr) *id = static_cast<std::uint64_t>(added);
}

SectionId addWhole(Writer& out, const GivenDescriptor& given, Bytes bytes) {
  if (given.kind != Kind::Metadata || given.tensor || !bytes.empty()) {
    return out.add(given.kind, given.common, given.tensor, bytes);
  }
  const Attributes fields = attributesFrom(toC(given.metadata), "metadata");
  return out.addMetadata(given.common, metadataFrom(fields, "metadata"));
}

WriterOptions optionsForCopy(const poppack_write_options* options) {
  const poppack_write_options given = copyIn(options, "options");
  if (given.append != 0) fail(ErrorCode::InvalidArgument, "a copy cannot be appended");
  return writerOptionsFrom(given);
}

}  // namespace

poppack_error* poppack_writer_open(const poppack_output* output,
                                   const poppack_write_options* options, const poppack_call* call,
                                   poppack_writer** writer) {
  return giving(writer, "writer", call, [&] {
    const poppack_write_options given = copyIn(options, "options");
    if (given.append == 0)
      return new poppack_writer{Writer(outputFrom(output), writerOptionsFrom(given))};
    const char* path = copyIn(&required(output, "output"), "output").location;
    if (path == nullptr || remote::isUrl(path))
      fail(ErrorCode::InvalidArgument, "an append needs a path");
    return new poppack_writer{
        Writer::append(path, writerOptionsFrom(given), readerOptionsFrom(given.existing))};
  });
}

poppack_error* poppack_writer_add(poppack_writer* writer, const poppack_descriptor* descriptor,
                                  const void* data, size_t size, const poppack_call* call,
                                  uint64_t* id) {
  return guarded(call, [&] {
    giveId(addWhole(required(writer, "writer").get(), GivenDescriptor(descriptor),
                    bytesOf(data, size)),
           id);
  });
}

poppack_error* poppack_writer_alias(poppack_writer* writer, const poppack_descriptor* descriptor,
                                    uint64_t original, const poppack_call* call, uint64_t* id) {
  return guarded(call, [&] {
    const GivenDescriptor given(descriptor);
    giveId(
        required(writer, "writer").get().addAlias(given.common, SectionId{original}, given.tensor),
        id);
  });
}

poppack_error* poppack_writer_begin(poppack_writer* writer, const poppack_descriptor* descriptor,
                                    const uint64_t* size, const poppack_call* call,
                                    poppack_stream** stream) {
  return giving(stream, "stream", call, [&] {
    const SectionOptions options{.size = size == nullptr ? std::nullopt : std::optional(*size)};
    auto made = std::make_unique<poppack_stream>();
    const GivenDescriptor given(descriptor);
    made->section.emplace(
        required(writer, "writer").get().begin(given.kind, given.common, given.tensor, options));
    return made.release();
  });
}

poppack_error* poppack_writer_close(poppack_writer* writer, const poppack_call* call) {
  return guarded(call, [&] {
    if (!required(writer, "writer").owned)
      fail(ErrorCode::InvalidState, "the cache closes its own writer");
    writer->owned->close();
  });
}

void poppack_writer_free(poppack_writer* writer) {
  if (writer != nullptr && writer->owned) delete writer;
}

poppack_error* poppack_stream_write(poppack_stream* stream, const void* data, size_t size,
                                    const poppack_call* call) {
  return guarded(call, [&] { required(stream, "stream").section->write(bytesOf(data, size)); });
}

poppack_error* poppack_stream_close(poppack_stream* stream, const poppack_call* call,
                                    uint64_t* id) {
  return guarded(call, [&] { giveId(required(stream, "stream").section->close(), id); });
}

void poppack_stream_free(poppack_stream* stream) {
  if (stream != nullptr) stream->section->abandon();
  delete stream;
}

poppack_error* poppack_repack(const poppack_reader* reader, const poppack_output* output,
                              const poppack_write_options* options, const poppack_call* call) {
  return guarded(call, [&] {
    repack(required(reader, "reader").open->reader, outputFrom(output),
           {.writer = optionsForCopy(options)});
  });
}

poppack_error* poppack_recover(const poppack_input* input, const poppack_read_options* reading,
                               const poppack_output* output, const poppack_write_options* writing,
                               const poppack_call* call, size_t* losses) {
  OwnedInput owned(input);
  return guarded(call, [&] {
    const Recovery recovery = recover(owned.take(), outputFrom(output), optionsForCopy(writing),
                                      readerOptionsFrom(reading));
    for (const std::string& loss : recovery.dropped) logWarning("dropped: " + loss);
    if (losses != nullptr) *losses = recovery.dropped.size();
  });
}

poppack_error* poppack_sign(const char* path, const poppack_read_options* reading,
                            const poppack_write_options* writing, const poppack_call* call) {
  return guarded(call, [&] {
    if (path == nullptr || remote::isUrl(path))
      fail(ErrorCode::InvalidArgument, "signing needs a path");
    poppack_write_options given = copyIn(writing, "writing");
    const sign::PrivateKey key = privateKeyFrom(std::exchange(given.signer, nullptr));
    const WriterOptions how = writerOptionsFrom(given);
    key.sign(path, readerOptionsFrom(reading), {how.sync, how.lockTimeout, how.atomic});
  });
}
