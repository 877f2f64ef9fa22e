/* nRF51822. The stack lies below the statics, so that an overflow faults and corrupts nothing. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  STACK : ORIGIN = 0x20000000, LENGTH = 5K
  RAM   : ORIGIN = 0x20000000 + 5K, LENGTH = 11K
}
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
_stack_end = ORIGIN(STACK);

/* What the statics leave, for `board::regions`. Its end stands for RAM that a device can reach. */
_dma_end = ORIGIN(RAM) + LENGTH(RAM);
_dma_start = _dma_end - 3584;
