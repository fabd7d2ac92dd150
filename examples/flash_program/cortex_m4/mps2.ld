/* Arm's MPS2 board with the AN386 image, as qemu has it. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x21000000, LENGTH = 16M
}
ENTRY(start)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { dataStart = .; *(.data*) dataEnd = .; } > RAM AT > FLASH
  .bss : { bssStart = .; *(.bss*) *(COMMON) bssEnd = .; } > RAM
  /DISCARD/ : { *(.init_array*) *(.fini_array*) }
  dataInFlash = LOADADDR(.data);
  end = ALIGN(bssEnd, 8);
  stackTop = ORIGIN(RAM) + LENGTH(RAM);
}
