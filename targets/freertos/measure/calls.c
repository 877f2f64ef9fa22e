/* Replays real programs' allocations on memcx and on FreeRTOS's heap, and prints figures for
 * targets/measure. heap_5 is heap_4's method on a region of any size. */
#include <FreeRTOS.h>
#include <memcx.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <task.h>

/* Allocate, free or resize. */
struct step {
    char action;
    uint16_t id;
    uint32_t size;
};
#include "traces.h"

static _Alignas(8) unsigned char region[128 * 1024];
static memcx *cx;

void *heap_5_malloc(size_t size);
void heap_5_free(void *chunk);

static void start_shared(size_t size) {
    cx = memcx_create(memcx_init(region, size, "root"), "library", 0, MEMCX_NO_LIMIT, 0);
}

/* Its keeper is all of the region but for the root. */
static void start_kept(size_t size) {
    cx = memcx_create(memcx_init(region, size, "root"), "library", size - 1024, MEMCX_NO_LIMIT, 0);
}

static void start_private(size_t size) {
    cx = memcx_create_private(memcx_init(region, size, "root"), "library", 0, MEMCX_NO_LIMIT, 0);
}

static void start_heap_5(size_t size) {
    vPortHeapResetState();
    vPortDefineHeapRegions((HeapRegion_t[]){{region, size}, {NULL, 0}});
}

static void *our_alloc(size_t size) { return memcx_alloc(cx, size); }

static void *our_resize(void *chunk, size_t old, size_t size) {
    (void)old;
    return memcx_realloc(cx, chunk, size);
}

/* It has no realloc. */
static void *heap_5_resize(void *chunk, size_t old, size_t size) {
    void *moved = heap_5_malloc(size);
    if (!moved) return NULL;
    memcpy(moved, chunk, old < size ? old : size);
    heap_5_free(chunk);
    return moved;
}

static const struct heap {
    const char *name;
    void (*start)(size_t size);
    void *(*alloc)(size_t size);
    void *(*resize)(void *chunk, size_t old, size_t size);
    void (*free)(void *chunk);
} HEAPS[] = {
    {"shared", start_shared, our_alloc, our_resize, memcx_free},
    {"shared, all in its keeper", start_kept, our_alloc, our_resize, memcx_free},
    {"private", start_private, our_alloc, our_resize, memcx_free},
    {"heap_4", start_heap_5, heap_5_malloc, heap_5_resize, heap_5_free},
};

#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010)
#define SYSTICK_RELOAD  (*(volatile uint32_t *)0xE000E014)
#define SYSTICK_NOW     (*(volatile uint32_t *)0xE000E018)
#define SYSTICK_MOST    0xFFFFFF

/* Under targets/boot an instruction takes 64 ns, and a tick 40. */
static uint32_t instructions(uint64_t ticks) { return (uint32_t)((ticks * 40 + 32) / 64); }

/* In ticks. The longest is of an allocation or a free, since a resize may copy any amount. */
struct cost {
    uint64_t total;
    uint32_t longest;
};

/* Whether the trace fits in a region of this size. */
static bool replay(const struct heap *heap, const struct trace *trace, size_t size, struct cost *cost) {
    static void *chunks[1024];
    static uint32_t sizes[1024];
    heap->start(size);
    *cost = (struct cost){0};
    for (const struct step *step = trace->steps; step < trace->steps + trace->count; step++) {
        CHECK(step->id < 1024);
        void *chunk = chunks[step->id];
        uint32_t old = sizes[step->id], new = step->size, start, stop;
        if (step->action == 'a')
            start = SYSTICK_NOW, chunk = heap->alloc(new), stop = SYSTICK_NOW;
        else if (step->action == 'r')
            start = SYSTICK_NOW, chunk = heap->resize(chunk, old, new), stop = SYSTICK_NOW;
        else
            start = SYSTICK_NOW, heap->free(chunk), stop = SYSTICK_NOW;
        if (!chunk) return false;
        chunks[step->id] = chunk, sizes[step->id] = new;

        uint32_t ticks = (start - stop) & SYSTICK_MOST;
        cost->total += ticks;
        if (step->action != 'r' && ticks > cost->longest) cost->longest = ticks;
    }
    return true;
}

#define PAINTED 512

/* The bytes of stack that a replay takes, with the creation of its contexts. */
static unsigned stack_of_replay(const struct heap *heap, const struct trace *trace, size_t size,
                                struct cost *cost) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= PAINTED; word++) top[-word] = 0xC0FFEE;
    CHECK(replay(heap, trace, size, cost));
    int used = PAINTED;
    while (top[-used] == 0xC0FFEE) used--;
    CHECK(used < PAINTED);
    return 4 * (unsigned)used;
}

static void measure(const struct heap *heap, const struct trace *trace) {
    struct cost cost;
    size_t least = 16384;
    CHECK(!replay(heap, trace, least, &cost));
    while (!replay(heap, trace, least, &cost)) CHECK((least += 256) <= sizeof region * 4 / 5);
    unsigned stack = stack_of_replay(heap, trace, least + least / 4, &cost);
    const char *names[] = {"RAM", "longest", "mean", "stack"};
    unsigned values[] = {least, instructions(cost.longest), instructions(cost.total / trace->count), stack};
    for (int at = 0; at < 4; at++) printf("C\t%s\t%s\t%s\t%u\n", names[at], heap->name, trace->name, values[at]);
}

static void run(void *unused) {
    (void)unused;
    /* The timer goes on counting, but no longer interrupts. */
    SYSTICK_RELOAD = SYSTICK_MOST;
    SYSTICK_NOW = 0;
    SYSTICK_CONTROL = 5;
    for (size_t heap = 0; heap < sizeof HEAPS / sizeof *HEAPS; heap++)
        for (size_t trace = 0; trace < sizeof TRACES / sizeof *TRACES; trace++)
            measure(&HEAPS[heap], &TRACES[trace]);
    exit(0);
}

memcx *memcx_freertos_context(void) {
    static unsigned char memory[16 * 1024];
    static memcx *kernel;
    return kernel ? kernel : (kernel = memcx_init(memory, sizeof memory, "kernel"));
}

void memcx_port_fatal(const char *why) { halt("memcx", why); }
void vApplicationTickHook(void) {}

int main(void) {
    CHECK(xTaskCreate(run, "measure", 2048, NULL, 1, NULL) == pdPASS);
    vTaskStartScheduler();
    return 1;
}
