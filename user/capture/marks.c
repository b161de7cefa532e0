#include "capture/marks.h"

#include <fcntl.h>

#define MAX_MARKS 10000
/* A tuple's length is its first field. Its items come next, or from 3.14 after its hash. */
#define FIRST_WITH_TUPLE_HASH 14

GPtrArray *marks_read(const struct image *image)
{
	GPtrArray *marks = g_ptr_array_new_with_free_func(g_free);
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	int minor = image->runtime.interpreter->version->minor;
	struct object_reader reader = { memory_fd, minor, &image->config.layout };
	uint64_t module = object_imported_module(&reader, "scalene_bpf");
	uint64_t tuple = module ? object_module_get(&reader, module, "_profiled") : 0;
	uint64_t count = tuple ? object_word(&reader, object_field(&reader, tuple, 0)) : 0;
	unsigned first = minor >= FIRST_WITH_TUPLE_HASH ? 2 : 1;
	for (unsigned i = 0; i < count && count <= MAX_MARKS; i++) {
		uint64_t item = object_word(&reader, object_field(&reader, tuple, first + i));
		char *text = object_type(&reader, item) == image->runtime.types.string
				     ? object_long_string(&reader, item)
				     : NULL;
		if (text)
			g_ptr_array_add(marks, text);
	}
	return marks;
}
