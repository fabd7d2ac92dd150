#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "poppack/limits.hpp"
#include "poppack/section.hpp"
#include "poppack/source.hpp"
#include "poppack/trust.hpp"
#include "poppack/version.hpp"

namespace poppack {

namespace detail {
struct Catalog;
}  // namespace detail

/// What a look-up does when segments or files hold different sections of one identity.
enum class OnConflict {
  Error,  ///< Throws Error(Conflict), naming both.
  First,
  Last,  ///< For a model and then its checkpoint.
};

struct ReaderOptions {
  /// At most this many for one call, the caller's included. 0 is one for each usable CPU, up to 16,
  /// and at least 8 for a remote Source.
  unsigned threads = 0;
  OnConflict onConflict = OnConflict::Error;
  /// Calls preload() on each path before opening it. POPPACK_PRELOAD=1 turns this on everywhere.
  bool preload = false;
  /// If a file ends inside a segment, as after a killed append, opens the segments before it.
  bool allowTornTail = false;
  /// Hands out payload bytes without checking them. Structure is still checked.
  bool skipPayloadVerification = false;
  /// Reads paths past the page cache, with O_DIRECT and a second descriptor. It suits large loads
  /// of files that are not cached, which with `threads` 0 get at least 8 threads. Where the system
  /// refuses, this warns and reads as usual. It does not apply to views, StreamReader, verify() or
  /// recover().
  bool directIo = false;
  Limits limits{};
  /// Told of each further run of payload bytes read, on the calling thread. Throw to give up.
  std::function<void(std::uint64_t bytes)> onProgress{};
  /// Takes a sign::TrustedKeys. Opening then throws Error(Untrusted) unless one of the keys has
  /// signed each file, and so does reading a chunk that it did not sign. The Reader shows no
  /// signatures, and its views are copies. StreamReader and recover() refuse this option.
  Trust trustedKeys{};
};

/// Narrows a look-up. A part that is left out matches anything, and the look-up throws
/// Error(Ambiguous) if that leaves a choice.
struct Scope {
  /// This program's sections, or else those that serve every program.
  std::optional<std::string> program{};
  /// The variant that fits this device with the most terms.
  std::optional<Target> device{};
};

/// What one Writer wrote. A file has several after append or `cat`.
struct SegmentInfo {
  std::string source{};  ///< The name of its file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t indexSize = 0;
  FormatVersion version{};
  Attributes attributes{};
  std::map<std::string, Hash> programs{};  ///< Those that have a hash.
  bool holdsSignatures = false;            ///< It has signatures, and nothing else.
};

struct LoadRequest {
  Section section;
  MutableBytes out{};
  std::uint64_t offset = 0;  ///< In the payload.
};

/// Opens one or more files as a single set of sections. Reads their indexes and nothing more until
/// asked. Cheap to copy; safe to share among threads. What it returns may outlive it.
class POPPACK_API Reader {
 public:
  explicit Reader(const Input& input, const ReaderOptions& options = {});
  explicit Reader(const std::vector<Input>& inputs, const ReaderOptions& options = {});
  template <std::convertible_to<Input> T>
  explicit Reader(const std::vector<T>& inputs, const ReaderOptions& options = {})
      : Reader(std::vector<Input>(inputs.begin(), inputs.end()), options) {}
  explicit Reader(std::initializer_list<Input> inputs, const ReaderOptions& options = {});

  /// The program's hash if `input` is a whole Poppack file with an executable and one program hash,
  /// and otherwise nothing. This is probe() in short: it reads only the header and the footers, and
  /// so does not see damage in a payload. Loading does.
  static std::optional<Hash> checkFileForValidExecutable(const Input& input) noexcept;

  bool containsExecutable() const noexcept;
  bool containsMetadata() const noexcept;
  bool containsOpaque() const noexcept;
  bool containsTensor() const noexcept;
  bool containsFeed() const noexcept;

  /// The hash of `program`, or by default the only hash there is. Throws Error(NotFound),
  /// Error(Ambiguous) or Error(Conflict).
  Hash readExecutableHash(std::string_view program = {}) const;

  std::vector<SegmentInfo> segments() const;
  /// The attributes of all segments together. Where two disagree, onConflict decides.
  Attributes attributes() const;

  /// Every section, or every one of a kind, in file order: shadowed and conflicting ones too.
  std::vector<Section> sections(std::optional<Kind> kind = {}) const;
  /// What find() gives for each name of `kind` within `scope`, in file order.
  std::vector<Section> select(Kind kind, const Scope& scope = {}) const;

  /// The section, or nothing if there is none in `scope`.
  std::optional<Section> find(Kind kind, std::string_view name, const Scope& scope = {}) const;
  /// Like find(), but throws Error(NotFound), which says what the file has instead.
  Section get(Kind kind, std::string_view name, const Scope& scope = {}) const;

  /// With no name, the executable of the only program that has one.
  Section executable(std::string_view name = {}, const std::optional<Target>& device = {}) const;
  Section opaque(std::string_view name, const Scope& scope = {}) const;
  Section tensor(std::string_view name, const Scope& scope = {}) const;

  /// Loads many sections in one parallel pass in file order, and returns them in the order asked
  /// for. Each buffer is freed on its own.
  std::vector<Buffer> load(std::span<const Section> sections) const;
  std::vector<Buffer> load(std::initializer_list<Section> sections) const {
    return load(std::span(sections));
  }
  /// The same into the caller's memory, which is unspecified after an error.
  void readInto(std::span<const LoadRequest> requests) const;
  void readInto(std::initializer_list<LoadRequest> requests) const {
    readInto(std::span(requests));
  }

 private:
  friend struct detail::Access;
  Reader() = default;

  std::shared_ptr<const detail::Catalog> catalog_;
};

}  // namespace poppack
