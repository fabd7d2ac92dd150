// In place of caching.cpp where there is no cache, so that every build exports the same functions.

#include "capi/boundary.hpp"

using namespace poppack;
using namespace poppack::capi;

namespace {

poppack_error* noCache() {
  return guarded(
      [] { fail(ErrorCode::Unsupported, "only the build for Linux has the compile cache"); });
}

}  // namespace

poppack_error* poppack_cache_open(const poppack_cache_options* /*options*/,
                                  const poppack_call* /*call*/, poppack_cache** cache) {
  if (cache != nullptr) *cache = nullptr;
  return noCache();
}

void poppack_cache_free(poppack_cache* /*cache*/) {}

poppack_error* poppack_cache_get(const poppack_cache* /*cache*/, poppack_text /*key*/,
                                 poppack_compile /*compile*/, void* /*user*/,
                                 const poppack_call* /*call*/, poppack_reader** entry,
                                 int32_t* was_hit) {
  if (entry != nullptr) *entry = nullptr;
  if (was_hit != nullptr) *was_hit = 0;
  return noCache();
}

poppack_error* poppack_cache_put(const poppack_cache* /*cache*/, poppack_text /*key*/,
                                 poppack_compile /*compile*/, void* /*user*/,
                                 const poppack_call* /*call*/) {
  return noCache();
}
