/* The columns of figures that every table of the text report shares. */
#ifndef SCALENE_REPORT_TEXT_COLUMNS_H
#define SCALENE_REPORT_TEXT_COLUMNS_H

#include "report/terminal.h"

/* Smaller figures are left blank. */
#define NOTABLE_PERCENT 0.5
#define NOTABLE_MB 0.5

enum column {
	COLUMN_BAR = 1 << 0,
	COLUMN_CPU = 1 << 1,
	COLUMN_PYTHON = 1 << 2,
	COLUMN_NATIVE = 1 << 3,
	COLUMN_SYSTEM = 1 << 4,
	COLUMN_WAIT = 1 << 5,
	COLUMN_PEAK = 1 << 6,
	COLUMN_HELD = 1 << 7,
	COLUMN_ALLOCATED = 1 << 8,
	COLUMN_FOR_PYTHON = 1 << 9,
	COLUMN_TIMELINE = 1 << 10,
	COLUMN_COPIED = 1 << 11,
	COLUMN_GIL = 1 << 12,
	COLUMN_GC = 1 << 13,
	COLUMN_AWAIT = 1 << 14,
	COLUMN_TASKS = 1 << 15,
	COLUMN_GIL_BLOCKING = 1 << 16,
	COLUMN_GPU = 1 << 17,
	COLUMN_GPU_MEMORY = 1 << 18,
};
#define SHARE_COLUMNS (COLUMN_PYTHON | COLUMN_NATIVE | COLUMN_SYSTEM)
#define MEMORY_COLUMNS                                                                             \
	(COLUMN_PEAK | COLUMN_HELD | COLUMN_ALLOCATED | COLUMN_FOR_PYTHON | COLUMN_TIMELINE |      \
	 COLUMN_COPIED)
#define GPU_COLUMNS (COLUMN_GPU | COLUMN_GPU_MEMORY)

/* The columns in which this row has something to show. */
unsigned columns_in_use(const struct terminal *terminal, const struct profile *profile,
			const struct row *row);
/* Those of them that earn the row a place under the user's thresholds. */
unsigned columns_over_threshold(const struct terminal *terminal, const struct profile *profile,
				const struct row *row);
/* Drops the least important columns until the rest take at most `room`. */
unsigned columns_fit(unsigned columns, int room);

void columns_put_headings(struct terminal *terminal, unsigned columns);
/* `row` may be NULL, for a line with no figures. */
void columns_put_row(struct terminal *terminal, unsigned columns, const struct profile *profile,
		     const struct row *row);

/* A size, after "~" if it is an estimate or "≥" if it is a lower bound. */
char *format_marked_size(const struct profile *profile, const struct figures *figures,
			 enum metric metric);

#endif
