/* mps2-an386 */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS {
  .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)) KEEP(*(.vectors)) *(.text*) } > FLASH
  .rodata : {
    *(.rodata*)
    . = ALIGN(4);
    __init_array_start = .;
    KEEP(*(.init_array*))
    __init_array_end = .;
  } > FLASH
  .data : ALIGN(4) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
  data_in_flash = LOADADDR(.data);
  .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > RAM
  /* Only semihosting's own sbrk uses this, in an image that lacks the port for newlib. */
  end = .;
  /DISCARD/ : { *(.ARM.exidx*) }
}
