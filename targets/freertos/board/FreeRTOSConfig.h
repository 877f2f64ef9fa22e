#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

_Noreturn void halt(const char *where, const char *why);
#define CHECK(condition) ((condition) ? (void)0 : halt(__func__, #condition))

#define configCPU_CLOCK_HZ                   25000000
#define configTICK_RATE_HZ                   2000
#define configTICK_TYPE_WIDTH_IN_BITS        TICK_TYPE_WIDTH_32_BITS
#define configUSE_PREEMPTION                 1
#define configUSE_TIME_SLICING               1
#define configMAX_PRIORITIES                 3
#define configMINIMAL_STACK_SIZE             256
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configCHECK_FOR_STACK_OVERFLOW       2
#define configUSE_IDLE_HOOK                  0
#define configUSE_TICK_HOOK                  1
#define INCLUDE_vTaskDelay                   1
#define INCLUDE_vTaskDelete                  1
#define INCLUDE_vTaskSuspend                 1

/* As in a product, a build with NDEBUG has no assertions. */
#ifndef NDEBUG
#define configASSERT(condition) CHECK(condition)
#endif

#endif
