#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "poppack/convert.hpp"

namespace poppack::convert {

inline constexpr std::string_view kGgufMagic = "GGUF";
inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::size_t kEnoughToIdentify = 4096;

enum class InputKind { Safetensors, SafetensorsIndex, Gguf, Npy, Npz, Onnx };

/// What a file that starts so is. Throws if it is none of these, saying what it looks like.
InputKind identify(std::string_view start);

std::string_view nameOf(Format format);

bool startsAsSafetensors(std::string_view start);

}  // namespace poppack::convert
