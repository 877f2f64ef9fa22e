/* Threads and an interrupt share contexts, and free each other's chunks, while another reports. */
#include "test.h"

#define THREADS 3
#define TURNS 6000

static memcx *contexts[2];
/* Whoever takes a chunk out of a slot owns it. Each is full of the low byte of its size. */
static void *_Atomic slots[32];
static atomic_uint running, interrupts;

static uint32_t next(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static void *stamp(void *chunk) {
    return chunk ? memset(chunk, memcx_size(chunk) & 0xFF, memcx_size(chunk)) : NULL;
}

static void *verify(void *chunk) {
    CHECK(is_all(chunk, memcx_size(chunk), memcx_size(chunk) & 0xFF));
    return chunk;
}

/* The limits are tight, so some requests fail. */
static void swap_a_chunk(uint32_t *seed, size_t largest) {
    void *_Atomic *slot = &slots[next(seed) % COUNT(slots)];
    void *old = verify(atomic_exchange(slot, NULL));
    void *chunk = memcx_realloc(contexts[next(seed) % 2], old, 1 + next(seed) % largest);
    if (!chunk) memcx_free(verify(old));
    memcx_free(verify(atomic_exchange(slot, stamp(chunk))));
}

static void serve_a_request(uint32_t *seed) {
    create_fn *create = next(seed) % 2 ? memcx_create : memcx_create_private;
    char name[] = "request";
    memcx *request = create(contexts[0], name, 0, 8 * KIB, 0);
    memcx *part = memcx_create_private(request, name, 0, MEMCX_NO_LIMIT, 0);
    stamp(memcx_alloc(part, next(seed) % 6000));
    if (next(seed) % 2) memcx_reset(request);
    verify(stamp(memcx_alloc(request, next(seed) % 6000)));
    memcx_delete(request);
    /* No report may read the name from here on. */
    for (volatile char *letter = name; *letter; letter++) *letter = '!';
}

static void work(void *first_seed) {
    uint32_t seed = (uint32_t)(uintptr_t)first_seed;
    for (int turn = 0; turn < TURNS || interrupts < 100; turn++) {
        swap_a_chunk(&seed, turn % 8 ? 200 : 6000);
        if (turn % 4 == 0) serve_a_request(&seed);
        if (turn % 64 == 0) memcx_trim(contexts[turn / 64 % 2]);
    }
    running--;
}

static void interrupt(void) {
    static uint32_t seed;
    swap_a_chunk(&seed, 100);
    interrupts++;
}

static void threads_share_contexts(void) {
    contexts[0] = memcx_create(root, "outer", 0, 40 * KIB, 0);
    contexts[1] = memcx_create(contexts[0], "inner", 0, 12 * KIB, MEMCX_WIPE);
    size_t idle = row_of(root).used;
    running = THREADS;
    for (uintptr_t thread = 1; thread <= THREADS; thread++) start_thread(work, (void *)thread);
    set_interrupt(interrupt);
    while (running) {
        memcx_row rows[12];
        size_t count = memcx_report(root, rows, COUNT(rows));
        for (size_t at = 1; at < count && at < COUNT(rows); at++) {
            CHECK(rows[at].used <= rows[at].limit);
            CHECK(rows[at].depth <= rows[at - 1].depth + 1 && rows[at].name[0] != '!');
        }
        CHECK(!memcx_check(root));
    }
    set_interrupt(NULL);

    for (size_t at = 0; at < COUNT(slots); at++) memcx_free(verify(slots[at]));
    memcx_trim(contexts[0]);
    memcx_trim(contexts[1]);
    CHECK(row_of(root).used == idle && memcx_report(root, NULL, 0) == 3);
    CHECK(row_of(contexts[1]).refused > 0);
}

void test_threads(void) { RUN(threads_share_contexts); }
