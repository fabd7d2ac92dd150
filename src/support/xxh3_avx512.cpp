#ifdef __x86_64__
#define POPPACK_XXH3_TARGET "avx512f"
#define XXH_VECTOR XXH_AVX512
#include "support/xxh3_copy.hpp"

constinit const poppack::detail::Xxh3 poppack::detail::kAvx512Xxh3 = kOwnXxh3;
#endif
