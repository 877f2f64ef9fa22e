/* newlib's malloc family on memcx. newlib itself calls these names, as in strdup and printf, so
 * replacing only malloc and free would mix two heaps. */
#include <errno.h>
#include <malloc.h>
#include <memcx_ports.h>

static void *or_no_memory(struct _reent *task, void *chunk) {
    if (!chunk) task->_errno = ENOMEM;
    return chunk;
}

void *_malloc_r(struct _reent *task, size_t size) {
    return or_no_memory(task, memcx_alloc(memcx_newlib_context(), size));
}

void *_calloc_r(struct _reent *task, size_t count, size_t size) {
    return or_no_memory(task, memcx_calloc(memcx_newlib_context(), count, size));
}

void *_memalign_r(struct _reent *task, size_t align, size_t size) {
    return or_no_memory(task, memcx_alloc_aligned(memcx_newlib_context(), align, size));
}

void *_realloc_r(struct _reent *task, void *chunk, size_t size) {
    if (!chunk) return _malloc_r(task, size);
    chunk = memcx_realloc(NULL, chunk, size);
    return size ? or_no_memory(task, chunk) : NULL;
}

void _free_r(struct _reent *task, void *chunk) {
    (void)task;
    memcx_free(chunk);
}

size_t _malloc_usable_size_r(struct _reent *task, void *chunk) {
    (void)task;
    return memcx_size(chunk);
}
