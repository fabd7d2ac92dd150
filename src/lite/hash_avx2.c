/* xxHash once more, compiled for AVX2. CMake adds it on x86-64, and poppack_lite.c calls it if the
 * CPU has AVX2. A copy of the reader does not need this file. */

#include <stdint.h>

#define XXH_INLINE_ALL
#include "xxhash.h"

void poppackLiteHashAvx2(const void* data, size_t size, uint64_t* low, uint64_t* high) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  *low = hash.low64;
  *high = hash.high64;
  __builtin_ia32_vzeroupper(); /* Or all later SSE code would be slower. */
}
