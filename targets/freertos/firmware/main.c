/* Three real libraries in tasks that preempt each other. Each overruns its budget again and again, and
 * then does its work, while the others go on with theirs. */
#include "clients.h"
#include <memcx_ports.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <task.h>

#define CLIENTS 3
#define LEAST_ROUNDS 3

static unsigned char ram[224 * KIB];
static memcx *root, *kernel, *libc;

/* newlib allocates its streams before main, and even before any constructor. */
static void set_up_memory(void) {
    if (root) return;
    root = memcx_init(ram, sizeof ram, "system");
    kernel = memcx_create(root, "kernel", 0, 40 * KIB, 0);
    libc = memcx_create(root, "libc", 0, 8 * KIB, 0);
}

memcx *memcx_freertos_context(void) { return kernel; }

memcx *memcx_newlib_context(void) {
    set_up_memory();
    return libc;
}

void memcx_port_fatal(const char *why) { halt("memcx", why); }

static struct job {
    const struct client *client;
    TaskHandle_t task;
    memcx *context;
    atomic_uint rounds, preemptions;
} jobs[CLIENTS] = {{.client = &lua_client}, {.client = &tls_client}, {.client = &zlib_client}};

static atomic_uint running = CLIENTS;

/* The tasks have one priority, so each tick takes the CPU from one and gives it to the next. */
void vApplicationTickHook(void) {
    for (struct job *job = jobs; job < jobs + CLIENTS; job++)
        if (running == CLIENTS && job->task == xTaskGetCurrentTaskHandle()) job->preemptions++;
}

static bool have_all_done_enough(void) {
    for (struct job *job = jobs; job < jobs + CLIENTS; job++)
        if (job->rounds < LEAST_ROUNDS) return false;
    return true;
}

static void run_job(void *argument) {
    struct job *job = argument;
    job->context = job->client->start(root);
    job->client->work();
    while (!have_all_done_enough()) {
        job->client->overrun();
        job->client->work();
        job->rounds++;
    }
    running--;
    vTaskDelete(NULL);
}

static const struct job *job_named(const char *name) {
    for (struct job *job = jobs; job < jobs + CLIENTS; job++)
        if (strcmp(job->client->name, name) == 0) return job;
    return NULL;
}

static void print_and_judge_the_report(void) {
    memcx_row rows[8];
    size_t count = memcx_report(root, rows, 8);
    CHECK(count == 3 + CLIENTS);
    for (const memcx_row *row = rows; row < rows + count; row++) {
        printf("%*s%-8s %6u B, peak %6u", 2 * (int)row->depth, "", row->name, row->used, row->peak);
        if (row->limit != MEMCX_NO_LIMIT) printf(", limit %6u", row->limit);
        if (row->refused) printf(", REFUSED %u", (unsigned)row->refused);
        puts("");

        /* Each failure was its own budget's, so none was for a neighbour's sake. */
        const struct job *job = job_named(row->name);
        CHECK(row->peak <= row->limit && row->failed == row->refused);
        CHECK(job ? row->refused >= job->rounds : row->refused == 0);
    }
}

static void supervise(void *unused) {
    (void)unused;
    for (struct job *job = jobs; job < jobs + CLIENTS; job++)
        CHECK(xTaskCreate(run_job, job->client->name, 2048, job, 1, &job->task) == pdPASS);
    for (; running; vTaskDelay(pdMS_TO_TICKS(50))) CHECK(!memcx_check(root));

    print_and_judge_the_report();
    for (struct job *job = jobs; job < jobs + CLIENTS; job++) {
        printf("%s recovered %u times, and was preempted %u times\n", job->client->name, job->rounds,
               job->preemptions);
        CHECK(job->preemptions > 100 && !memcx_check(job->context));
        memcx_delete(job->context);
    }
    CHECK(memcx_report(root, NULL, 0) == 3);
    puts("freertos: ok");
    exit(0);
}

int main(void) {
    set_up_memory();
    CHECK(xTaskCreate(supervise, "supervisor", 1024, NULL, 2, NULL) == pdPASS);
    vTaskStartScheduler();
    return 1;
}
