#include "cpython/remote_walk.h"

#include "target/proc.h"
#include "walk_operations.h"

/* A running thread may change its frames under us. */
#define WALK_TRIES 4

/* Where glibc and musl keep a thread's id in what pthread_self() points to. */
#ifdef __x86_64__
static const unsigned tid_offsets[] = { 0x2d0, 0x30 };
#else
static const unsigned tid_offsets[] = { 0xd0, 0x20 };
#endif

static struct remote_walk *remote_of(struct walk *walk)
{
	G_STATIC_ASSERT(offsetof(struct remote_walk, walk) == 0);
	return (struct remote_walk *)walk;
}

WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	return memory_read(remote_of(walk)->memory_fd, address, to, size) ? 0 : -1;
}

WALK_INLINE struct settled *walk_settled(__u64 key)
{
	return NULL;
}

WALK_INLINE int walk_code_is_new(struct walk *walk)
{
	return !code_table_has(remote_of(walk)->codes, walk->code_id);
}

WALK_INLINE void walk_code_sent(struct walk *walk)
{
}

WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes)
{
	code_table_add(remote_of(walk)->codes, &walk->part);
	return code_table_is_full(remote_of(walk)->codes);
}

struct remote_walk *remote_walk_create(const struct py_layout *layout, uint64_t salt, int memory_fd,
				       struct code_table *codes)
{
	struct remote_walk *remote = g_new0(struct remote_walk, 1);
	remote->walk.py = *layout;
	remote->walk.salt = salt;
	remote->memory_fd = memory_fd;
	remote->codes = codes;
	return remote;
}

static void find_top_frame(struct walk *walk, uint64_t thread_pointer)
{
	walk->event = (struct event){ 0 };
	walk->thread_pointer = thread_pointer;
	if (!walk_accept_tstate(walk))
		walk_search_tstate(walk);
	walk_find_running_state(walk);
	if (walk->frame && walk_holds_gil(walk))
		walk->event.flags |= FLAG_HOLDS_GIL;
}

const struct event *remote_walk_thread(struct remote_walk *remote, uint64_t thread_pointer)
{
	find_top_frame(&remote->walk, thread_pointer);
	walk_frames(&remote->walk);
	walk_operation(&remote->walk);
	return &remote->walk.event;
}

/*
 * A coroutine that yields under us loses its link to its caller, and the stack then seems to begin
 * there. That would be a wrong caller, or a route without its mount. So a new root is seen twice.
 */
const struct event *remote_walk_running_thread(struct remote_walk *remote, uint64_t thread_pointer,
					       uint64_t *root)
{
	struct walk *walk = &remote->walk;
	struct event *event = &walk->event;
	uint64_t found = 0;
	for (int tries = 0; tries < WALK_TRIES; tries++) {
		find_top_frame(walk, thread_pointer);
		walk_frames(walk);
		if (event->flags & FLAG_UNREADABLE)
			continue;
		uint64_t earlier = found;
		found = event->depth && !(event->flags & FLAG_TRUNCATED)
				? FRAME_CODE_ID(walk->frames[event->depth - 1])
				: *root;
		if (found == *root || found == earlier) {
			*root = found;
			walk_operation(walk);
			return event;
		}
	}
	event->flags |= FLAG_UNREADABLE;
	return event;
}

const struct event *remote_walk_thread_addresses(struct remote_walk *remote,
						 uint64_t thread_pointer,
						 uint64_t addresses[MAX_FRAMES])
{
	struct walk *walk = &remote->walk;
	find_top_frame(walk, thread_pointer);
	memset(walk->met, 0, sizeof(walk->met));
	/* Any frame may have a shim under it, whose address the next one overwrites. */
	for (int i = 0; i <= 2 * MAX_FRAMES; i++) {
		if (walk->event.depth < MAX_FRAMES)
			addresses[walk->event.depth] = walk->frame;
		if (walk_next_frame(walk) != WALK_CONTINUE)
			break;
	}
	if (walk->frame && !(walk->event.flags & FLAG_UNREADABLE))
		walk->event.flags |= FLAG_TRUNCATED;
	return &walk->event;
}

GHashTable *remote_walk_thread_states(struct remote_walk *remote)
{
	struct walk *walk = &remote->walk;
	GHashTable *states = g_hash_table_new(NULL, NULL);
	walk->thread_pointer = UINT64_MAX; /* no thread's, so the search visits them all */
	walk->tstate = 0;
	walk->interp = walk_word(walk, walk->py.runtime + walk->py.runtime_interpreters);
	for (int i = 0; i < MAX_THREAD_STATES && walk_next_tstate(walk) == WALK_CONTINUE; i++)
		g_hash_table_insert(
			states, (void *)walk_word(walk, walk->tstate + walk->py.tstate_thread_id),
			(void *)walk->tstate);
	return states;
}

GHashTable *remote_walk_python_threads(struct remote_walk *remote, const struct libc *libc)
{
	GHashTable *threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) states = remote_walk_thread_states(remote);
	unsigned offset = tid_offsets[!libc->is_glibc && libc->module.file];
	GHashTableIter iterator;
	void *pthread = NULL;
	void *tstate = NULL;
	g_hash_table_iter_init(&iterator, states);
	while (g_hash_table_iter_next(&iterator, &pthread, &tstate)) {
		struct python_thread thread = { (uintptr_t)pthread, (uintptr_t)tstate };
		pid_t tid = 0;
		if (memory_read(remote->memory_fd, thread.pthread + offset, &tid, sizeof(tid)))
			g_hash_table_insert(threads, GINT_TO_POINTER(tid),
					    g_memdup2(&thread, sizeof(thread)));
	}
	return threads;
}

struct event *remote_walk_frames(struct remote_walk *remote, const uint64_t *frames, unsigned count)
{
	struct walk *walk = &remote->walk;
	walk->event = (struct event){ 0 };
	walk->search.met = 0;
	while (count-- > 0) {
		walk->frame = frames[count];
		walk_next_frame(walk);
	}
	walk_operation(walk);
	return &walk->event;
}

void remote_walk_code(struct remote_walk *remote, uint64_t address, uint64_t id)
{
	struct walk *walk = &remote->walk;
	if (walk_identify_code(walk, address) != 0)
		return;
	/* An id made from names that were unreadable then cannot be checked; a versioned one can.
	 */
	if (walk->code_id != id && walk->py.code_version &&
	    FIELD32(walk->code, walk->py.code_version))
		return;
	walk->code_id = id;
	walk_send_code(walk, address);
}
