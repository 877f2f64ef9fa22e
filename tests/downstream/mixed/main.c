/* Uses the contexts of src/lib.rs. Its last act is to delete one, which is fatal. */
#include <assert.h>
#include <memcx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

memcx *net_context(void), *system_context(void);
void check_in_rust(void);

void memcx_port_fatal(const char *why) {
    printf("fatal: %s\n", why);
    exit(0);
}

int main(void) {
    memcx *tls = memcx_create(net_context(), "tls", 0, MEMCX_NO_LIMIT, 0);
    memcx *script = memcx_create_private(net_context(), "script", 0, MEMCX_NO_LIMIT, 0);
    assert(memcx_owner(memcx_alloc(net_context(), 100)) == net_context());
    assert(memcx_alloc(tls, 5000) && memcx_alloc(script, 5000) && !memcx_alloc(tls, 8000));
    check_in_rust();

    memcx_row rows[8];
    assert(memcx_report(system_context(), rows, 8) == 5 && !memcx_check(system_context()));
    const memcx_row *net = strcmp(rows[1].name, "net") == 0 ? &rows[1] : &rows[2];
    assert(strcmp(net->name, "net") == 0 && net->refused == 2 && net[1].depth == 2 && net[2].depth == 2);
    memcx_delete(tls);
    memcx_delete(script);
    assert(memcx_report(system_context(), NULL, 0) == 3);
    memcx_delete(net_context());
    return 1;
}
