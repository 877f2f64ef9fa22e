/* The header's promises about reports and checks. */
#include "test.h"

static bool is(const memcx_row *row, const char *name, uint32_t depth) {
    return strcmp(row->name, name) == 0 && row->depth == depth;
}

static const memcx_row *find(const memcx_row *rows, size_t count, const char *name) {
    while (count && strcmp(rows->name, name) != 0) rows++, count--;
    CHECK(count);
    return rows;
}

static void rows_have_parents_before_children(void) {
    memcx *net = memcx_create(root, "net", 0, 64 * KIB, 0);
    memcx *script = memcx_create_private(root, "script", 0, 32 * KIB, 0);
    memcx *tls = memcx_create(net, "tls", 0, MEMCX_NO_LIMIT, 0);
    memcx *call = memcx_create_private(script, "call", 0, MEMCX_NO_LIMIT, 0);
    CHECK(memcx_alloc(tls, 10000) && memcx_alloc(call, 20000));

    memcx_row rows[5];
    CHECK(memcx_report(root, rows, 5) == 4 && is(rows, "root", 0));
    const memcx_row *net_row = find(rows, 4, "net"), *script_row = find(rows, 4, "script");
    CHECK(is(net_row, "net", 1) && is(net_row + 1, "tls", 2) && is(script_row, "script", 1));
    CHECK(net_row->limit == 64 * KIB && net_row[1].limit == MEMCX_NO_LIMIT);
    CHECK(net_row->used > net_row[1].used && net_row[1].used > 10000 && net_row->spare > 0);
    CHECK(rows[0].used > net_row->used + script_row->used);
    CHECK(script_row->used == row_of(script).used && script_row->used > 20000);
    CHECK(script_row->limit == 32 * KIB && script_row->spare == 0);

    CHECK(memcx_report(script, rows, 5) == 2 && is(rows, "script", 0) && is(rows + 1, "call", 1));
    CHECK(rows[0].spare > 0 && rows[0].used > rows[1].used && rows[1].used > 20000);
    CHECK(memcx_report(net, rows, 5) == 2 && is(rows, "net", 0) && is(rows + 1, "tls", 1));
}

static void a_report_fills_only_its_rows_and_allocates_nothing(create_fn *create) {
    for (int child = 0; child < 5; child++) CHECK(create(root, "child", 0, MEMCX_NO_LIMIT, 0));
    while (memcx_alloc(root, 0)) continue;
    uint32_t failed = row_of(root).failed;
    for (size_t count = 0; count <= 7; count++) {
        memcx_row rows[8];
        size_t filled = count < 6 ? count : 6;
        memset(rows, 0x33, sizeof rows);
        CHECK(memcx_report(root, rows, count) == 6 && !memcx_check(root));
        CHECK(is_all(rows + filled, (8 - filled) * sizeof *rows, 0x33));
        CHECK(filled < 2 || is(rows + filled - 1, "child", 1));
    }
    CHECK(row_of(root).failed == failed);
}

static void a_name_is_cut_between_characters(create_fn *create) {
    static const char *const NAMES[][2] = {
        {"", ""},
        {"fifteen letters", "fifteen letters"},
        {"more than fifteen letters", "more than fifte"},
        {"fourteen bytes\xC3\xA9", "fourteen bytes"},
        {"caf\xE9 in Latin-1", "caf"},
    };
    for (size_t at = 0; at < COUNT(NAMES); at++) {
        memcx_row row = row_of(create(root, NAMES[at][0], 0, MEMCX_NO_LIMIT, 0));
        CHECK(is(&row, NAMES[at][1], 0));
    }
}

static void failed_is_where_it_was_asked_and_refused_is_at_the_limit(create_fn *create) {
    memcx *parent = create(root, "parent", 0, 16 * KIB, 0);
    memcx *child = create(parent, "child", 0, MEMCX_NO_LIMIT, 0);
    CHECK(!memcx_alloc(child, 20000) && !memcx_alloc(child, 20000) && !memcx_alloc(parent, 20000));
    CHECK(row_of(child).failed == 2 && row_of(child).refused == 0);
    CHECK(row_of(parent).failed == 1 && row_of(parent).refused == 3);
    CHECK(row_of(root).failed == 0 && row_of(root).refused == 0);

    memcx_row rows[3];
    memcx_set_limit(parent, 17 * KIB);
    memcx_report(root, rows, 3);
    CHECK(is(rows + 1, "parent", 1) && rows[1].refused == 3 && rows[1].limit == 17 * KIB);
    CHECK(rows[1].failed == (create == memcx_create ? 1 : 3));
}

static void the_peak_outlasts_the_chunks(create_fn *create) {
    memcx *cx = create(root, "cx", 0, MEMCX_NO_LIMIT, 0);
    size_t spare = row_of(cx).spare;
    CHECK(memcx_alloc(cx, 40) && row_of(cx).spare < spare - 40);
    memcx_free(memcx_alloc(cx, 30000));
    memcx_trim(cx);
    CHECK(row_of(cx).used < 30000 && row_of(cx).peak > 30000 && row_of(root).peak > 30000);
}

__attribute__((no_sanitize_address)) static void invert(volatile unsigned char *bytes, size_t size) {
    while (size--) bytes[size] ^= 0xFF;
}

static void check_finds_a_write_to_a_freed_chunk(create_fn *create) {
    memcx *cx = create(root, "cx", 4 * KIB, MEMCX_NO_LIMIT, 0);
    unsigned char *chunks[] = {memcx_alloc(cx, 200), memcx_alloc(cx, 200), memcx_alloc(cx, 200)};
    size_t up_to_the_next = (size_t)(chunks[2] - chunks[1]) - MEMCX_ALIGN;
    CHECK(up_to_the_next < 300);
    memcx_free(chunks[1]);
    invert(chunks[1], up_to_the_next);
    const char *why = memcx_check(cx);
    CHECK(why && strlen(why) > 5 && (create != memcx_create || memcx_check(root) == why));
    invert(chunks[1], up_to_the_next);
    CHECK(!memcx_check(cx));
}

void test_figures(void) {
    RUN(rows_have_parents_before_children);
    RUN_BOTH(a_report_fills_only_its_rows_and_allocates_nothing);
    RUN_BOTH(a_name_is_cut_between_characters);
    RUN_BOTH(failed_is_where_it_was_asked_and_refused_is_at_the_limit);
    RUN_BOTH(the_peak_outlasts_the_chunks);
    RUN_BOTH(check_finds_a_write_to_a_freed_chunk);
}
