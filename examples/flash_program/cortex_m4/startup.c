/* Starts a C program on a Cortex-M4. Its standard streams and its exit status reach the debugger,
 * or qemu, by semihosting. .ci/small_reader has the commands. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From mps2.ld. */
extern char dataInFlash[], dataStart[], dataEnd[], bssStart[], bssEnd[], stackTop[];

void initialise_monitor_handles(void);
int main(void);

void start(void) {
  memcpy(dataStart, dataInFlash, (uintptr_t)dataEnd - (uintptr_t)dataStart);
  memset(bssStart, 0, (uintptr_t)bssEnd - (uintptr_t)bssStart);
  initialise_monitor_handles();
  exit(main());
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*reset)(void), (*interrupt)(void), (*hardFault)(void);
} kVectors = {stackTop, start, fault, fault};
