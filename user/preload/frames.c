/*
 * A thread's own frames are whole whenever it allocates, since tracemalloc reads them then too, and
 * they keep their code objects alive. But a program that has damaged them must not crash on our
 * account, so the kernel is asked about each page before its first read.
 */
#include "preload/frames.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "cpython/layout.h"
#include "preload/home.h"
#define WALK_OWN_MEMORY
#include "walk_operations.h"

#define WALKS 16 /* threads that may be interrupted in one at the same time */
#define SENT_CODES 8192
#define SETTLED_ENTRIES 2048
#define KNOWN_PAGES 2048
/* Each page that a brief fork touches costs it two faults, so at first it uses less of each table.
 */
#define YOUTH_NS 50000000
#define YOUNG_TABLE_BYTES 4096
#define PATIENCE_MS 200
#define FILTER_CHECK_NS 100000000

#define WEAK __attribute__((weak, visibility("default")))
extern WEAK char _PyRuntime[], PyCode_Type[];
extern WEAK const unsigned long Py_Version; /* from 3.11 */
WEAK const char *Py_GetVersion(void);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK void _Py_ForgetReference(void *object);

static struct py_layout layout;
static bool has_gil;
static struct walking {
	_Atomic uint64_t readable[KNOWN_PAGES];
	_Atomic uint64_t sent[SENT_CODES];
	struct settled settled[SETTLED_ENTRIES];
	atomic_bool has_lasted;
	struct walk walks[WALKS];
} * walking;

#define ENTRY(table, key)                                                                          \
	(&walking->table[(key) &                                                                   \
			 ((walking->has_lasted ? sizeof(walking->table) : YOUNG_TABLE_BYTES) /     \
				  sizeof(*walking->table) -                                        \
			  1)])

atomic_int frames_walks_under_way;

/* This call reads its mask before it looks at the request, which is one that does not exist. */
static __attribute__((noinline)) bool kernel_can_read(uint64_t page)
{
	return syscall(SYS_rt_sigprocmask, -1, page * SMALLEST_PAGE_BYTES, NULL,
		       sizeof(uint64_t)) != 0 &&
	       errno != EFAULT;
}

static inline bool is_readable(uint64_t address)
{
	uint64_t page = address / SMALLEST_PAGE_BYTES;
	_Atomic uint64_t *known = ENTRY(readable, page);
	if (UNLIKELY(atomic_load_explicit(known, memory_order_relaxed) != page)) {
		if (!kernel_can_read(page))
			return false;
		atomic_store_explicit(known, page, memory_order_relaxed);
	}
	return page != 0;
}

static __attribute__((noinline)) long copy_through_kernel(void *to, size_t size, uint64_t address)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)address, size };
	return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0) !=
	       (long)size;
}

/* No read is longer than a page. */
WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	if (UNLIKELY(walk->search.may_be_freed))
		return copy_through_kernel(to, size, address);
	if (size && (!is_readable(address) || !is_readable(address + size - 1)))
		return -1;
	copy_bytes(to, (const void *)address, size);
	return 0;
}

WALK_INLINE struct settled *walk_settled(__u64 key)
{
	return ENTRY(settled, key);
}

WALK_INLINE int walk_code_is_new(struct walk *walk)
{
	return *ENTRY(sent, walk->code_id) != walk->code_id;
}

WALK_INLINE void walk_code_sent(struct walk *walk)
{
	*ENTRY(sent, walk->code_id) = walk->code_id;
}

WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes)
{
	struct preload_ring *ring = channel_ring();
	return !ring || !channel_send(ring, &walk->part, CODE_PART_HEADER_BYTES + data_bytes,
				      SHARE_OF_BLOCKS);
}

bool frames_start(void)
{
	if (!_PyRuntime || !PyCode_Type || !Py_GetVersion || !PyGILState_GetThisThreadState ||
	    strncmp(Py_GetVersion(), "3.", 2) != 0)
		return false;
	struct cpython_build build = { .minor = (int)strtol(Py_GetVersion() + 2, NULL, 10),
				       .hex = &Py_Version ? (uint32_t)Py_Version : 0,
				       .traces_references = _Py_ForgetReference != NULL,
				       .runtime = (const uint64_t *)_PyRuntime };
	const struct cpython_version *version = NULL;
	if (layout_learn(&build, &version, &layout))
		return false;
	has_gil = !version->free_threaded;
	layout.runtime = (uintptr_t)_PyRuntime;
	layout.code_type = (uintptr_t)PyCode_Type;
	walking = pages_wiped_on_fork(sizeof(*walking));
	return walking;
}

void frames_after_fork(void)
{
	frames_walks_under_way = 0;
}

bool frames_thread_has_state(void)
{
	return PyGILState_GetThisThreadState();
}

bool frames_interpreter_is_finalizing(void)
{
	return *(const _Atomic uint64_t *)(layout.runtime + layout.runtime_finalizing);
}

void frames_let_walks_end(void)
{
	for (int waited = 0; frames_walks_under_way > 0 && frames_interpreter_is_finalizing();
	     waited++) {
		if (waited == PATIENCE_MS)
			frames_walks_under_way = 0;
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
}

/* Before 3.12 a thread's own state stays the first one while it is in a sub-interpreter. */
static uint64_t running_state(struct walk *walk)
{
	uint64_t own = (uintptr_t)PyGILState_GetThisThreadState();
	uint64_t with_gil =
		layout.tstate_status ? 0 : walk_word(walk, layout.runtime + layout.runtime_current);
	return with_gil && with_gil != own &&
			       walk_word(walk, with_gil + layout.tstate_interp) !=
				       walk_word(walk, own + layout.tstate_interp) &&
			       walk_word(walk, with_gil + layout.tstate_thread_id) ==
				       (uintptr_t)pthread_self()
		       ? with_gil
		       : own;
}

static bool holds_gil(struct walk *walk, uint64_t state)
{
	return has_gil &&
	       (layout.tstate_status
			? walk_word(walk, state + layout.tstate_status) & STATUS_ACTIVE
			: walk_word(walk, layout.runtime + layout.runtime_current) == state);
}

static bool may_copy_through_kernel(uint64_t time_ns)
{
	static _Atomic uint64_t allowed_until_ns;
	static _Atomic bool is_refused;
	if (!is_refused && time_ns >= allowed_until_ns) {
		is_refused = home_has_new_filter();
		allowed_until_ns = time_ns + FILTER_CHECK_NS;
	}
	return !is_refused;
}

/*
 * An operation's name lies in objects that other threads can reach. Unless the GIL keeps them out,
 * one could be freed and unmapped under us, so the kernel does the reading.
 */
static void add_operation(struct walk *walk, uint64_t state)
{
	if (!walk->search.met)
		return;
	bool may_be_freed = !holds_gil(walk, state);
	if (may_be_freed && !may_copy_through_kernel(walk->event.time_ns))
		return;
	walk->search.may_be_freed = may_be_freed;
	walk_operation(walk);
	walk->search.may_be_freed = false;
}

static void add_frames(struct walk *walk)
{
	frames_walks_under_way++;
	uint64_t state = frames_interpreter_is_finalizing() ? 0 : running_state(walk);
	walk->frame = state ? walk_word(walk, state + layout.tstate_frame) : 0;
	if (walk->frame && layout.has_cframe)
		walk->frame = walk_word(walk, walk->frame + layout.cframe_frame);
	walk_frames(walk);
	add_operation(walk, state);
	frames_walks_under_way--;
}

bool frames_send(struct preload_ring *ring, const struct event *event)
{
	struct walk *walk = walking->walks;
	while (__atomic_exchange_n(&walk->in_use, 1, __ATOMIC_ACQUIRE))
		if (++walk == walking->walks + WALKS)
			return false;
	if (!walking->has_lasted && event->time_ns - ring->start_ns > YOUTH_NS)
		walking->has_lasted = true;
	walk->py = layout;
	walk->salt = (uint64_t)ring->code_salt << 32;
	walk->event = *event;
	add_frames(walk);
	bool sent = channel_send(ring, &walk->event,
				 sizeof(*event) + walk->event.depth * sizeof(*walk->frames),
				 SHARE_OF_BLOCKS);
	__atomic_store_n(&walk->in_use, 0, __ATOMIC_RELEASE);
	return sent;
}
