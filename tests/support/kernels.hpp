#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "support/versions.hpp"

// Near copies, for cross compression.
namespace poppack::test {

/// Each is the one `families` places before it, with some bytes put in. Alone, none compresses.
inline std::vector<std::string> kernelsOf(std::size_t count, std::size_t size,
                                          std::size_t families = 1) {
  std::vector<std::string> kernels;
  for (std::size_t i = 0; i < count; ++i) {
    std::string kernel = i < families ? scrambled(size, i + 1) : kernels[i - families];
    kernel.insert(i * 7919 % size, scrambled(size / 20 + i % 7, 1000 + i));
    kernel.erase(i * 104729 % size, size / 20);
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

inline std::string kernelName(std::size_t number) { return "k" + std::to_string(number); }

inline std::string libraryOf(const std::vector<std::string>& kernels,
                             const WriterOptions& options = {.compression = Compression::Cross}) {
  std::ostringstream file;
  Writer out(file, options);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    out.addExecutable({.name = kernelName(i)}, kernels[i]);
  }
  out.close();
  return file.str();
}

}  // namespace poppack::test
