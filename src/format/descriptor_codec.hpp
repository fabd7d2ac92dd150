#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "poppack/descriptor.hpp"
#include "poppack/limits.hpp"

namespace poppack::detail {

class AttributeEncoder;

/// All that a descriptor says.
struct FullDescriptor {
  Kind kind{};
  Descriptor common{};
  std::optional<TensorInfo> tensor{};
  std::optional<Metadata> metadata{};
};

/// The same in the caller's objects, for the length of a call.
struct DescriptorParts {
  Kind kind;
  const Descriptor& common;
  const TensorInfo* tensor = nullptr;
  const Metadata* metadata = nullptr;
};

inline DescriptorParts partsOf(const FullDescriptor& full) {
  return {full.kind, full.common, full.tensor ? &*full.tensor : nullptr,
          full.metadata ? &*full.metadata : nullptr};
}

/// Encodes descriptors, and keeps its working memory from one to the next. For one thread at a
/// time.
class DescriptorEncoder {
 public:
  explicit DescriptorEncoder(const Limits& limits);
  DescriptorEncoder(const DescriptorEncoder&) = delete;
  DescriptorEncoder& operator=(const DescriptorEncoder&) = delete;
  ~DescriptorEncoder();

  /// Encodes and checks. An executable that states no program is its own. A broken rule is
  /// Error(InvalidArgument).
  SectionInfo encode(const DescriptorParts& parts);

 private:
  class Builder;
  Limits limits_;
  std::unique_ptr<Builder> builder_;
};

/// Checks `bytes`, which are aligned to 8, against every rule, so that nothing asked of the result
/// can fail, and against the payload's size if that is known. A broken rule is Error(Corrupt).
SectionInfo checkDescriptor(View bytes, const Limits& limits,
                            std::optional<std::uint64_t> payloadSize = {});

/// The part of that check which also applies to a FlatBuffer that was built here.
void checkDescriptorValues(Bytes bytes, const Limits& limits);

FullDescriptor decodeDescriptor(const SectionInfo& info);
/// These two are cheap even where the descriptor is large.
Target targetOf(const SectionInfo& info);
std::optional<Hash> statedHashOf(const SectionInfo& info);

/// The size that the descriptor demands of its payload, if it demands one.
std::optional<std::uint64_t> requiredSize(const SectionInfo& info);

/// Throws Error(`code`) unless a payload of `size` bytes suits the descriptor.
void checkPayloadSize(const SectionInfo& info, std::uint64_t size, ErrorCode code);

/// Adds what SectionInfo::canonicalBytes() gives.
void addCanonicalDescriptor(AttributeEncoder& out, const SectionInfo& info);

/// Equal for two sections just if their kind, program, name and target are.
std::string identityOf(const SectionInfo& info);

/// Such as `tensor "w0" of program "net" for arch=sm_90`.
std::string describeSection(Kind kind, std::string_view name, std::string_view program,
                            const Target& target);

}  // namespace poppack::detail
