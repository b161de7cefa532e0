#include "cpython/line_table.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t first_line = 0;
	if (size < sizeof(first_line))
		return 0;
	memcpy(&first_line, data, sizeof(first_line));
	for (int minor = 9; minor <= 11; minor++) {
		struct line_table *table = line_table_create(minor, data + sizeof(first_line),
							     size - sizeof(first_line), first_line);
		for (uint32_t index = 0; index < UINT32_MAX / 4; index = 3 * index + 1) {
			uint32_t line = line_table_find(table, index);
			g_assert_true(line <= INT32_MAX || line == first_line);
		}
		line_table_destroy(table);
	}
	return 0;
}
