#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define FIRST_MAPPED_ADDRESS 4096

const char *fuzz_file(const uint8_t *data, size_t size)
{
	static int fd = -1;
	static char *path;
	if (!path) {
		fd = memfd_create("input", 0);
		path = g_strdup_printf("/proc/self/fd/%d", fd);
	}
	g_assert_true(ftruncate(fd, (off_t)size) == 0 &&
		      pwrite(fd, data, size, 0) == (ssize_t)size);
	return path;
}

static const uint8_t *memory;
static size_t memory_size;

void fuzz_memory(const uint8_t *data, size_t size)
{
	memory = data;
	memory_size = size;
}

/* The linker sends calls of memory_read() here. */
bool __wrap_memory_read(int memory_fd, uint64_t address, void *to, size_t size)
{
	if (address < FIRST_MAPPED_ADDRESS || address > INT64_MAX || size >= memory_size)
		return false;
	size_t start = address % memory_size;
	size_t first = MIN(size, memory_size - start);
	memcpy(to, memory + start, first);
	memcpy((char *)to + first, memory, size - first);
	return true;
}

const struct cpython_version *fuzz_version(uint8_t choice)
{
	const struct cpython_version *version = cpython_versions;
	while (choice-- > 0)
		version = version[1].minor ? version + 1 : cpython_versions;
	return version;
}

struct py_layout fuzz_layout(const struct cpython_version *version, const uint8_t *data,
			     size_t size)
{
	struct py_layout py = version->layout;
	size_t next = 0;
	for (const struct debug_field *field = version->debug_fields;
	     field->position && next < size; field++)
		((uint8_t *)&py)[field->layout_offset] = data[next++];
	py.runtime = FIRST_MAPPED_ADDRESS;
	py.code_type = 0xc0de;
	py.frame_bytes = py.code_bytes = UINT8_MAX;
	return py;
}
