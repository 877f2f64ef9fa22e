/* What the tests of memcx.h share, and what they need of a host or of FreeRTOS. */
#ifndef TEST_H
#define TEST_H

#include <memcx.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define KIB ((size_t)1024)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* The platform's. It also defines the lock, and calls `run_tests` in a thread. */
void start_thread(void (*work)(void *), void *argument);
void give_way(void);
_Noreturn void park_thread(void);
/* Until it is called with NULL, the platform keeps calling `work`: in an interrupt, if it has any. */
void set_interrupt(void (*work)(void));

/* In main.c. */
void run_tests(bool with_misuse);
_Noreturn void fail(const char *file, int line, const char *what);

#define REGION (256 * KIB)
extern unsigned char region[REGION];
/* A new tree in `region`, which each test gets, and must leave whole. */
extern memcx *root;
/* How often the lock has been taken. */
extern atomic_uint holds;

/* The first row of a report. */
memcx_row row_of(const memcx *cx);
bool is_all(const void *bytes, size_t size, int byte);
/* What memcx_port_fatal is told when a new thread does this. */
const char *fatal_reason(void (*misuse)(void *), void *argument);

/* memcx_create or memcx_create_private. */
typedef memcx *create_fn(memcx *parent, const char *name, size_t keeper, size_t limit, unsigned flags);

/* Runs a test on a new `root`. The second runs it once for each way to create a context. */
#define RUN_AS(name, call) (begin_test(name), call, end_test())
#define RUN(test) RUN_AS(#test, test())
#define RUN_BOTH(test) \
    (RUN_AS(#test, test(memcx_create)), RUN_AS(#test ", private", test(memcx_create_private)))
void begin_test(const char *name);
void end_test(void);

void test_chunks(void), test_contexts(void), test_figures(void), test_threads(void), test_misuse(void);

#endif
