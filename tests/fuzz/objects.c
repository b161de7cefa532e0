/* Dictionaries, sets, strings and asyncio's tasks in a target's memory. */
#include "cpython/asyncio.h"
#include "fuzz.h"

#define TASKS_READ 8

static void check_text(char *text)
{
	g_assert_true(!text || g_utf8_validate(text, -1, NULL));
	g_free(text);
}

static void read_tasks(struct asyncio *asyncio, const struct object_reader *reader)
{
	struct runtime runtime = { .types = { 0xc0, 0xc1, 0xc2, 0xc3, 0xc4 } };
	g_autoptr(GArray) tasks = asyncio_list_tasks(asyncio, reader);
	g_assert_true(tasks->len <= MAX_CONTAINER_SLOTS);
	for (guint i = 0; i < MIN(tasks->len, TASKS_READ); i++) {
		struct suspended_task task;
		if (asyncio_read_task(asyncio, reader, &runtime, g_array_index(tasks, uint64_t, i),
				      &task))
			check_text(asyncio_task_name(reader, &runtime, task.name));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const struct cpython_version *version = fuzz_version(data[0]);
	struct py_layout py = fuzz_layout(version, data + 1, size - 1);
	struct object_reader reader = { -1, version->minor, &py };
	fuzz_memory(data, size);

	check_text(object_long_string(&reader, py.runtime));
	object_dict_get(&reader, py.runtime, "a");
	object_first_attribute(&reader, py.runtime, "a");
	object_imported_module(&reader, "a");
	/* To find the tasks takes more luck than a fuzzer has, so it is told where they are. */
	read_tasks(&(struct asyncio){ .task_set = py.runtime }, &reader);
	read_tasks(&(struct asyncio){ .lists = { 8, 16, 24 }, .coro_offset = 96 }, &reader);
	return 0;
}
