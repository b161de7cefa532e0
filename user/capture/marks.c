#include "capture/marks.h"

#define MAX_MARKS 10000
/* A tuple's length is its first field. Its items come next, or from 3.14 after its hash. */
#define FIRST_WITH_TUPLE_HASH 14

GPtrArray *marks_read(const struct process *process)
{
	GPtrArray *marks = g_ptr_array_new_with_free_func(g_free);
	SCOPED_FD int memory_fd = process_open_memory(process);
	struct object_reader reader = process_object_reader(process, memory_fd);
	uint64_t module = object_imported_module(&reader, "scalene_bpf");
	uint64_t tuple = module ? object_module_get(&reader, module, "_profiled") : 0;
	uint64_t count = tuple ? object_word(&reader, object_field(&reader, tuple, 0)) : 0;
	unsigned first = reader.minor >= FIRST_WITH_TUPLE_HASH ? 2 : 1;
	for (unsigned i = 0; i < count && count <= MAX_MARKS; i++) {
		uint64_t item = object_word(&reader, object_field(&reader, tuple, first + i));
		char *text = object_type(&reader, item) == process->runtime.types.string
				     ? object_long_string(&reader, item)
				     : NULL;
		if (text)
			g_ptr_array_add(marks, text);
	}
	return marks;
}
