#include "cpython/line_table.h"

#include "shared.h"
#include "util/util.h"

#define NO_LINE_STEP (-128) /* 3.10 */

/* The kinds of entry from 3.11. Those below the first leave the line as it is. */
enum {
	KIND_ONE_LINE = 10,
	KIND_NO_COLUMNS = 13,
	KIND_LONG = 14,
};

struct run {
	uint32_t first_index;
	uint32_t line;
};

struct line_table {
	uint32_t first_line;
	size_t count;
	struct run runs[];
};

static void add_run(struct line_table *table, uint64_t index, int64_t line)
{
	/* A module's first instruction is on line 0. */
	struct run run = { (uint32_t)MIN(index, UINT32_MAX), table->first_line };
	if (line != 0)
		run.line = line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
	if (!table->count || table->runs[table->count - 1].line != run.line)
		table->runs[table->count++] = run;
}

/* 3.8 and 3.9: step forward in the bytecode, then change the line. */
static void decode_lnotab(struct line_table *table, const uint8_t *bytes, size_t size)
{
	uint64_t offset = 0;
	int64_t line = table->first_line;
	for (size_t i = 0; i + 1 < size; i += 2) {
		offset += bytes[i];
		line += (int8_t)bytes[i + 1];
		add_run(table, offset / 2, line);
	}
}

/* 3.10: change the line, which then holds for a range of bytes. */
static void decode_ranges(struct line_table *table, const uint8_t *bytes, size_t size)
{
	uint64_t offset = 0;
	int64_t line = table->first_line;
	for (size_t i = 0; i + 1 < size; i += 2) {
		if ((int8_t)bytes[i + 1] != NO_LINE_STEP) {
			line += (int8_t)bytes[i + 1];
			if (bytes[i])
				add_run(table, offset / 2, line);
		}
		offset += bytes[i];
	}
}

static int64_t signed_varint(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size && i < 6; i++) {
		value |= (uint64_t)(bytes[i] & 0x3f) << 6 * i;
		if (!(bytes[i] & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: only the first byte of an entry has its top bit set, so columns need no parsing. */
static void decode_locations(struct line_table *table, const uint8_t *bytes, size_t size)
{
	uint64_t index = 0;
	int64_t line = table->first_line;
	for (size_t i = 0; i < size; i++) {
		if (!(bytes[i] & 0x80))
			continue;
		int kind = bytes[i] >> 3 & 15;
		if (kind == KIND_NO_COLUMNS || kind == KIND_LONG)
			line += signed_varint(bytes + i + 1, size - i - 1);
		else if (kind >= KIND_ONE_LINE && kind < KIND_NO_COLUMNS)
			line += kind - KIND_ONE_LINE;
		add_run(table, index, line);
		index += (bytes[i] & 7) + 1;
	}
}

struct line_table *line_table_create(int minor, const uint8_t *bytes, size_t size,
				     uint32_t first_line)
{
	/* No byte begins more than one run. */
	struct line_table *table = g_malloc(sizeof(*table) + size * sizeof(*table->runs));
	*table = (struct line_table){ .first_line = first_line };
	if (minor < 10)
		decode_lnotab(table, bytes, size);
	else if (minor == 10)
		decode_ranges(table, bytes, size);
	else
		decode_locations(table, bytes, size);
	return g_realloc(table, sizeof(*table) + table->count * sizeof(*table->runs));
}

void line_table_destroy(struct line_table *table)
{
	g_free(table);
}

uint32_t line_table_find(const struct line_table *table, uint32_t index)
{
	const struct run *runs = table->runs;
	size_t low = 0;
	for (size_t high = index == FRAME_NOT_STARTED ? 0 : table->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (runs[middle].first_index <= index)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? runs[low - 1].line : table->first_line;
}
