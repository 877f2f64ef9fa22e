/* FreeRTOS's heap on memcx, in place of heap_4.c, and memcx's lock on FreeRTOS. */
#include <FreeRTOS.h>
#include <memcx_ports.h>
#include <string.h>
#include <task.h>

/* On many other ports, such as RISC-V and POSIX, the mask below silently does nothing. */
#if __ARM_ARCH_PROFILE != 'M' || configNUMBER_OF_CORES > 1
#error "This lock is for one Cortex-M core. Copy this file, and give it a lock for your port."
#endif

/* It masks the interrupts that may call FreeRTOS. Those of a higher priority must not call memcx. */
uintptr_t memcx_port_lock(void) { return portSET_INTERRUPT_MASK_FROM_ISR(); }

void memcx_port_unlock(uintptr_t key) { portCLEAR_INTERRUPT_MASK_FROM_ISR(key); }

/* The scheduler is suspended, as in heap_4, so that no task is deleted in the middle of a call. */
void *pvPortMalloc(size_t size) {
    vTaskSuspendAll();
    void *chunk = memcx_alloc(memcx_freertos_context(), size);
    xTaskResumeAll();
#if configUSE_MALLOC_FAILED_HOOK
    if (!chunk) vApplicationMallocFailedHook();
#endif
    return chunk;
}

void *pvPortCalloc(size_t count, size_t size) {
    void *chunk = pvPortMalloc(size && count > SIZE_MAX / size ? SIZE_MAX : count * size);
    return chunk ? memset(chunk, 0, count * size) : NULL;
}

void vPortFree(void *chunk) {
    vTaskSuspendAll();
    memcx_free(chunk);
    xTaskResumeAll();
}
