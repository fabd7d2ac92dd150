#pragma once

#include <cstdint>
#include <string>

#include "popinspect/package.hpp"

// The parts of `popinspect diff` that read payloads.
namespace poppack::tools {

/// Prints the kernels that came, went or changed. It reads only the entries that differ.
void printKernelChanges(const Package& before, const Package& after, unsigned threads);

/// For two tensors or feeds, how many values differ and by how much, or why that cannot be said.
std::string valueChanges(const Section& before, const Section& after);

/// Such as "100 -> 120 bytes (+20)".
std::string sizeChange(std::uint64_t before, std::uint64_t after);

}  // namespace poppack::tools
