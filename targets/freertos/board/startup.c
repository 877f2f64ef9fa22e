/* Boots mps2-an386, with output and the exit code through semihosting. */
#include <FreeRTOS.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <task.h>

extern char data_start[], data_end[], data_in_flash[], bss_start[], bss_end[];
extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
void initialise_monitor_handles(void), reset(void);
void vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);
int main(void);

#define CPACR (*(volatile uint32_t *)0xE000ED88)

void reset(void) {
    CPACR |= 0xF << 20; /* the FPU */
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    initialise_monitor_handles();
    for (void (**constructor)(void) = __init_array_start; constructor < __init_array_end;)
        (*constructor++)();
    exit(main());
}

void halt(const char *where, const char *why) {
    portDISABLE_INTERRUPTS();
    printf("%s: %s\n", where, why);
    exit(1);
}

static void fault(void) { halt("the CPU", "a fault"); }

void vApplicationStackOverflowHook(TaskHandle_t task, char *name) {
    (void)task;
    halt(name, "its stack has overflowed");
}

/* From exception 1 on. The linker script puts the first stack pointer before them. */
__attribute__((used, section(".vectors"))) static void (*const vectors[15])(void) = {
    reset, fault, fault, fault, fault, fault,
    [10] = vPortSVCHandler, [13] = xPortPendSVHandler, xPortSysTickHandler,
};
