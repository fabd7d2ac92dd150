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

/// What a section holds. A file is a list of sections, and each section has a kind, a Descriptor
/// and a payload (its bytes). Files from later releases may have other kinds.
enum class Kind : std::uint16_t {
  Executable = 1,  ///< Compiled code.
  Metadata = 2,    ///< How to run a program: see Metadata.
  Opaque = 3,      ///< Bytes that only your framework understands.
  Tensor = 4,      ///< An array, with its type and shape.
  Feed = 5,        ///< A series of input items for a program: see Feed.
  Signature = 6,   ///< A signature of the file: see sign.hpp.
};

/// The kind's name, such as "executable", or "kind-9" for a kind that this release does not know.
[[nodiscard]] POPPACK_API std::string toString(Kind kind);

/// A section's name and the other facts about it. All text is UTF-8.
///
/// A section's kind, program, name and target together are its identity. Sections that differ only
/// in the target, such as one program compiled for two GPUs, are variants of each other.
struct Descriptor {
  /// The section's name. An executable's name is also the name of its program.
  std::string name{};
  /// The program that the section belongs to, where a program is one thing that you compiled. Leave
  /// this empty to make the section available to every program. If a program has its own section of
  /// the same kind and name, a look-up for that program finds its own section instead.
  std::string program{};
  /// The format of the payload: "elf", "spirv", "ptx", "json", or any other text.
  std::string format{};
  /// What the section needs of a device. By default it fits every device.
  Target target{};
  /// The program's hash, which identifies what was compiled: typically your own hash of the IR and
  /// the options. Any section of a program may state the hash, and all that do must agree. If none
  /// does, the hash is the digest of the program's first executable (see Section::digest()).
  std::optional<Hash> hash{};
  /// For tensors only: the number of arrays in the payload. Set this if the replicas (running
  /// copies) of a program need different values, and store one array for each group of replicas.
  std::uint32_t replicaGroups = 1;
  Attributes attributes{};

  friend bool operator==(const Descriptor&, const Descriptor&) = default;
};

/// Makes `executable` a part of `program`, which then has several executables and one hash, as a
/// host library with its kernels does. Pass the result to Writer::addExecutable(). A part may have
/// variants. Its name in the file is "PROGRAM/NAME".
[[nodiscard]] POPPACK_API Descriptor asPartOf(std::string_view program, Descriptor executable);

/// The kind and descriptor of a section that was read from a file, without access to its payload.
/// Cheap to copy; safe to share among threads.
class POPPACK_API SectionInfo {
 public:
  [[nodiscard]] Kind kind() const noexcept;
  /// The text from name() and program() stays valid while either this object or its Reader lives.
  [[nodiscard]] std::string_view name() const noexcept;
  [[nodiscard]] std::string_view program() const noexcept;
  /// The program that this executable is a part of, if it is one: see asPartOf().
  [[nodiscard]] std::optional<std::string> partOf() const;

  Descriptor descriptor() const;
  /// The type and shape of a tensor, or of one item of a feed. Throws Error(Mismatch) for other
  /// kinds of section.
  TensorInfo tensorInfo() const;
  /// The contents of a metadata section. Throws Error(Mismatch) for other kinds of section.
  Metadata metadata() const;

  /// Everything that the methods above return, as one map, laid out as in spec/format.md. Two
  /// sections count as the same if these maps are equal and their digests are equal.
  [[nodiscard]] Attribute canonical() const;
  /// The same as canonical().canonicalBytes(), but much faster.
  [[nodiscard]] Attribute::Blob canonicalBytes() const;
  /// The section's identity as readable text, such as `tensor "w0" of program "net"`. Safe to
  /// print.
  [[nodiscard]] std::string toString() const;

 private:
  friend struct detail::Access;
  explicit SectionInfo(View checkedDescriptor) : descriptor_(std::move(checkedDescriptor)) {}

  View descriptor_;
};

}  // namespace poppack
