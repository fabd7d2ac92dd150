#pragma once

#include <cstdint>
#include <vector>

#include "poppack/reader.hpp"

// The listing for people.
namespace poppack::tools {

struct SummaryOptions {
  bool withCode = true;     ///< Whether it may read executables.
  bool everything = false;  ///< Whether it leaves out and shortens nothing, however long.
};

void printSummary(const Reader& reader, const std::vector<Section>& shown, std::uint64_t fileSize,
                  const SummaryOptions& options);
/// With `withCode`, reads a few of them.
void printByArchitecture(const std::vector<Section>& executables, bool withCode);

}  // namespace poppack::tools
