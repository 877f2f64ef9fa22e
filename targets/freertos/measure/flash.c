/* The least program for each way of using memcx, and for heap_4. What the same program takes with
 * USES_nothing is subtracted from each. They are linked, but never run. */
#include <FreeRTOS.h>
#include <memcx.h>
#include <task.h>

static unsigned char region[4096];
static void *volatile seen;
static volatile size_t size;

uintptr_t memcx_port_lock(void) { return portSET_INTERRUPT_MASK_FROM_ISR(); }
void memcx_port_unlock(uintptr_t key) { portCLEAR_INTERRUPT_MASK_FROM_ISR(key); }

void memcx_port_fatal(const char *why) {
    for (;;) seen = (void *)why;
}

/* A kernel has these anyway. */
__attribute__((noinline)) void vTaskSuspendAll(void) { size++; }
__attribute__((noinline)) BaseType_t xTaskResumeAll(void) { return (BaseType_t)size--; }

void reset(void) {
    seen = region;
    vTaskSuspendAll();
    xTaskResumeAll();
#if defined USES_heap_4
    seen = pvPortMalloc(size);
    vPortFree(seen);
#elif !defined USES_nothing
    memcx *cx = memcx_create(memcx_init(region, sizeof region, "root"), "child", 0, size, 0);
    seen = memcx_realloc(cx, memcx_alloc(cx, size), size);
    memcx_free(seen);
#endif
#if defined USES_all
    seen = memcx_create_private(cx, "private", 0, size, 0);
    seen = memcx_calloc(seen, size, size);
    seen = memcx_alloc_aligned(seen, size, memcx_size(seen));
    size = memcx_report(memcx_owner(seen), seen, size);
    seen = (void *)memcx_check(cx);
    memcx_set_limit(cx, size);
    memcx_trim(cx);
    memcx_reset(cx);
    memcx_delete(cx);
#endif
}
