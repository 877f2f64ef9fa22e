/* Runs the tests of memcx.h, and watches the hooks. Link with --wrap for the lock and the unlock. */
#include "test.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

unsigned char region[REGION];
memcx *root;
atomic_uint holds;

static const char *current = "the start";
static unsigned passed;

void fail(const char *file, int line, const char *what) {
    printf("%s:%d: in %s: %s\n", file, line, current, what);
    exit(1);
}

uintptr_t __real_memcx_port_lock(void), __wrap_memcx_port_lock(void);
void __real_memcx_port_unlock(uintptr_t key), __wrap_memcx_port_unlock(uintptr_t key);

/* The lock guards these. memcx gets a new key each time, to show that it hands back that one. */
static bool is_held;
static uintptr_t real_key;

uintptr_t __wrap_memcx_port_lock(void) {
    uintptr_t key = __real_memcx_port_lock();
    CHECK(!is_held);
    is_held = true;
    real_key = key;
    return ++holds;
}

void __wrap_memcx_port_unlock(uintptr_t key) {
    CHECK(is_held && key == holds);
    is_held = false;
    __real_memcx_port_unlock(real_key);
}

static atomic_bool expects_fatal;
static const char *_Atomic reason;

void memcx_port_fatal(const char *why) {
    if (!expects_fatal) fail(__FILE__, __LINE__, why);
    reason = why;
    park_thread();
}

static struct {
    void (*misuse)(void *);
    void *argument;
} attempt;

static void try_misuse(void *unused) {
    (void)unused;
    attempt.misuse(attempt.argument);
    reason = "it returned";
}

const char *fatal_reason(void (*misuse)(void *), void *argument) {
    attempt.misuse = misuse;
    attempt.argument = argument;
    reason = NULL;
    expects_fatal = true;
    start_thread(try_misuse, NULL);
    while (!reason) give_way();
    expects_fatal = false;
    return reason;
}

memcx_row row_of(const memcx *cx) {
    memcx_row row;
    CHECK(memcx_report(cx, &row, 1) >= 1);
    return row;
}

bool is_all(const void *bytes, size_t size, int byte) {
    for (size_t at = 0; at < size; at++)
        if (((const unsigned char *)bytes)[at] != byte) return false;
    return true;
}

void begin_test(const char *name) {
    current = name;
    memset(region, 0xA5, REGION);
    errno = EDOM;
    CHECK((root = memcx_init(region, REGION, "root")));
}

/* After a reset all of the region is there to be had again, so no test has lost any. */
void end_test(void) {
    CHECK(!memcx_check(root));
    memcx_reset(root);
    CHECK(memcx_report(root, NULL, 0) == 1);
    CHECK(memcx_alloc(root, REGION - row_of(root).used - 4 * KIB));
    memcx_delete(root);
    CHECK(errno == EDOM);
    passed++;
}

void run_tests(bool with_misuse) {
    test_chunks();
    test_contexts();
    test_figures();
    test_threads();
    if (with_misuse) test_misuse();
    printf("memcx.h: ok, %u tests on %u bits\n", passed, (unsigned)sizeof(void *) * 8);
    exit(0);
}
