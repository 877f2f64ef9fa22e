/* The header's promises about chunks, and about bad arguments. */
#include "test.h"

static const size_t SIZES[] = {0, 1, 7, 8, 24, 100, 1000, 5000, 40000};
static const size_t TOO_LARGE[] = {SIZE_MAX,     SIZE_MAX - 7,      SIZE_MAX - 2 * MEMCX_ALIGN,
                                   SIZE_MAX / 2, SIZE_MAX / 2 - 64, SIZE_MAX / 4, REGION};

static memcx *unlimited(create_fn *create) {
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    CHECK(cx);
    return cx;
}

static void a_chunk_is_aligned_and_knows_its_size_and_owner(create_fn *create) {
    memcx *cx = unlimited(create);
    void *chunks[COUNT(SIZES)];
    for (size_t at = 0; at < COUNT(SIZES); at++) {
        CHECK((chunks[at] = memcx_alloc(cx, SIZES[at])));
        memset(chunks[at], (int)at, SIZES[at]);
    }
    for (size_t at = 0; at < COUNT(SIZES); at++) {
        CHECK((uintptr_t)chunks[at] % MEMCX_ALIGN == 0 && is_all(chunks[at], SIZES[at], (int)at));
        CHECK(memcx_size(chunks[at]) == SIZES[at] && memcx_owner(chunks[at]) == cx);
        memcx_free(chunks[at]);
    }
    CHECK(!memcx_check(cx));
}

static void size_zero_has_a_pointer_of_its_own(create_fn *create) {
    memcx *cx = unlimited(create);
    void *chunks[] = {memcx_alloc(cx, 0), memcx_alloc(cx, 0), memcx_calloc(cx, 0, SIZE_MAX),
                      memcx_calloc(cx, SIZE_MAX, 0), memcx_alloc_aligned(cx, 64, 0)};
    for (size_t at = 0; at < COUNT(chunks); at++) {
        CHECK(chunks[at] && memcx_size(chunks[at]) == 0);
        for (size_t other = 0; other < at; other++) CHECK(chunks[at] != chunks[other]);
    }
    for (size_t at = 0; at < COUNT(chunks); at++) memcx_free(chunks[at]);
}

static void null_is_refused_or_ignored(void) {
    CHECK(!memcx_alloc(NULL, 8) && !memcx_calloc(NULL, 1, 8) && !memcx_alloc_aligned(NULL, 8, 8));
    CHECK(!memcx_realloc(NULL, NULL, 8) && !memcx_realloc(root, NULL, 0));
    CHECK(memcx_size(NULL) == 0 && !memcx_owner(NULL));
    memcx_free(NULL);
    memcx_delete(NULL);
    memcx_reset(NULL);
    memcx_trim(NULL);
    memcx_set_limit(NULL, 0);
    CHECK(memcx_report(NULL, NULL, 0) == 0 && !memcx_check(NULL));
}

static void calloc_zeroes_what_was_used(create_fn *create) {
    memcx *cx = unlimited(create);
    for (size_t at = 0; at < COUNT(SIZES); at++) {
        memcx_free(memset(memcx_alloc(cx, 3 * SIZES[at]), 0xFF, 3 * SIZES[at]));
        void *chunk = memcx_calloc(cx, 3, SIZES[at]);
        CHECK(chunk && memcx_size(chunk) == 3 * SIZES[at] && is_all(chunk, 3 * SIZES[at], 0));
        memcx_free(chunk);
    }
}

static void a_bad_request_fails_is_counted_and_loses_nothing(create_fn *create) {
    static const size_t BAD_ALIGNS[] = {0, 3, 12, 24, SIZE_MAX, SIZE_MAX / 2 + 1, SIZE_MAX / 4 + 1};
    const size_t half_word = (size_t)1 << sizeof(size_t) * 4;
    memcx *cx = unlimited(create);
    void *chunk = memset(memcx_alloc(cx, 100), 7, 100);
    memcx_row before = row_of(cx);
    for (size_t at = 0; at < COUNT(TOO_LARGE); at++) {
        CHECK(!memcx_alloc(cx, TOO_LARGE[at]) && !memcx_alloc_aligned(cx, 64, TOO_LARGE[at]));
        CHECK(!memcx_calloc(cx, 1, TOO_LARGE[at]) && !memcx_realloc(cx, chunk, TOO_LARGE[at]));
    }
    for (size_t at = 0; at < COUNT(BAD_ALIGNS); at++) CHECK(!memcx_alloc_aligned(cx, BAD_ALIGNS[at], 8));
    CHECK(!memcx_calloc(cx, half_word, half_word) && !memcx_calloc(cx, SIZE_MAX / 2 + 2, 2));

    memcx_row after = row_of(cx);
    CHECK(after.used == before.used && after.spare == before.spare);
    CHECK(after.failed == 4 * COUNT(TOO_LARGE) + COUNT(BAD_ALIGNS) + 2);
    CHECK(memcx_size(chunk) == 100 && is_all(chunk, 100, 7));
    memcx_free(chunk);
}

static void realloc_keeps_the_bytes_the_alignment_and_the_context(create_fn *create) {
    static const size_t STEPS[] = {11, 300, 20000, 20001, 9000, 40, 10};
    memcx *cx = unlimited(create);
    for (size_t align = 1; align <= 4096; align *= 2) {
        size_t size = 10;
        void *chunk = memset(memcx_alloc_aligned(cx, align, size), 9, size);
        CHECK((uintptr_t)chunk % align == 0 && memcx_alloc(cx, 1));
        for (size_t at = 0; at < COUNT(STEPS); size = STEPS[at++]) {
            CHECK((chunk = memcx_realloc(at % 2 ? root : NULL, chunk, STEPS[at])));
            CHECK((uintptr_t)chunk % align == 0 && (uintptr_t)chunk % MEMCX_ALIGN == 0);
            CHECK(memcx_size(chunk) == STEPS[at] && memcx_owner(chunk) == cx);
            CHECK(is_all(chunk, size < STEPS[at] ? size : STEPS[at], 9));
            memset(chunk, 9, STEPS[at]);
        }
        memcx_free(chunk);
    }
}

static void realloc_allocates_from_null_and_frees_at_zero(create_fn *create) {
    memcx *cx = unlimited(create);
    size_t idle = row_of(cx).used;
    void *chunk = memcx_realloc(cx, NULL, 50000);
    CHECK(memcx_owner(chunk) == cx && row_of(cx).used > 50000);
    CHECK(!memcx_realloc(NULL, chunk, 0));
    memcx_trim(cx);
    CHECK(row_of(cx).used == idle && row_of(cx).failed == 0);
}

static void shrinking_never_fails(create_fn *create) {
    memcx *cx = unlimited(create);
    void *chunks[] = {memcx_alloc(cx, 20000), memcx_alloc_aligned(cx, 256, 20000)};
    memcx_set_limit(cx, 0);
    for (size_t size = 19999; size; size = size * 2 / 3)
        for (size_t at = 0; at < COUNT(chunks); at++) {
            while (memcx_alloc(cx, 0)) continue;
            memset(chunks[at], 5, size);
            CHECK((chunks[at] = memcx_realloc(cx, chunks[at], size)));
            CHECK(memcx_size(chunks[at]) == size && is_all(chunks[at], size, 5));
        }
}

static void a_private_chunk_takes_no_lock(void) {
    memcx *cx = memcx_create_private(root, "cx", 4 * KIB, MEMCX_NO_LIMIT, 0);
    unsigned before = holds;
    void *chunk = memcx_realloc(cx, memcx_calloc(cx, 10, 10), 500);
    CHECK(chunk);
    memcx_free(chunk);
    CHECK(holds == before);
    CHECK(memcx_alloc(root, 8) && holds > before);
}

void test_chunks(void) {
    RUN_BOTH(a_chunk_is_aligned_and_knows_its_size_and_owner);
    RUN_BOTH(size_zero_has_a_pointer_of_its_own);
    RUN(null_is_refused_or_ignored);
    RUN_BOTH(calloc_zeroes_what_was_used);
    RUN_BOTH(a_bad_request_fails_is_counted_and_loses_nothing);
    RUN_BOTH(realloc_keeps_the_bytes_the_alignment_and_the_context);
    RUN_BOTH(realloc_allocates_from_null_and_frees_at_zero);
    RUN_BOTH(shrinking_never_fails);
    RUN(a_private_chunk_takes_no_lock);
}
