#ifdef __x86_64__
#define POPPACK_XXH3_TARGET "avx2"
#define XXH_VECTOR XXH_AVX2
#include "support/xxh3_copy.hpp"

constinit const poppack::detail::Xxh3 poppack::detail::kAvx2Xxh3 = kOwnXxh3;
#endif
