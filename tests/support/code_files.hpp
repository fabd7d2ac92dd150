#pragma once

#include "support/support.hpp"

// Code that the tests make for themselves.
namespace poppack::test {

/// A module with a small kernel of each name.
inline std::string ptxOf(const std::string& arch, const std::vector<std::string>& kernels) {
  std::string text = ".version 8.0\n.target " + arch + "\n.address_size 64\n";
  for (const std::string& name : kernels) text += ".visible .entry " + name + "() { ret; }\n";
  return text;
}

enum ImageKind { kPtx = 1, kCubin = 2, kUnknownKind = 4, kLto = 8 };

struct FatbinImage {
  ImageKind kind;
  unsigned arch;
  std::string bytes;
  std::uint64_t flags = 0;
  std::uint64_t decodedSize = 0;
};

inline std::string fatbinOf(const std::vector<FatbinImage>& images) {
  const auto field = [](std::uint64_t number, std::size_t width) {
    return std::string(reinterpret_cast<const char*>(&number), width);
  };
  std::string all;
  for (const auto& [kind, arch, bytes, flags, decodedSize] : images) {
    const std::string padded = bytes + std::string(8 - bytes.size() % 8, '\0');
    all += field(kind, 2) + field(0x101, 2) + field(64, 4) + field(padded.size(), 8) +
           field(bytes.size(), 8) + field(0, 4) + field(arch, 4) + field(0, 8) + field(flags, 8) +
           field(0, 8) + field(decodedSize, 8) + padded;
  }
  return field(0x00100001ba55ed50, 8) + field(all.size(), 8) + all;
}

/// A shared object that exports `run`, and has `bytes` in a section of this name.
inline std::string hostCodeWith(const std::string& section, const std::string& bytes) {
  const TempDir folder;
  writeFile(folder / "bytes", bytes);
  writeFile(folder / "a.s", ".text\n.globl run\n.type run, %function\nrun: nop\n.section " +
                                section + ", \"a\"\n.incbin \"bytes\"\n.section .note.GNU-stack\n");
  const std::string command =
      "cd '" + shellPath(folder.path()) + "' && cc -shared -nostdlib a.s -o a.so";
  EXPECT_EQ(runShell(command), 0);
  return readFile(folder / "a.so");
}

}  // namespace poppack::test
