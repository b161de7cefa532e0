/* The frame walker, the search for an operation, and the code and strings that they copy out. */
#include "cpython/remote_walk.h"
#include "fuzz.h"
#include "target/proc.h"
#include "walk_operations.h"

#define SEARCHES 8

WALK_INLINE long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	return memory_read(-1, address, to, size) ? 0 : -1;
}

WALK_INLINE struct settled *walk_settled(__u64 key)
{
	return NULL;
}

WALK_INLINE int walk_code_is_new(struct walk *walk)
{
	return 1;
}

WALK_INLINE void walk_code_sent(struct walk *walk)
{
}

WALK_INLINE long walk_send_part(struct walk *walk, __u32 data_bytes)
{
	code_table_add(((struct remote_walk *)walk)->codes, &walk->part);
	return 0;
}

/* No input would hit on a framework's frames, so its last words choose a step and the objects. */
static void search_from_any_step(struct remote_walk *remote, const uint8_t *words)
{
	uint64_t chosen[4];
	memcpy(chosen, words, sizeof(chosen));
	struct walk *walk = &remote->walk;
	walk->event = (struct event){ 0 };
	walk->search.met = 1;
	walk->search.kept[0] =
		(struct dispatch_frame){ chosen[0], chosen[1], (chosen[2] >> 3) % DISPATCH_STEPS };
	walk->search.object = chosen[3];
	walk_operation(walk);
	const struct operation_pieces *name =
		code_table_find_operation(remote->codes, walk->event.operation);
	for (char **text = name ? name->texts : NULL; text && *text; text++)
		g_assert_true(g_utf8_validate(*text, -1, NULL));
}

static void check(const struct remote_walk *remote)
{
	g_assert_true(remote->walk.event.depth <= MAX_FRAMES);
	for (unsigned i = 0; i < remote->walk.event.depth; i++) {
		uint64_t frame = remote->walk.frames[i];
		const struct code *code = code_table_find(remote->codes, FRAME_CODE_ID(frame));
		if (code) {
			g_assert_true(g_utf8_validate(code->name, -1, NULL) && code->filename);
			line_table_find(code->lines, FRAME_INDEX(frame));
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const struct cpython_version *version = fuzz_version(data[0]);
	struct py_layout py = fuzz_layout(version, data + 1, size - 1);
	fuzz_memory(data, size);
	struct code_table *codes = code_table_create(version->minor);
	g_autofree struct remote_walk *remote = remote_walk_create(&py, 1, -1, codes);

	g_autoptr(GHashTable) states = remote_walk_thread_states(remote);
	g_autoptr(GList) threads = g_hash_table_get_keys(states);
	remote_walk_thread(remote, threads ? (uintptr_t)threads->data : 0);
	check(remote);
	uint64_t frames[] = { py.runtime, py.runtime + 8 };
	remote_walk_frames(remote, frames, G_N_ELEMENTS(frames));
	check(remote);
	remote_walk_code(remote, py.runtime, 1);
	for (size_t back = 32; back <= MIN(size, 32UL * SEARCHES); back += 32)
		search_from_any_step(remote, data + size - back);
	code_table_destroy(codes);
	return 0;
}
