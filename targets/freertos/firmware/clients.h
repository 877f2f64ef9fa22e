/* A library that runs in a task of its own, under a budget. */
#ifndef CLIENTS_H
#define CLIENTS_H

#include <FreeRTOS.h>
#include <memcx.h>

#define KIB ((size_t)1024)

struct client {
    const char *name;
    /* Creates the context, and whatever lasts from round to round. */
    memcx *(*start)(memcx *parent);
    /* Does ordinary work, and checks its result. */
    void (*work)(void);
    /* Asks for more than the budget, and checks that the library says so. */
    void (*overrun)(void);
};

extern const struct client lua_client, tls_client, zlib_client;

#endif
