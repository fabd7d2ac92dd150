/* Prints whether the cache in the folder "cache" had an entry, which it has afterwards. */

#include <poppack/poppack.h>
#include <stdio.h>

static poppack_error* compile(void* user, poppack_writer* writer) {
  poppack_descriptor code = POPPACK_INIT(poppack_descriptor);
  code.kind = POPPACK_KIND_EXECUTABLE;
  code.name = POPPACK_TEXT("net");
  return poppack_writer_add(writer, &code, user, 4, NULL, NULL);
}

int main(void) {
  poppack_cache_options options = POPPACK_INIT(poppack_cache_options);
  options.directory = "cache";
  poppack_cache* cache;
  poppack_reader* entry;
  int32_t was_hit;
  if (poppack_cache_open(&options, NULL, &cache) != NULL) return 1;
  const poppack_text key = POPPACK_TEXT("{\"graph\": 1}");
  if (poppack_cache_get(cache, key, compile, "code", NULL, &entry, &was_hit) != NULL) return 1;
  puts(was_hit ? "hit" : "miss");
  poppack_reader_free(entry);
  poppack_cache_free(cache);
  return 0;
}
