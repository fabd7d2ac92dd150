/* load LOCATION [PUBLIC_KEY]: prints each section. */

#include <poppack/poppack.h>
#include <stdio.h>
#include <stdlib.h>

static void check(poppack_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", poppack_error_message(error));
  exit(1);
}

int main(int argc, char** argv) {
  poppack_input input = POPPACK_INIT(poppack_input);
  input.location = argv[1];
  poppack_read_options options = POPPACK_INIT(poppack_read_options);
  if (argc > 2) options.trusted_keys_file = argv[2];
  poppack_reader* reader;
  check(poppack_reader_open(&input, &options, NULL, &reader));

  poppack_section* sections[3];
  poppack_view views[3];
  check(poppack_reader_section(reader, 0, &sections[0]));
  check(poppack_reader_section(reader, 1, &sections[1]));
  check(poppack_reader_find(reader, POPPACK_KIND_TENSOR, POPPACK_TEXT("w"), NULL, &sections[2]));
  check(poppack_reader_load(reader, sections, 3, POPPACK_LOAD_COPY, NULL, views));
  for (int i = 0; i < 3; ++i) fwrite(views[i].data, 1, views[i].size, stdout);
  return 0;
}
