#include "cpython/remote_walk.h"

#include "target/proc.h"
#include "walker.h"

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
	return !code_table_find(remote_of(walk)->codes, walk->code_id);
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

const struct event *remote_walk_thread(struct remote_walk *remote, uint64_t thread_pointer)
{
	struct walk *walk = &remote->walk;
	walk->event = (struct event){ 0 };
	walk->thread_pointer = thread_pointer;
	if (!walk_accept_tstate(walk))
		walk_search_tstate(walk);
	if (walk->frame && walk_holds_gil(walk))
		walk->event.flags |= FLAG_HOLDS_GIL;
	walk_frames(walk);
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

struct event *remote_walk_frames(struct remote_walk *remote, const uint64_t *frames, unsigned count)
{
	struct walk *walk = &remote->walk;
	walk->event = (struct event){ 0 };
	while (count-- > 0) {
		walk->frame = frames[count];
		walk_next_frame(walk);
	}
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
