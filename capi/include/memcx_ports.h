/* What the files in ports/ ask of the program. Define the function of each file that you build. */
#ifndef MEMCX_PORTS_H
#define MEMCX_PORTS_H

#include "memcx.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For newlib.c: the shared context of the next malloc. It is never reset or deleted, since newlib
 * allocates the state of rand, strtok and stdio at first use. The start-up code may get here
 * before main or any constructor runs, so create the context at the first call. */
memcx *memcx_newlib_context(void);

/* For freertos.c: the shared context of the kernel's stacks, queues and timers. It is never reset or
 * deleted, since the idle task frees the stack of a deleted task late. */
memcx *memcx_freertos_context(void);

#ifdef __cplusplus
}
#endif
#endif
