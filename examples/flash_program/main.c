/* Finds the variant of a program that this CPU can run, and checks it where it lies in flash.
 * It runs on a desktop too. cortex_m4/ has what it needs to start with no operating system. */

#include <poppack/poppack_lite.h>
#include <stdio.h>

extern const unsigned char kFlash[];
extern const size_t kFlashSize;

#ifdef __ARM_ARCH_7EM__
static const poppack_lite_term kTerms[] = {{"arch", "armv7e-m"}, {"dsp", NULL}};
#else
static const poppack_lite_term kTerms[] = {{"arch", "desktop"}};
#endif

static int fail(poppack_lite_status status) {
  fputs("flash: ", stderr);
  fputs(poppack_lite_message(status), stderr);
  fputs("\n", stderr);
  return 1;
}

int main(void) {
  static unsigned char scratch[300];
  const poppack_lite_input flash = {
      .data = kFlash, .size = kFlashSize, .scratch = scratch, .scratch_size = sizeof scratch};

  /* A quick look at the two ends: is the file whole, and is it the build that we expect? */
  poppack_lite_hash hash;
  poppack_lite_status status = poppack_lite_probe(&flash, &hash);
  if (status != POPPACK_LITE_OK) return fail(status);
  if (hash.high != 0 || hash.low != 0x5eed) return fail(POPPACK_LITE_NOT_FOUND);

  const poppack_lite_target cpu = {kTerms, sizeof kTerms / sizeof *kTerms};
  const poppack_lite_query query = {
      .kind = POPPACK_LITE_EXECUTABLE, .name = "filter", .targets = &cpu, .target_count = 1};
  poppack_lite_reader reader;
  poppack_lite_section program;
  const void* code = NULL;
  status = poppack_lite_open(&reader, &flash);
  if (status == POPPACK_LITE_OK) status = poppack_lite_find(&reader, &query, &program);
  if (status == POPPACK_LITE_OK) status = poppack_lite_view(&program, 0, program.size, &code);
  if (status != POPPACK_LITE_OK) return fail(status);

  /* `code` points into flash, and has been checked. A runtime would run it now. */
  fwrite(code, 1, (size_t)program.size, stdout);
  return 0;
}
