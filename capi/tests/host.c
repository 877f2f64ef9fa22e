/* The tests' platform on a host. With an argument it leaves out the misuse, which a sanitizer would
 * report before memcx can. */
#define _POSIX_C_SOURCE 200809L
#include "test.h"
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

uintptr_t memcx_port_lock(void) { return (uintptr_t)pthread_mutex_lock(&lock); }

void memcx_port_unlock(uintptr_t key) {
    static _Thread_local unsigned count;
    CHECK(key == 0 && pthread_mutex_unlock(&lock) == 0);
    /* So that threads meet between the holds of one call, even on one core. */
    if (++count % 61 == 0) sched_yield();
}

struct start {
    void (*work)(void *);
    void *argument;
};

static void *enter(void *boxed) {
    struct start start = *(struct start *)boxed;
    free(boxed);
    start.work(start.argument);
    return NULL;
}

void start_thread(void (*work)(void *), void *argument) {
    pthread_t thread;
    struct start *start = malloc(sizeof *start);
    *start = (struct start){work, argument};
    CHECK(pthread_create(&thread, NULL, enter, start) == 0 && pthread_detach(thread) == 0);
}

void give_way(void) { sched_yield(); }

void park_thread(void) {
    for (;;) pause();
}

static void (*_Atomic handler)(void);
static atomic_bool is_interrupting;

static void keep_interrupting(void *unused) {
    (void)unused;
    for (void (*work)(void); (work = handler); give_way()) work();
    is_interrupting = false;
}

void set_interrupt(void (*work)(void)) {
    handler = work;
    if (work) {
        is_interrupting = true;
        start_thread(keep_interrupting, NULL);
    }
    while (!work && is_interrupting) give_way();
}

int main(int count, char **arguments) {
    (void)arguments;
    run_tests(count == 1);
}
