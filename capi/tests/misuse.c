/* A pointer that has just been freed goes to memcx_port_fatal, and harms nothing. */
#include "test.h"

static void resize(void *chunk) { memcx_realloc(root, chunk, 10); }
static void measure(void *chunk) { memcx_size(chunk); }

static void check_is_fatal(void (*misuse)(void *), void *chunk) {
    CHECK(strstr(fatal_reason(misuse, chunk), "not that of a live chunk"));
}

/* Each of three neighbours, so that the chunk merges in each way, or its block goes back. */
static void a_prompt_double_free_is_fatal(create_fn *create) {
    static const size_t SIZES[] = {0, 24, 500, 30000};
    for (size_t at = 0; at < COUNT(SIZES); at++)
        for (size_t align = 1; align <= 64; align *= 64) {
            memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
            void *chunks[3];
            for (int one = 0; one < 3; one++) chunks[one] = memcx_alloc_aligned(cx, align, SIZES[at]);
            for (int one = 0; one < 6; one += 2) {
                memcx_free(chunks[one % 3]);
                check_is_fatal(memcx_free, chunks[one % 3]);
            }
            CHECK(!memcx_check(cx));
            memcx_delete(cx);
        }
}

static void so_is_any_use_of_the_place_that_a_chunk_has_left(create_fn *create) {
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    void *old = memcx_alloc(cx, 24);
    CHECK(memcx_alloc(cx, 24) && memcx_realloc(cx, old, 30000) != old);
    check_is_fatal(memcx_free, old);
    check_is_fatal(resize, old);
    check_is_fatal(measure, old);
}

void test_misuse(void) {
    RUN_BOTH(a_prompt_double_free_is_fatal);
    RUN_BOTH(so_is_any_use_of_the_place_that_a_chunk_has_left);
}
