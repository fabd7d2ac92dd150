#pragma once

#include <cstdint>
#include <optional>

#include "poppack/descriptor.hpp"
#include "poppack/limits.hpp"

namespace poppack::detail {

/// All that a descriptor says.
struct FullDescriptor {
  Kind kind{};
  Descriptor common{};
  std::optional<TensorInfo> tensor{};
  std::optional<Metadata> metadata{};
};

/// Encodes and checks. A broken rule is Error(InvalidArgument).
SectionInfo encodeDescriptor(const FullDescriptor& descriptor, const Limits& limits);

/// Checks `bytes`, which are aligned to 8, against every rule, so that nothing asked of the result
/// can fail, and against the payload's size if that is known. A broken rule is Error(Corrupt).
SectionInfo checkDescriptor(View bytes, const Limits& limits,
                            std::optional<std::uint64_t> payloadSize = {});

FullDescriptor decodeDescriptor(const SectionInfo& info);
/// These two are cheap even where the descriptor is large.
Target targetOf(const SectionInfo& info);
std::optional<Hash> statedHashOf(const SectionInfo& info);

/// The size that the descriptor demands of its payload, if it demands one.
std::optional<std::uint64_t> requiredSize(const SectionInfo& info);

/// Throws Error(`code`) unless a payload of `size` bytes suits the descriptor.
void checkPayloadSize(const SectionInfo& info, std::uint64_t size, ErrorCode code);

/// Equal for two sections just if their kind, program, name and target are.
std::string identityOf(const SectionInfo& info);

/// Such as `tensor "w0" of program "net" for arch=sm_90`.
std::string describeSection(Kind kind, std::string_view name, std::string_view program,
                            const Target& target);

}  // namespace poppack::detail
