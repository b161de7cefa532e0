/* The frame walker, and the code objects and strings that it copies out. */
#include "cpython/remote_walk.h"
#include "fuzz.h"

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
	code_table_destroy(codes);
	return 0;
}
