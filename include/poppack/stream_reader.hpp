#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "poppack/reader.hpp"

namespace poppack {

/// What StreamReader::next() knows about a section before the section's payload is read.
struct StreamedSection {
  SectionInfo info;
  Layout layout = Layout::Contiguous;
  /// The size of the payload in bytes. Empty if the layout is Layout::Framed, since the size is
  /// then not known in advance.
  std::optional<std::uint64_t> size{};
  /// For an alias or a duplicate, the earlier section that it refers to. The payload came with that
  /// section, so trying to read it again here throws Error(Unsupported), unless it is empty.
  std::optional<SectionInfo> original{};
};

/// Reads a file's sections in order without seeking, so it works on a pipe, and checks every byte.
/// Its memory use grows with the file's index, not with the payloads, though a cross-compressed
/// file may take up to 384 MiB more. For one thread at a time.
///
/// Do not act on a payload's bytes until you have read its last byte without an error, because
/// damage may be found only then. Only when next() returns nothing is it confirmed that all the
/// sections belong to one file.
///
/// After an error, every later call throws that error again. But if a payload is merely unavailable
/// (an alias, a duplicate, or an unknown codec or filter), next() can move on past its section.
class POPPACK_API StreamReader {
 public:
  /// With trusted keys, each byte is checked against the signature before you get it. A signature
  /// comes last, so a pipe is then first copied to a private file in $TMPDIR, as it is for
  /// `allowTornTail`. The option `skipPayloadVerification` is refused.
  explicit StreamReader(const Input& input, const ReaderOptions& options = {});
  StreamReader(StreamReader&&) noexcept;
  StreamReader& operator=(StreamReader&&) noexcept;
  ~StreamReader();

  /// Checks the unread rest of the current section, and moves to the next section, or at the first
  /// call to the first section. Returns nothing at the end of a complete file.
  std::optional<StreamedSection> next();

  /// Reads the next bytes of the current payload into `out`, and returns how many it read. That is
  /// less than out.size() only at the end of the payload.
  std::size_t read(MutableBytes out);
  /// Reads the rest of the current payload into new memory.
  Buffer load();
  /// The rest of the current payload as a stream, which throws on an error. The stream belongs to
  /// this StreamReader, and you can mix its use with read().
  std::istream& stream();

  /// The segments that have been read to their end so far.
  [[nodiscard]] const std::vector<SegmentInfo>& segments() const noexcept POPPACK_BORROWED;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Checks every byte of a file or a pipe, and that each index agrees with the sections that it
/// lists. Throws Error at the first fault. `options` apply as for a StreamReader. With trusted
/// keys, returns the id of the key that signed the file.
POPPACK_API std::string verify(const Input& input, const ReaderOptions& options = {});

}  // namespace poppack
