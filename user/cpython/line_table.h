/* Maps instructions to source lines. Decodes only: it never touches the target. */
#ifndef SCALENE_CPYTHON_LINE_TABLE_H
#define SCALENE_CPYTHON_LINE_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct line_table;

/* `bytes` is co_lnotab or co_linetable of CPython 3.`minor`. It is untrusted and not kept. */
struct line_table *line_table_create(int minor, const uint8_t *bytes, size_t size,
				     uint32_t first_line);
void line_table_destroy(struct line_table *table);

/*
 * `index` counts two-byte code units. An instruction with no line gets the one before it, and
 * one outside the table gets the first line. Returns 0 if the table gives an impossible line.
 */
uint32_t line_table_find(const struct line_table *table, uint32_t index);

#endif
