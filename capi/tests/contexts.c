/* The header's promises about contexts. */
#include "test.h"

#define SECRET 0x5E

/* Allocates until the context refuses, and returns how many chunks it gave. */
static size_t fill(memcx *cx, size_t size) {
    size_t count = 0;
    while (memcx_alloc(cx, size)) count++;
    return count;
}

static void a_region_may_have_any_size_and_alignment(void) {
    static unsigned char memory[4 * KIB];
    bool has_fitted = false;
    CHECK(!memcx_init(NULL, 4 * KIB, "null") && !memcx_init(memory, sizeof memory, NULL));
    for (size_t size = 0; size < 3 * KIB; size += 7) {
        size_t start = 1 + size % 32;
        memset(memory, 0x11, sizeof memory);
        memcx *cx = memcx_init(memory + start, size, "small");
        for (char *chunk; (chunk = memcx_alloc(cx, 24)); has_fitted = true) {
            CHECK((uintptr_t)chunk % MEMCX_ALIGN == 0);
            memset(chunk, 0, 24);
        }
        CHECK(!memcx_check(cx) && (size > 64 || !cx) && (size < 2 * KIB || cx));
        memcx_delete(cx);
        CHECK(is_all(memory, start, 0x11));
        CHECK(is_all(memory + start + size, sizeof memory - start - size, 0x11));
    }
    CHECK(has_fitted);
}

static void a_bad_context_is_not_created(create_fn *create) {
    size_t idle = row_of(root).used;
    CHECK(!create(NULL, "cx", 0, MEMCX_NO_LIMIT, 0) && !create(root, NULL, 0, MEMCX_NO_LIMIT, 0));
    CHECK(!create(root, "cx", 0, MEMCX_NO_LIMIT, 2) && !create(root, "cx", 0, 0, 0));
    CHECK(!create(root, "cx", SIZE_MAX, MEMCX_NO_LIMIT, 0) && !create(root, "cx", REGION, REGION, 0));
    CHECK(!create(root, "cx", 8 * KIB, 4 * KIB, 0));
    CHECK(memcx_report(root, NULL, 0) == 1 && row_of(root).used == idle && row_of(root).failed == 6);
    CHECK(memcx_alloc(create(root, "tiny keeper", 1, MEMCX_NO_LIMIT, 0), 8));
}

static void a_private_context_has_no_shared_child(void) {
    memcx *cx = memcx_create_private(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    CHECK(cx && !memcx_create(cx, "child", 0, MEMCX_NO_LIMIT, 0));
    CHECK(memcx_create_private(cx, "child", 0, MEMCX_NO_LIMIT, 0));
}

static void a_keeper_is_taken_now_and_survives_a_reset(create_fn *create) {
    size_t idle = row_of(root).used;
    memcx *cx = create(root, "cx", 8 * KIB, MEMCX_NO_LIMIT, 0);
    size_t keeper = row_of(cx).used;
    CHECK(keeper >= 8 * KIB && keeper < 8 * KIB + 64 && row_of(root).used == idle + keeper);
    fill(root, 100);
    size_t count = fill(cx, 100);
    CHECK(count >= 50);
    memcx_reset(cx);
    CHECK(row_of(cx).used == keeper && fill(cx, 100) == count);
}

static void reset_and_delete_free_every_descendant(create_fn *create) {
    size_t idle = row_of(root).used;
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    size_t keeper = row_of(cx).used;
    for (int round = 0; round < 3; round++) {
        memcx *last = cx;
        for (int depth = 0; depth < 12; depth++) {
            CHECK(memcx_alloc(last, 3000));
            CHECK(memcx_alloc(memcx_create_private(last, "leaf", KIB, 8 * KIB, 0), 2000));
            CHECK((last = (depth < 8 ? create : memcx_create_private)(last, "link", KIB, REGION, 0)));
        }
        size_t peak = row_of(cx).used;
        if (round == 2) break;
        memcx_reset(cx);
        CHECK(memcx_report(cx, NULL, 0) == 1 && !memcx_check(cx));
        CHECK(row_of(cx).used == keeper && row_of(cx).peak >= peak);
    }
    memcx_delete(cx);
    CHECK(memcx_report(root, NULL, 0) == 1 && row_of(root).used == idle);
}

static void a_limit_covers_the_subtree_and_spares_the_neighbours(create_fn *create) {
    memcx *parent = create(root, "parent", 0, 32 * KIB, 0);
    memcx *child = create(parent, "child", 0, MEMCX_NO_LIMIT, 0);
    CHECK(fill(child, 200) * 200 > 22 * KIB);
    CHECK(row_of(parent).used <= 32 * KIB && !memcx_alloc(parent, 8 * KIB));
    CHECK(memcx_alloc(root, 100 * KIB));
    memcx_delete(child);
    CHECK(memcx_alloc(parent, 24 * KIB));
}

static void a_lowered_limit_takes_nothing_away_and_refuses_growth(create_fn *create) {
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    void *chunk = memset(memcx_alloc(cx, 20000), 3, 20000);
    size_t used = row_of(cx).used;
    memcx_set_limit(cx, 8 * KIB);
    CHECK(!memcx_alloc(cx, 10000) && !memcx_realloc(cx, chunk, 30000) && is_all(chunk, 20000, 3));
    CHECK(row_of(cx).used == used && row_of(cx).limit == 8 * KIB && !memcx_check(cx));
    memcx_set_limit(cx, MEMCX_NO_LIMIT);
    CHECK(memcx_alloc(cx, 10000));
}

static void trim_gives_back_the_blocks_with_no_live_chunk(create_fn *create) {
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    size_t keeper = row_of(cx).used;
    void *chunks[200];
    for (size_t at = 0; at < COUNT(chunks); at++) chunks[at] = memset(memcx_alloc(cx, 200), 4, 200);
    for (size_t at = 0; at < COUNT(chunks) - 1; at++) memcx_free(chunks[at]);
    memcx_trim(cx);
    CHECK(row_of(cx).used > keeper && is_all(chunks[COUNT(chunks) - 1], 200, 4));
    memcx_free(chunks[COUNT(chunks) - 1]);
    memcx_trim(cx);
    CHECK(row_of(cx).used == keeper);
}

/* Whether a run of the secret is anywhere in the region, in use or not. */
__attribute__((no_sanitize_address)) static bool is_secret_left(void) {
    size_t run = 0;
    for (size_t at = 0; at < REGION && run < 8; at++) run = region[at] == SECRET ? run + 1 : 0;
    return run == 8;
}

static void *secret(memcx *cx, size_t size) { return memset(memcx_alloc(cx, size), SECRET, size); }

static void wipe_is_inherited_and_covers_each_way_out(create_fn *create) {
    for (size_t size = 100; size < 20000; size *= 13) {
        memcx *parent = create(root, "parent", 0, MEMCX_NO_LIMIT, MEMCX_WIPE);
        memcx *child = create(parent, "child", 0, MEMCX_NO_LIMIT, 0);
        memcx *leaf = memcx_create_private(child, "leaf", 0, MEMCX_NO_LIMIT, 0);
        memcx *all[] = {leaf, child, parent};
        for (size_t at = 0; at < COUNT(all); at++) {
            void *chunk = secret(all[at], size);
            CHECK(is_secret_left() && memcx_alloc(all[at], size));
            CHECK(memcx_realloc(NULL, memcx_realloc(NULL, chunk, 3 * size), 4) && !is_secret_left());
            memcx_free(secret(all[at], size));
            CHECK(!is_secret_left());
            secret(all[at], size);
            memcx_reset(all[at]);
            CHECK(!is_secret_left());
        }
        secret(parent, size);
        secret(create(parent, "child", 0, MEMCX_NO_LIMIT, 0), size);
        memcx_delete(parent);
        CHECK(!is_secret_left());
    }
    memcx_free(secret(create(root, "plain", 0, MEMCX_NO_LIMIT, 0), 100));
    CHECK(is_secret_left());
}

void test_contexts(void) {
    RUN(a_region_may_have_any_size_and_alignment);
    RUN_BOTH(a_bad_context_is_not_created);
    RUN(a_private_context_has_no_shared_child);
    RUN_BOTH(a_keeper_is_taken_now_and_survives_a_reset);
    RUN_BOTH(reset_and_delete_free_every_descendant);
    RUN_BOTH(a_limit_covers_the_subtree_and_spares_the_neighbours);
    RUN_BOTH(a_lowered_limit_takes_nothing_away_and_refuses_growth);
    RUN_BOTH(trim_gives_back_the_blocks_with_no_live_chunk);
    RUN_BOTH(wipe_is_inherited_and_covers_each_way_out);
}
