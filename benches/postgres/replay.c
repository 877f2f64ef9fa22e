/*
 * A PostgreSQL extension that runs the traces and the create-and-delete loop on the server's own
 * allocator. driver/postgres.py builds it and calls it in a single-user backend.
 *
 * Each function prints one line: "@@", then its figures as name=value words.
 */
#include "postgres.h"

#include <time.h>

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

#define OPAQUE __attribute__((noipa))
#define TOUCH(p) (*(volatile char *) (p) = 1)

/* Callgrind finds these two by name. */
OPAQUE static void count_begin(void) { __asm__ volatile(""); }
OPAQUE static void count_end(void) { __asm__ volatile(""); }

static double now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

/* Calls pass n times, each in its own section, and returns the least nanoseconds. */
static double best(int n, void (*pass) (void *), void *arg)
{
	double least = 1e300;

	while (n--)
	{
		double ns = now_ns();

		count_begin();
		pass(arg);
		count_end();
		ns = now_ns() - ns;
		least = Min(least, ns);
	}
	return least;
}

/* ---------------- traces ---------------- */

enum { SET, SLAB, GEN, BUMP, KINDS };
enum { ALLOC, FREE, REALLOC, CREATE, RESET, DELETE, MOVE };

typedef struct { uint32 kind, min, init, max, chunk; } Shape;

/* For CREATE and MOVE, id is the parent. For CREATE, size indexes the shapes. */
typedef struct { uint32 code, ctx, id, size; } Op;

typedef struct
{
	Op *ops;
	Shape *shapes;
	size_t n;
	uint32 last_ctx, last_id;
	MemoryContext *ctx;
	void **ptr;
} Trace;

/* A zeroed table for the indexes 0 to last, outside the contexts. It lasts as long as the backend. */
static void *table(size_t last, size_t size)
{
	void *p = calloc(last + 1, size);

	if (!p)
		elog(ERROR, "out of memory");
	return p;
}

static bool parse_create(const char *args, Op *o, Shape *s)
{
	static const char *const names[KINDS] = {"set", "slab", "gen", "bump"};
	char kind[8];

	if (sscanf(args, "%u %u %7s %u %u %u %u", &o->ctx, &o->id, kind, &s->min, &s->init, &s->max, &s->chunk) != 7)
		return false;
	while (s->kind < KINDS && strcmp(kind, names[s->kind]))
		s->kind++;
	/* The usual spelling of these sizes, without which the context cache is not used. */
	if (s->min == s->init)
		s->min = 0;
	return s->kind < KINDS;
}

static void load(Trace *t, const char *path)
{
	FILE *f = fopen(path, "r");
	char line[512];
	size_t lines = 0, creates = 0, shapes = 0;

	if (!f)
		elog(ERROR, "cannot open %s: %m", path);
	for (; fgets(line, sizeof line, f); lines++)
		creates += line[0] == 'c';
	rewind(f);
	t->ops = table(lines, sizeof(Op));
	t->shapes = table(creates, sizeof(Shape));
	while (fgets(line, sizeof line, f))
	{
		const char *args = line + 1;
		Op o = {0};
		bool ok = false;

		switch (line[0])
		{
			case '#': case 'm': continue;
			case 'a': o.code = ALLOC; ok = sscanf(args, "%u %u %u", &o.ctx, &o.id, &o.size) == 3; break;
			case 'f': o.code = FREE; ok = sscanf(args, "%u", &o.id) == 1; break;
			case 'r': o.code = REALLOC; ok = sscanf(args, "%u %u", &o.id, &o.size) == 2; break;
			case 'x': o.code = RESET; ok = sscanf(args, "%u", &o.ctx) == 1; break;
			case 'd': o.code = DELETE; ok = sscanf(args, "%u", &o.ctx) == 1; break;
			case 'p': o.code = MOVE; ok = sscanf(args, "%u %u", &o.ctx, &o.id) == 2; break;
			case 'c': o.code = CREATE; o.size = shapes++; ok = parse_create(args, &o, &t->shapes[o.size]); break;
		}
		if (!ok)
			elog(ERROR, "bad trace line: %s", line);
		t->last_ctx = Max(t->last_ctx, o.ctx);
		t->last_id = Max(t->last_id, o.id);
		t->ops[t->n++] = o;
	}
	fclose(f);
	t->ctx = table(t->last_ctx, sizeof(MemoryContext));
	t->ptr = table(t->last_id, sizeof(void *));
}

static pg_attribute_always_inline MemoryContext create(MemoryContext parent, const Shape *s)
{
	if (s->kind == SET)
		return AllocSetContextCreateInternal(parent, "replay", s->min, s->init, s->max);
	if (s->kind == SLAB)
		return SlabContextCreate(parent, "replay", s->init, s->chunk);
	if (s->kind == GEN)
		return GenerationContextCreate(parent, "replay", s->min, s->init, s->max);
	return BumpContextCreate(parent, "replay", s->min, s->init, s->max);
}

static pg_attribute_always_inline void step(const Op *o, MemoryContext *ctx, void **ptr, const Shape *shapes)
{
	void *p;

	if (o->code == ALLOC)
	{
		ptr[o->id] = p = MemoryContextAlloc(ctx[o->ctx], o->size);
		if (o->size)
			TOUCH(p);
	}
	else if (o->code == FREE)
		pfree(ptr[o->id]);
	else switch (o->code)
	{
		case REALLOC: ptr[o->id] = p = repalloc(ptr[o->id], o->size); if (o->size) TOUCH(p); break;
		case CREATE: ctx[o->ctx] = create(ctx[o->id], &shapes[o->size]); break;
		case RESET: MemoryContextReset(ctx[o->ctx]); break;
		case DELETE: MemoryContextDelete(ctx[o->ctx]); break;
		case MOVE: MemoryContextSetParent(ctx[o->ctx], ctx[o->id]); break;
	}
}

OPAQUE static void loop_trace(void *arg)
{
	const Trace t = *(Trace *) arg;

	for (const Op *o = t.ops, *end = o + t.n; o < end; o++)
		step(o, t.ctx, t.ptr, t.shapes);
}

/* One more pass, which finds the most bytes that the contexts below the root hold. */
static Size peak_held(Trace *t)
{
	Size peak = 0;

	for (const Op *o = t->ops; o < t->ops + t->n; o++)
	{
		Size held;

		step(o, t->ctx, t->ptr, t->shapes);
		held = MemoryContextMemAllocated(t->ctx[0], true) - t->ctx[0]->mem_allocated;
		peak = Max(peak, held);
	}
	if (t->ctx[0]->firstchild)
		elog(ERROR, "the trace leaves contexts behind");
	return peak;
}

/* replay(path text, passes int) */
PG_FUNCTION_INFO_V1(replay);
Datum replay(PG_FUNCTION_ARGS)
{
	Trace t = {0};
	double ns;

	load(&t, text_to_cstring(PG_GETARG_TEXT_PP(0)));
	t.ctx[0] = AllocSetContextCreate(CurrentMemoryContext, "root", ALLOCSET_SMALL_SIZES);
	ns = best(PG_GETARG_INT32(1), loop_trace, &t);
	printf("\n@@ ops=%zu ns=%f peak=%zu\n", t.n, ns / t.n, peak_held(&t));
	PG_RETURN_VOID();
}

/* ---------------- create, allocate, delete ---------------- */

typedef struct { MemoryContext root; Shape shape; int n, size; } Cycle;

OPAQUE static void loop_create(void *arg)
{
	const Cycle c = *(Cycle *) arg;

	for (int i = c.n; i; i--)
		MemoryContextDelete(AllocSetContextCreateInternal(c.root, "loop", c.shape.min, c.shape.init, c.shape.max));
}

OPAQUE static void loop_create_alloc(void *arg)
{
	const Cycle c = *(Cycle *) arg;

	for (int i = c.n; i; i--)
	{
		MemoryContext cx = AllocSetContextCreateInternal(c.root, "loop", c.shape.min, c.shape.init, c.shape.max);
		MemoryContext old = MemoryContextSwitchTo(cx);

		TOUCH(palloc(c.size));
		MemoryContextSwitchTo(old);
		MemoryContextDelete(cx);
	}
}

/* cycle(cached bool, size int, n int) */
PG_FUNCTION_INFO_V1(cycle);
Datum cycle(PG_FUNCTION_ARGS)
{
	Cycle c = {
		.root = AllocSetContextCreate(CurrentMemoryContext, "root", ALLOCSET_SMALL_SIZES),
		.shape = {SET, ALLOCSET_DEFAULT_SIZES, 0},
		.size = PG_GETARG_INT32(1),
		.n = PG_GETARG_INT32(2),
	};

	/* This minimum gives the same blocks, but bypasses the context cache. */
	if (!PG_GETARG_BOOL(0))
		c.shape.min = c.shape.init;
	printf("\n@@ ns=%f\n", best(1, c.size ? loop_create_alloc : loop_create, &c) / c.n);
	PG_RETURN_VOID();
}
