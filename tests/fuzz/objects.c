/* Ordinary objects, variables, locks and asyncio's tasks in a target's memory. */
#include "cpython/asyncio.h"
#include "cpython/frame_values.h"
#include "cpython/locks.h"
#include "cpython/short_value.h"
#include "dump/lock_names.h"
#include "fuzz.h"

#define TASKS_READ 8
#define VALUES_READ 32
#define MAX_VALUE_BYTES 2048

static void check_text(char *text)
{
	g_assert_true(!text || g_utf8_validate(text, -1, NULL));
	g_free(text);
}

static void read_tasks(struct asyncio *asyncio, const struct object_reader *reader)
{
	struct runtime runtime = { .types = { .coroutine = 0xc0,
					      .generator = 0xc1,
					      .generator_step = 0xc2,
					      .string = 0xc3,
					      .integer = 0xc4 } };
	g_autoptr(GArray) tasks = asyncio_list_tasks(asyncio, reader);
	g_assert_true(tasks->len <= MAX_CONTAINER_SLOTS);
	for (guint i = 0; i < MIN(tasks->len, TASKS_READ); i++) {
		struct suspended_task task;
		if (asyncio_read_task(asyncio, reader, &runtime, g_array_index(tasks, uint64_t, i),
				      &task))
			check_text(asyncio_task_name(reader, &runtime, task.name));
		struct inspected_task inspected;
		asyncio_inspect_task(asyncio, reader, &runtime, g_array_index(tasks, uint64_t, i),
				     &inspected);
	}
}

static void read_value(const struct object_reader *reader, uint64_t object)
{
	g_autofree char *value = short_value(reader, object);
	g_autofree char *safe = printable(value);
	g_assert_true(strcmp(value, safe) == 0 && strlen(value) <= MAX_VALUE_BYTES);
	g_array_unref(object_attributes(reader, object));
	lock_behind(reader, object);
	lock_at_futex(reader, object_word(reader, object), object);
	lock_at_futex(reader, object + 8, object);
}

static void read_frame(const struct object_reader *reader, uint64_t frame, uint32_t index)
{
	g_array_unref(frame_context_managers(reader, frame, index));
	frame_mentions(reader, frame, "a");
	uint64_t lock = object_word(reader, frame) | 8;
	check_text(lock_name_in(reader, frame, lock));
	g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_hash_table_add(locks, GSIZE_TO_POINTER(lock));
	g_array_unref(lock_releases_in(reader, frame, locks, seen));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const struct cpython_version *version = fuzz_version(data[0]);
	struct py_layout py = fuzz_layout(version, data + 1, size - 1);
	struct object_reader reader = object_reader_for(-1, version, &py);
	fuzz_memory(data, size);

	check_text(object_long_string(&reader, py.runtime));
	object_dict_get(&reader, py.runtime, "a");
	object_attribute(&reader, py.runtime, "a");
	object_imported_module(&reader, "a");
	for (uint64_t i = 0; i < VALUES_READ; i++)
		read_value(&reader, py.runtime + 8 * i);
	read_frame(&reader, py.runtime, data[size - 1]);
	/* To find the tasks takes more luck than a fuzzer has, so it is told where they are. */
	read_tasks(&(struct asyncio){ .task_set = py.runtime }, &reader);
	read_tasks(&(struct asyncio){ .lists = { 8, 16, 24 }, .coro_offset = 96 }, &reader);
	return 0;
}
