/* The platform of capi/tests on FreeRTOS, and tests of the two ports. */
#include <FreeRTOS.h>
#include <task.h>
#undef CHECK
#include <errno.h>
#include <malloc.h>
#include <memcx_ports.h>
#include <stdlib.h>
#include <test.h>

static memcx *system_context(void) {
    static unsigned char memory[512 * KIB];
    static memcx *cx;
    return cx ? cx : (cx = memcx_init(memory, sizeof memory, "system"));
}

memcx *memcx_newlib_context(void) { return system_context(); }
memcx *memcx_freertos_context(void) { return system_context(); }

struct start {
    void (*work)(void *);
    void *argument;
};

static void enter(void *boxed) {
    struct start start = *(struct start *)boxed;
    free(boxed);
    start.work(start.argument);
    vTaskDelete(NULL);
}

void start_thread(void (*work)(void *), void *argument) {
    struct start *start = malloc(sizeof *start);
    *start = (struct start){work, argument};
    CHECK(xTaskCreate(enter, "thread", 1024, start, 1, NULL) == pdPASS);
}

void give_way(void) { taskYIELD(); }

void park_thread(void) {
    for (;;) vTaskSuspend(NULL);
}

static void (*_Atomic handler)(void);

void set_interrupt(void (*work)(void)) { handler = work; }

void vApplicationTickHook(void) {
    void (*work)(void) = handler;
    if (work) work();
}

static char *early;

__attribute__((constructor)) static void allocate_before_main(void) { early = strdup("early"); }

#define FAILS_WITH_ENOMEM(call) (errno = 0, CHECK(!(call) && errno == ENOMEM))

static void test_newlib(void) {
    volatile size_t huge = SIZE_MAX / 2;
    CHECK(memcx_owner(early) == system_context() && malloc_usable_size(early) == 6);
    char *text = realloc(early, 5000), *aligned = memalign(256, 10), *zeroed = calloc(10, 10);
    CHECK(!strcmp(text, "early") && memcx_size(aligned) == 10 && (uintptr_t)aligned % 256 == 0);
    CHECK(memcx_size(zeroed) == 100 && is_all(zeroed, 100, 0));
    FAILS_WITH_ENOMEM(malloc(huge));
    FAILS_WITH_ENOMEM(calloc(huge, 4));
    FAILS_WITH_ENOMEM(memalign(64, huge));
    FAILS_WITH_ENOMEM(realloc(NULL, huge));
    FAILS_WITH_ENOMEM(realloc(strdup(""), huge));
    errno = 0;
    CHECK(!realloc(text, 0) && errno == 0);
    free(aligned);
    free(zeroed);
    free(NULL);
}

static void test_freertos(void) {
    vPortFree(memset(pvPortMalloc(100), 1, 100));
    void *zeroed = pvPortCalloc(10, 10);
    CHECK(memcx_owner(zeroed) == system_context() && is_all(zeroed, 100, 0));
    CHECK(!pvPortCalloc(SIZE_MAX / 2 + 2, 2) && !pvPortMalloc(SIZE_MAX));
    vPortFree(zeroed);
    vPortFree(NULL);
}

static void run(void *unused) {
    (void)unused;
    test_newlib();
    test_freertos();
    run_tests(true);
}

int main(void) {
    start_thread(run, NULL);
    vTaskStartScheduler();
    return 1;
}
