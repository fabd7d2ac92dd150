/* Saves a program for two GPUs with its weights, checks the file, and loads what one GPU needs.
 *
 *     cc main.c $(pkg-config --cflags --libs poppack-c) && ./a.out model.pop */

#include <poppack/poppack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(poppack_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", poppack_error_message(error));
  poppack_error_free(error);
  exit(1);
}

static void add_variant(poppack_writer* writer, const char* arch, const char* code) {
  const poppack_hash hash = {0, 0x1f2e};
  const poppack_property needs[] = {{POPPACK_TEXT("api"), POPPACK_TEXT("cuda")},
                                    {POPPACK_TEXT("arch"), {arch, strlen(arch)}}};
  poppack_descriptor executable = POPPACK_INIT(poppack_descriptor);
  executable.kind = POPPACK_KIND_EXECUTABLE;
  executable.name = POPPACK_TEXT("net");
  executable.hash = &hash;
  executable.target.properties = needs;
  executable.target.property_count = 2;
  check(poppack_writer_add(writer, &executable, code, strlen(code), NULL, NULL));
}

static void save(const char* path) {
  poppack_output output = POPPACK_INIT(poppack_output);
  output.location = path;
  poppack_writer* writer;
  check(poppack_writer_open(&output, NULL, NULL, &writer));
  add_variant(writer, "sm_80", "the code for sm_80");
  add_variant(writer, "sm_90", "the code for sm_90");

  const float weights[2][2] = {{1, 2}, {3, 4}};
  const uint64_t shape[] = {2, 2};
  poppack_descriptor tensor = POPPACK_INIT(poppack_descriptor);
  tensor.kind = POPPACK_KIND_TENSOR;
  tensor.name = POPPACK_TEXT("w");
  tensor.element_type = POPPACK_TEXT("f32");
  tensor.shape = shape;
  tensor.rank = 2;
  check(poppack_writer_add(writer, &tensor, weights, sizeof weights, NULL, NULL));
  check(poppack_writer_close(writer, NULL));
  poppack_writer_free(writer);
}

static void load(const char* path) {
  poppack_input input = POPPACK_INIT(poppack_input);
  input.location = path;
  poppack_scope scope = POPPACK_INIT(poppack_scope);
  scope.device = "sm_89";
  poppack_expectations expected = POPPACK_INIT(poppack_expectations);
  expected.scope = &scope;
  poppack_hash hash;
  check(poppack_probe(&input, &expected, NULL, &hash, NULL));

  poppack_reader* reader;
  poppack_section* sections[2];
  poppack_view views[2];
  check(poppack_reader_open(&input, NULL, NULL, &reader));
  check(poppack_reader_find(reader, POPPACK_KIND_EXECUTABLE, POPPACK_TEXT("net"), &scope,
                            &sections[0]));
  check(poppack_reader_find(reader, POPPACK_KIND_TENSOR, POPPACK_TEXT("w"), NULL, &sections[1]));
  check(poppack_reader_load(reader, sections, 2, POPPACK_LOAD_MAP, NULL, views));
  printf("program %x: %.*s, w[1][1] = %g\n", (unsigned)hash.low, (int)views[0].size,
         (const char*)views[0].data, (double)((const float*)views[1].data)[3]);

  for (int i = 0; i < 2; ++i) {
    poppack_view_release(&views[i]);
    poppack_section_free(sections[i]);
  }
  poppack_reader_free(reader);
}

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "model.pop";
  save(path);
  load(path);
  return 0;
}
