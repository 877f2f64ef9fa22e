/* zlib, whose default window does not fit its budget. */
#include "clients.h"
#include <string.h>
#include <zlib.h>

static memcx *context;
static unsigned char text[6000], packed[3000], unpacked[sizeof text];

static void *zlib_alloc(void *cx, unsigned count, unsigned size) { return memcx_calloc(cx, count, size); }

static void zlib_free(void *cx, void *chunk) {
    (void)cx;
    memcx_free(chunk);
}

static memcx *start(memcx *root) {
    for (size_t at = 0; at < sizeof text; at++) text[at] = (unsigned char)('a' + at * at / 97 % 23);
    return context = memcx_create(root, "zlib", 0, 40 * KIB, 0);
}

static z_stream stream(unsigned char *in, unsigned in_size, unsigned char *out, unsigned out_size) {
    return (z_stream){.next_in = in, .avail_in = in_size, .next_out = out, .avail_out = out_size,
                      .zalloc = zlib_alloc, .zfree = zlib_free, .opaque = context};
}

static void work(void) {
    z_stream packer = stream(text, sizeof text, packed, sizeof packed);
    CHECK(deflateInit2(&packer, 6, Z_DEFLATED, 11, 4, Z_DEFAULT_STRATEGY) == Z_OK);
    CHECK(deflate(&packer, Z_FINISH) == Z_STREAM_END && deflateEnd(&packer) == Z_OK);

    memset(unpacked, 0, sizeof unpacked);
    z_stream unpacker = stream(packed, packer.total_out, unpacked, sizeof unpacked);
    CHECK(inflateInit2(&unpacker, 11) == Z_OK && inflate(&unpacker, Z_NO_FLUSH) == Z_STREAM_END);
    CHECK(inflateEnd(&unpacker) == Z_OK && memcmp(text, unpacked, sizeof text) == 0);
}

static void overrun(void) {
    z_stream packer = stream(text, sizeof text, packed, sizeof packed);
    CHECK(deflateInit(&packer, Z_DEFAULT_COMPRESSION) == Z_MEM_ERROR);
}

const struct client zlib_client = {"zlib", start, work, overrun};
