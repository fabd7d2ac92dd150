#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "poppack/attribute.hpp"
#include "poppack/buffer.hpp"
#include "poppack/hash.hpp"
#include "poppack/metadata.hpp"
#include "poppack/target.hpp"
#include "poppack/tensor_info.hpp"

namespace poppack {

/// What a section holds. Files from later releases may have other values.
enum class Kind : std::uint16_t {
  Executable = 1,
  Metadata = 2,
  Opaque = 3,
  Tensor = 4,
  Feed = 5,
  Signature = 6,
};

/// Such as "executable", or "kind-9" for one that this release does not know.
POPPACK_API std::string toString(Kind kind);

/// What is said about a section. Its kind, program, name and target are its identity.
/// All text is UTF-8.
struct Descriptor {
  /// An executable's name is also the name of its program.
  std::string name{};
  /// Empty if the section serves every program. A section with a program shadows one without.
  std::string program{};
  /// What the bytes are: "elf", "spirv", "ptx", "json", or any other text.
  std::string format{};
  Target target{};
  /// The program's hash: what was compiled. Any section of a program may state it, and all that do
  /// must agree. If none does, it is the digest of the program's first executable.
  std::optional<Hash> hash{};
  /// Tensors only: the payload is this many arrays, one for each group of replicas.
  std::uint32_t replicaGroups = 1;
  Attributes attributes{};

  friend bool operator==(const Descriptor&, const Descriptor&) = default;
};

/// A section's descriptor as it was read. Cheap to copy; safe to share among threads.
class POPPACK_API SectionInfo {
 public:
  Kind kind() const noexcept;
  /// These two last as long as this object, or the Reader that it came from.
  std::string_view name() const noexcept;
  std::string_view program() const noexcept;

  Descriptor descriptor() const;
  /// Of a tensor, or of one item of a feed. Throws Error(Mismatch) for other kinds.
  TensorInfo tensorInfo() const;
  /// Of a metadata section. Throws Error(Mismatch) for other kinds.
  Metadata metadata() const;

  /// All of the above as one map, laid out as in spec/format.md. Two sections are the same if
  /// these and their digests are equal.
  Attribute canonical() const;
  /// The identity, for people: `tensor "w0" of program "net"`. Safe to print.
  std::string toString() const;

 private:
  friend struct detail::Access;
  explicit SectionInfo(View checkedDescriptor) : descriptor_(std::move(checkedDescriptor)) {}

  View descriptor_;
};

}  // namespace poppack
