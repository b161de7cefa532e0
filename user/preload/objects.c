#include "preload/objects.h"

#include <errno.h>
#include <string.h>

#include "preload/reports.h"

/* A request of this size goes to malloc, whose free we see. So pymalloc's needs no wrapper. */
#define PROMOTED_BYTES (MAX_SMALL_OBJECT_BYTES + 1)
/* pymalloc serves one size from each pool, and states that size's index in the pool's header. */
#define POOL_SIZE_INDEX_AT 36
#define SMALL_ARENA_BYTES (256 << 10)
#define POOLS_PER_ARENA 64
#define LARGE_POOL_BYTES (16 << 10)

enum domain {
	DOMAIN_MEM = 1,
	DOMAIN_OBJECT,
};

struct allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

struct arena_allocator {
	void *context;
	void *(*alloc)(void *context, size_t size);
	void (*free)(void *context, void *arena, size_t size);
};

#define WEAK __attribute__((weak, visibility("default")))
WEAK const char *_PyMem_GetCurrentAllocatorName(void);
WEAK int PyGILState_Check(void);
WEAK void PyMem_GetAllocator(enum domain domain, struct allocator *allocator);
WEAK void PyMem_SetAllocator(enum domain domain, struct allocator *allocator);
WEAK void PyObject_GetArenaAllocator(struct arena_allocator *allocator);
WEAK void PyObject_SetArenaAllocator(struct arena_allocator *allocator);

static struct allocator given[DOMAIN_OBJECT + 1], wrapped[DOMAIN_OBJECT + 1];
static struct arena_allocator given_arenas;
static enum object_view view;
static size_t pool_bytes; /* 0 until an arena shows it */

/* Our wrappers leave by tail calls, so the real caller is not known. Any of Python's will do. */
#define INTERPRETER ((uintptr_t)given_arenas.alloc)
/* pymalloc has the same functions in both domains. */
#define PYMALLOC (given[DOMAIN_OBJECT])

/* Returns 0 unless the block was pymalloc's, and its pool is still there. */
static size_t size_in_pool(const void *block, unsigned releases_before)
{
	if (!block || !pool_bytes || reports_releases != releases_before)
		return 0;
	uintptr_t pool = (uintptr_t)block & ~(pool_bytes - 1);
	return 16 * (*(const uint32_t *)(pool + POOL_SIZE_INDEX_AT) + (size_t)1);
}

static __attribute__((noinline)) void *pymalloc_slowly(void *context, void *old, size_t size,
						       bool zeroed)
{
	struct sample sample = sample_object(size, INTERPRETER);
	size_t asked = sample.scale ? PROMOTED_BYTES : size;
	unsigned releases = reports_releases;
	bool was_muted = reports_muted;
	reports_muted = true;
	void *block =
		zeroed ? PYMALLOC.calloc(context, 1, asked) : PYMALLOC.realloc(context, old, asked);
	reports_muted = was_muted;
	size_t growth = old ? 0 : size;
	size_t old_size = sample.scale ? size_in_pool(old, releases) : 0;
	if (old_size && size > old_size)
		growth = 16 * class_of_object(size) - old_size;
	report_block(sample, block, size, growth);
	objects_watch();
	return block;
}

static inline bool object_is_due(size_t size)
{
	return size <= MAX_SMALL_OBJECT_BYTES && sampling_is_due(class_of_object(size), size);
}

static void *pymalloc_malloc(void *context, size_t size)
{
	return object_is_due(size) ? pymalloc_slowly(context, NULL, size, false)
				   : PYMALLOC.malloc(context, size);
}

static void *pymalloc_calloc(void *context, size_t count, size_t size)
{
	/* The caller has checked that the product does not overflow. */
	return object_is_due(count * size) ? pymalloc_slowly(context, NULL, count * size, true)
					   : PYMALLOC.calloc(context, count, size);
}

static void *pymalloc_realloc(void *context, void *old, size_t size)
{
	if (size > MAX_SMALL_OBJECT_BYTES)
		return PYMALLOC.realloc(context, old, size);
	if (object_is_due(size))
		return pymalloc_slowly(context, old, size, false);
	/* A block from malloc stays there when it shrinks, and must not get a second chance. */
	bool was_muted = reports_muted;
	reports_muted = true;
	void *block = PYMALLOC.realloc(context, old, size);
	reports_muted = was_muted;
	return block;
}

/* mimalloc serves every size itself, and has other functions for each domain. */
static __attribute__((noinline)) void *mimalloc_slowly(const struct allocator *mimalloc, void *old,
						       size_t size, bool zeroed)
{
	struct sample sample = sample_block(size, INTERPRETER);
	void *block = zeroed ? mimalloc->calloc(mimalloc->context, 1, size)
		      : old  ? mimalloc->realloc(mimalloc->context, old, size)
			     : mimalloc->malloc(mimalloc->context, size);
	/* It moves a block whenever that grows past its room, so all of such a block is new. */
	report_block(sample, block, size, block == old ? 0 : size);
	objects_watch();
	return block;
}

static __attribute__((noinline)) void mimalloc_free_slowly(void *context, void *block,
							   const struct allocator *mimalloc)
{
	report_free(block);
	mimalloc->free(context, block);
}

#define MIMALLOC_WRAPPERS(name, mimalloc)                                                          \
	static void *name##_malloc(void *context, size_t size)                                     \
	{                                                                                          \
		return block_is_due(size) ? mimalloc_slowly(mimalloc, NULL, size, false)           \
					  : (mimalloc)->malloc(context, size);                     \
	}                                                                                          \
	static void *name##_calloc(void *context, size_t count, size_t size)                       \
	{                                                                                          \
		return block_is_due(count * size)                                                  \
			       ? mimalloc_slowly(mimalloc, NULL, count * size, true)               \
			       : (mimalloc)->calloc(context, count, size);                         \
	}                                                                                          \
	static void *name##_realloc(void *context, void *old, size_t size)                         \
	{                                                                                          \
		if (free_is_notable(old))                                                          \
			report_free(old);                                                          \
		return block_is_due(size) ? mimalloc_slowly(mimalloc, old, size, false)            \
					  : (mimalloc)->realloc(context, old, size);               \
	}                                                                                          \
	static void name##_free(void *context, void *block)                                        \
	{                                                                                          \
		if (free_is_notable(block))                                                        \
			mimalloc_free_slowly(context, block, mimalloc);                            \
		else                                                                               \
			(mimalloc)->free(context, block);                                          \
	}                                                                                          \
	static const struct allocator name = { NULL, name##_malloc, name##_calloc, name##_realloc, \
					       name##_free };
MIMALLOC_WRAPPERS(mimalloc_mem, &given[DOMAIN_MEM])
MIMALLOC_WRAPPERS(mimalloc_object, &given[DOMAIN_OBJECT])

/* Frames are kept in small pieces from here too. Like a thread's stack, those are not counted. */
static bool counts_as_mapping(size_t size)
{
	return view == OBJECTS_IN_ARENAS && size >= SMALL_ARENA_BYTES;
}

static void *arena_alloc(void *context, size_t size)
{
	bool was_muted = reports_muted;
	reports_muted = true;
	void *arena = given_arenas.alloc(context, size);
	reports_muted = was_muted;
	if (!pool_bytes && size >= SMALL_ARENA_BYTES)
		pool_bytes = LESSER(size / POOLS_PER_ARENA, LARGE_POOL_BYTES);
	if (arena && counts_as_mapping(size))
		report_mapping((struct mapping_change){
			.start = arena, .size = size, .caller = INTERPRETER, .is_arena = true });
	objects_watch();
	return arena;
}

static void arena_free(void *context, void *arena, size_t size)
{
	report_unmapping(arena, counts_as_mapping(size) ? size : 0);
	bool was_muted = reports_muted;
	reports_muted = true;
	given_arenas.free(context, arena, size);
	reports_muted = was_muted;
}

/* The context stays, so a thread that is part of the way into a call is not misled. */
static void wrap(enum domain domain, struct allocator wrappers)
{
	PyMem_GetAllocator(domain, &given[domain]);
	wrappers.context = given[domain].context;
	wrappers.free = wrappers.free ? wrappers.free : given[domain].free;
	wrapped[domain] = wrappers;
	PyMem_SetAllocator(domain, &wrappers);
}

/* Returns false while another wrapper, such as tracemalloc, lies over ours. */
static bool unwrap(enum domain domain)
{
	struct allocator current;
	PyMem_GetAllocator(domain, &current);
	if (current.malloc == wrapped[domain].malloc) {
		PyMem_SetAllocator(domain, &given[domain]);
		wrapped[domain].malloc = NULL;
	}
	return !wrapped[domain].malloc;
}

static void wrap_arenas(void)
{
	struct arena_allocator current;
	PyObject_GetArenaAllocator(&current);
	if (current.alloc == arena_alloc)
		return;
	given_arenas = current;
	PyObject_SetArenaAllocator(
		&(struct arena_allocator){ current.context, arena_alloc, arena_free });
}

/* Debug hooks are left alone: the collector knows by them where in a block an object starts. */
static enum object_view wrap_allocators(void)
{
	static const struct allocator pymalloc = { NULL, pymalloc_malloc, pymalloc_calloc,
						   pymalloc_realloc, NULL };
	const char *name = _PyMem_GetCurrentAllocatorName ? _PyMem_GetCurrentAllocatorName() : NULL;
	if (!name)
		return view ? view : OBJECTS_IN_ARENAS;
	if (strcmp(name, "pymalloc") == 0) {
		wrap(DOMAIN_MEM, pymalloc);
		wrap(DOMAIN_OBJECT, pymalloc);
		return OBJECTS_FROM_PYMALLOC;
	}
	if (strcmp(name, "mimalloc") == 0) {
		wrap(DOMAIN_MEM, mimalloc_mem);
		wrap(DOMAIN_OBJECT, mimalloc_object);
		return OBJECTS_FROM_MIMALLOC;
	}
	return strncmp(name, "malloc", strlen("malloc")) == 0 ? OBJECTS_FROM_MALLOC
							      : OBJECTS_IN_ARENAS;
}

enum watch {
	UNSETTLED,
	CHANGING,
	RESTING, /* only the arenas are wrapped */
	WATCHING,
};

void objects_watch(void)
{
	static _Atomic enum watch watch;
	if (reports_muted || !reports_have_started())
		return;
	/* An interpreter that is started again may have chosen afresh. */
	if (frames_interpreter_is_finalizing()) {
		watch = UNSETTLED;
		return;
	}
	int given_errno = errno;
	enum watch was = watch;
	enum watch wanted = reports_want_objects() ? WATCHING : RESTING;
	/* Once the program runs, only the GIL keeps it from changing the allocators meanwhile. */
	if (was == wanted || was == CHANGING || !frames_thread_has_state() ||
	    (was != UNSETTLED && !PyGILState_Check()) ||
	    !atomic_compare_exchange_strong(&watch, &was, CHANGING))
		return;
	wrap_arenas();
	if (wanted == WATCHING)
		report_object_view(view = wrap_allocators());
	else if (!unwrap(DOMAIN_MEM) || !unwrap(DOMAIN_OBJECT))
		wanted = WATCHING;
	/* If tracemalloc has started during a rest, we try again until it has stopped. */
	bool is_kept_out = view == OBJECTS_FROM_PYMALLOC && !wrapped[DOMAIN_OBJECT].malloc;
	watch = is_kept_out ? RESTING : wanted;
	errno = given_errno;
}
