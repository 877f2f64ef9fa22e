/* Mbed TLS, as both ends of a connection in memory. Its context wipes, since it holds keys. */
#include "clients.h"
#include <mbedtls/platform.h>
#include <mbedtls/ssl.h>
#include <stdbool.h>
#include <string.h>

static memcx *tls;

static void *tls_calloc(size_t count, size_t size) { return memcx_calloc(tls, count, size); }

static struct end {
    mbedtls_ssl_config config;
    mbedtls_ssl_context session;
    struct end *peer;
    unsigned char inbox[1024];
    size_t waiting;
} client, server;

static int send_to_peer(void *sender, const unsigned char *bytes, size_t size) {
    struct end *peer = ((struct end *)sender)->peer;
    CHECK(size <= sizeof peer->inbox - peer->waiting);
    memcpy(peer->inbox + peer->waiting, bytes, size);
    peer->waiting += size;
    return (int)size;
}

static int receive(void *receiver, unsigned char *bytes, size_t size) {
    struct end *end = receiver;
    if (size > end->waiting) return MBEDTLS_ERR_SSL_WANT_READ;
    memcpy(bytes, end->inbox, size);
    memmove(end->inbox, end->inbox + size, end->waiting -= size);
    return (int)size;
}

/* Not random at all, so that a run repeats. No product may use it. */
static int predictable(void *unused, unsigned char *bytes, size_t size) {
    static uint32_t state;
    (void)unused;
    while (size--) bytes[size] = (unsigned char)((state = state * 1664525 + 1013904223) >> 24);
    return 0;
}

static void configure(struct end *end, int role, struct end *peer) {
    static const unsigned char KEY[16] = {1, 2, 3}, IDENTITY[] = "sensor";
    end->peer = peer;
    mbedtls_ssl_config_init(&end->config);
    CHECK(!mbedtls_ssl_config_defaults(&end->config, role, MBEDTLS_SSL_TRANSPORT_STREAM, 0));
    CHECK(!mbedtls_ssl_conf_psk(&end->config, KEY, sizeof KEY, IDENTITY, sizeof IDENTITY));
    mbedtls_ssl_conf_rng(&end->config, predictable, NULL);
}

static memcx *start(memcx *root) {
    tls = memcx_create(root, "mbedtls", 0, 48 * KIB, MEMCX_WIPE);
    mbedtls_platform_set_calloc_free(tls_calloc, memcx_free);
    configure(&client, MBEDTLS_SSL_IS_CLIENT, &server);
    configure(&server, MBEDTLS_SSL_IS_SERVER, &client);
    return tls;
}

static void open_session(struct end *end) {
    mbedtls_ssl_init(&end->session);
    CHECK(!mbedtls_ssl_setup(&end->session, &end->config));
    mbedtls_ssl_set_bio(&end->session, end, send_to_peer, receive, NULL);
}

static bool has_shaken_hands(struct end *end) {
    int status = mbedtls_ssl_handshake(&end->session);
    CHECK(status == 0 || status == MBEDTLS_ERR_SSL_WANT_READ);
    return status == 0;
}

static void work(void) {
    static const unsigned char READING[] = "21.5 C";
    unsigned char got[sizeof READING];
    open_session(&client);
    open_session(&server);
    while (has_shaken_hands(&client) + has_shaken_hands(&server) < 2) continue;
    CHECK(mbedtls_ssl_write(&client.session, READING, sizeof READING) == sizeof READING);
    CHECK(mbedtls_ssl_read(&server.session, got, sizeof got) == sizeof got);
    CHECK(memcmp(got, READING, sizeof got) == 0);
    mbedtls_ssl_free(&client.session);
    mbedtls_ssl_free(&server.session);
}

/* A flood of connections. */
static void overrun(void) {
    static mbedtls_ssl_context sessions[16];
    int count = 0, status = 0;
    for (; status == 0; count++) {
        CHECK(count < 16);
        mbedtls_ssl_init(&sessions[count]);
        status = mbedtls_ssl_setup(&sessions[count], &server.config);
    }
    CHECK(status == MBEDTLS_ERR_SSL_ALLOC_FAILED && count > 2);
    while (count--) mbedtls_ssl_free(&sessions[count]);
}

const struct client tls_client = {"mbedtls", start, work, overrun};
