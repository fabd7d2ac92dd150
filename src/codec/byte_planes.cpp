#include "codec/byte_planes.hpp"

// The compiler vectorises these loops, with the help of the flags in src/CMakeLists.txt.
namespace poppack::detail {
namespace {

template <std::size_t Width>
[[gnu::always_inline]] inline void splitLoop(const std::byte* elements, std::size_t count,
                                             std::byte* planes) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const std::byte* element = elements + i * Width;
#pragma GCC unroll 8
    for (std::size_t k = 0; k + 2 < Width; ++k) planes[k * count + i] = element[k];
    const std::byte low = element[Width - 2];
    const std::byte high = element[Width - 1];
    planes[(Width - 2) * count + i] = low << 1 | high >> 7;
    planes[(Width - 1) * count + i] = high << 1 | low >> 7;
  }
}

// `planes` is a copy, or each store could change it.
template <std::size_t Width>
[[gnu::always_inline]] inline void joinLoop(PlaneStarts planes, std::size_t count,
                                            std::byte* elements) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    std::byte* element = elements + i * Width;
#pragma GCC unroll 8
    for (std::size_t k = 0; k + 2 < Width; ++k) element[k] = planes[k][i];
    const std::byte low = planes[Width - 2][i];
    const std::byte high = planes[Width - 1][i];
    element[Width - 2] = low >> 1 | high << 7;
    element[Width - 1] = high >> 1 | low << 7;
  }
}

// Not `target_clones`: its resolvers run before a sanitizer has started, and musl has none.
#ifdef __x86_64__
template <auto Loop>
[[gnu::target("avx2")]] void withAvx2(auto... arguments) {
  Loop(arguments...);
}
#endif

template <auto Loop>
void withBestVectors(auto... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return withAvx2<Loop>(arguments...);
#endif
  Loop(arguments...);
}

}  // namespace

void splitPlanes(Bytes elements, std::size_t width, std::byte* planes) {
  const std::size_t count = elements.size() / width;
  if (width == 2) withBestVectors<splitLoop<2>>(elements.data(), count, planes);
  if (width == 4) withBestVectors<splitLoop<4>>(elements.data(), count, planes);
  if (width == 8) withBestVectors<splitLoop<8>>(elements.data(), count, planes);
}

void joinPlanes(const PlaneStarts& planes, std::size_t width, MutableBytes elements) {
  const std::size_t count = elements.size() / width;
  if (width == 2) withBestVectors<joinLoop<2>>(planes, count, elements.data());
  if (width == 4) withBestVectors<joinLoop<4>>(planes, count, elements.data());
  if (width == 8) withBestVectors<joinLoop<8>>(planes, count, elements.data());
}

}  // namespace poppack::detail
