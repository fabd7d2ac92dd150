#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "poppack/buffer.hpp"

namespace poppack {

namespace detail {
class FileSource;
}  // namespace detail

struct ReadRequest {
  std::uint64_t offset = 0;
  MutableBytes out{};
};

/// Bytes that can be read at any offset: implement it to load from your own storage. All reads
/// must see one version of the file, and several threads may call at once.
class POPPACK_API Source {
 public:
  /// Reads `bytes` in place. `owner`, if any, is kept for as long as they are needed; without one
  /// they must outlive every Reader, Section and View made from them.
  static std::shared_ptr<Source> fromMemory(Bytes bytes, std::shared_ptr<const void> owner = {});
  /// Takes over a temporary or moved Buffer, View, string or vector.
  template <detail::TemporaryRange R>
  static std::shared_ptr<Source> fromMemory(R&& bytes) {
    const auto owner = std::make_shared<const R>(std::forward<R>(bytes));
    return fromMemory(*owner, owner);
  }

  virtual ~Source() = default;

  /// What error messages call it.
  virtual std::string name() const = 0;
  virtual std::uint64_t size() const = 0;
  /// Fills every request, or throws. Requests lie within size() and come in order of offset; they
  /// may overlap. An Error need only give the cause: the library adds the name and the section.
  virtual void read(std::span<const ReadRequest> requests) const = 0;

  /// Whether each read() waits for a network. If so, the library asks for more at once, and from
  /// more threads.
  virtual bool isRemote() const { return false; }

  /// A range without a copy, or nothing if this source cannot do that.
  virtual std::optional<View> map(std::uint64_t offset, std::uint64_t size) const;
  /// Like map(), but writable, and what is written stays private to the result.
  virtual std::optional<Buffer> mapCopyOnWrite(std::uint64_t offset, std::uint64_t size) const;

 private:
  friend struct detail::Access;
  virtual const detail::FileSource* asFileSource() const noexcept { return nullptr; }
};

/// Something to read: a path, a Source, or an istream from its current position. A stream must
/// outlive all that is made from it, and nothing else may use it meanwhile.
class Input {
 public:
  template <std::convertible_to<std::filesystem::path> P>
  Input(const P& path) : from_(std::filesystem::path(path)) {}
  template <std::derived_from<Source> S>
  Input(std::shared_ptr<S> source) : from_(std::shared_ptr<const Source>(std::move(source))) {}
  Input(std::istream& stream) : from_(&stream) {}

 private:
  friend struct detail::Access;
  std::variant<std::filesystem::path, std::shared_ptr<const Source>, std::istream*> from_;
};

/// Reads the file once from start to end and keeps nothing. On mounted object storage that makes
/// the random reads that follow fast. A failure is logged, and gives false.
POPPACK_API bool preload(const std::filesystem::path& path) noexcept;

}  // namespace poppack
