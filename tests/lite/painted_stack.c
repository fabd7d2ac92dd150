/* Linked with --wrap=main on the Cortex-M4, it fails a program that used over 2 KB of stack. That
 * counts the program's own frames and those of stdio, as well as the reader's. */

#include <stdint.h>
#include <stdio.h>

enum { MOST_BYTES = 2048, PAINTED_WORDS = 16384 };
#define PAINT UINT32_C(0xA5C3E187)

int __real_main(void);

int __wrap_main(void) {
  volatile uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  volatile uint32_t* lowest = top - PAINTED_WORDS;
  for (volatile uint32_t* word = lowest; word < top; ++word) *word = PAINT;
  const int status = __real_main();
  while (*lowest == PAINT) ++lowest;
  const int used = 4 * (top - lowest);
  fprintf(stderr, "painted stack: %d bytes used, of at most %d\n", used, MOST_BYTES);
  return used > MOST_BYTES ? 4 : status;
}
