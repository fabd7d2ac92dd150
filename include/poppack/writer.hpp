#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "poppack/descriptor.hpp"
#include "poppack/limits.hpp"
#include "poppack/sink.hpp"
#include "poppack/source.hpp"

namespace poppack {

namespace detail {
class WriterCore;
struct OpenSection;
}  // namespace detail

/// Compressed payloads are smaller, but load more slowly and cannot be mapped. Floats in tensors
/// and feeds are first cut into byte planes, where that makes them smaller still.
enum class Compression { None, Zstd };

struct WriterOptions {
  Compression compression = Compression::None;
  /// zstd's level, from 1 (fastest) to 22 (smallest).
  int level = 3;
  /// Contiguous payloads start at a multiple of 64 bytes, of 4096 from 1 MiB up, and of this: a
  /// power of two up to 2 MiB.
  std::uint32_t alignment = 64;
  /// At most this many, the caller's included. 0 is one for each usable CPU, up to 16. The bytes
  /// written do not depend on it.
  unsigned threads = 0;
  /// For a path: close() returns only when the file is on the disk.
  bool sync = false;
  /// How long append(), or a rewrite of a file in place, waits for another to finish with it.
  std::chrono::milliseconds lockTimeout = std::chrono::minutes(10);
  /// Of the segment as a whole.
  Attributes attributes{};
  Limits limits{};
  /// Told of each further run of payload bytes stored, on the calling thread. Throw to give up.
  std::function<void(std::uint64_t bytes)> onProgress{};
  /// Set this to false where a file cannot be renamed, as on an S3 mount or for a bind-mounted
  /// file. The bytes then go straight to the path, so a save that fails loses the old file. Such a
  /// save throws Error(InvalidState) while this process is reading or mapping that file.
  bool atomic = true;
};

/// Overrides WriterOptions for one section.
struct SectionOptions {
  std::optional<Compression> compression{};
  std::optional<std::uint32_t> alignment{};
  /// The payload's exact size, if known. Given to a begin...() call, it lets an uncompressed
  /// payload be contiguous, so that it can be mapped.
  std::optional<std::uint64_t> size{};
};

/// The bytes of a section, needed only until the call that takes them returns.
class Payload {
 public:
  template <std::convertible_to<Bytes> B>
  Payload(const B& bytes) : from_(Bytes(bytes)) {}
  /// All of a file, a FIFO, a Source or an istream, in bounded memory.
  static Payload from(Input input) { return Payload(std::move(input)); }

 private:
  friend struct detail::Access;
  explicit Payload(Input input) : from_(std::move(input)) {}

  std::variant<Bytes, Input> from_;
};

/// Names a section to the Writer that wrote it.
enum class SectionId : std::uint64_t {};

/// Takes one section's payload piece by piece. The section ends at close(), or is superseded when
/// its Writer starts another or closes; after either, using this object throws
/// Error(InvalidState). If an exception destroys it while it is open, the Writer fails, so that
/// half a payload is never committed.
class POPPACK_API SectionWriter {
 public:
  SectionWriter(SectionWriter&&) noexcept = default;
  SectionWriter& operator=(SectionWriter&&) noexcept = default;
  ~SectionWriter();

  void write(Bytes bytes);
  /// The same as an ostream, which lasts as long as this object. It throws where another would
  /// fail in silence, as in `<< in.rdbuf()` with an empty `in`: copy streams with Payload::from().
  std::ostream& stream();
  SectionId close();

 private:
  friend struct detail::Access;
  explicit SectionWriter(std::shared_ptr<detail::OpenSection> section);

  std::shared_ptr<detail::OpenSection> section_;
};

/// Writes a file in one forward pass, in bounded memory. For one thread at a time.
///
/// Only close() commits: without it a path keeps what it had, and a pipe gets no footer. A call
/// that is refused for its arguments changes nothing. After any other failure the Writer stays
/// failed, and every call throws that error again.
class POPPACK_API Writer {
 public:
  explicit Writer(const Output& output, WriterOptions options = {});

  /// Adds a segment to the end of an existing file. Holds a lock against other appends until it is
  /// closed or destroyed, and leaves the file as it was unless close() succeeds.
  static Writer append(const std::filesystem::path& path, WriterOptions options = {});

  Writer(Writer&&) noexcept = default;
  Writer& operator=(Writer&&) noexcept = default;
  ~Writer() = default;

  // Two sections of one identity are refused with Error(Conflict).
  SectionId addExecutable(const Descriptor& descriptor, const Payload& payload,
                          const SectionOptions& options = {});
  SectionId addOpaque(const Descriptor& descriptor, const Payload& payload,
                      const SectionOptions& options = {});
  SectionId addTensor(const Descriptor& descriptor, const TensorInfo& info, const Payload& payload,
                      const SectionOptions& options = {});
  SectionId addTensor(std::string_view name, const TensorInfo& info, const Payload& payload,
                      const SectionOptions& options = {});
  /// `payload` is any number of whole items.
  SectionId addFeed(const Descriptor& descriptor, const TensorInfo& item, const Payload& payload,
                    const SectionOptions& options = {});
  /// `descriptor` must name a program.
  SectionId addMetadata(const Descriptor& descriptor, const Metadata& metadata);
  /// What poppack::sign calls. A signature counts only in a segment that holds nothing else.
  SectionId addSignature(const Descriptor& descriptor, const Payload& payload);

  /// Adds a section that is tied to `original`: it has its kind and its very payload, which is
  /// stored once. A tensor keeps its type and shape unless `info` gives others of the same size.
  SectionId addAlias(const Descriptor& descriptor, SectionId original,
                     const std::optional<TensorInfo>& info = {});

  SectionWriter beginExecutable(const Descriptor& descriptor, const SectionOptions& options = {});
  SectionWriter beginOpaque(const Descriptor& descriptor, const SectionOptions& options = {});
  SectionWriter beginTensor(const Descriptor& descriptor, const TensorInfo& info,
                            const SectionOptions& options = {});
  SectionWriter beginFeed(const Descriptor& descriptor, const TensorInfo& item,
                          const SectionOptions& options = {});

  /// Ends any open section, writes the index and commits. Closing again does nothing.
  void close();

 private:
  struct Core {
    std::shared_ptr<detail::WriterCore> shared;
  };
  explicit Writer(Core core);
  detail::WriterCore& core() const;

  std::shared_ptr<detail::WriterCore> core_;
};

}  // namespace poppack
