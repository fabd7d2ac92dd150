# Turns flash.pop into flash.c, whose constant array a linker puts in flash.
file(READ flash.pop digits HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${digits}")
file(WRITE flash.c "#include <stddef.h>
__attribute__((aligned(64))) const unsigned char kFlash[] = {${bytes}};
const size_t kFlashSize = sizeof kFlash;
")
