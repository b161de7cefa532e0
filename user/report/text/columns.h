/* The columns of figures that every table of the text report shares. */
#ifndef SCALENE_REPORT_TEXT_COLUMNS_H
#define SCALENE_REPORT_TEXT_COLUMNS_H

#include "report/terminal.h"

/* Smaller figures are left blank. */
#define NOTABLE_PERCENT 0.5
#define NOTABLE_MB 0.5
/* A figure is marked as an estimate if more than this much of it may have been inferred. */
#define ESTIMATED_SHARE 0.05

/* A column is a metric that has a heading, or one of these, which are worked out from several. */
enum derived_column {
	COLUMN_PYTHON = METRICS,
	COLUMN_NATIVE,
	COLUMN_SYSTEM,
	/* Those three are shares of CPU and idle time, and these four of the CPU time alone. */
	COLUMN_BAR,
	COLUMN_CPU_PYTHON,
	COLUMN_CPU_NATIVE,
	COLUMN_CPU_KERNEL,
	COLUMN_CPU,
	COLUMN_FOR_PYTHON,
	COLUMN_HELD_ERROR,
	COLUMN_MALLOC_ERROR,
	COLUMN_TIMELINE,
	COLUMN_GPU,
	COLUMNS,
};

/* A set of columns is a sum of these bits. */
#define COLUMN(column) (UINT64_C(1) << (column))
G_STATIC_ASSERT(COLUMNS <= 64);

#define SHARE_COLUMNS (COLUMN(COLUMN_PYTHON) | COLUMN(COLUMN_NATIVE) | COLUMN(COLUMN_SYSTEM))
#define CPU_SHARE_COLUMNS                                                                          \
	(COLUMN(COLUMN_CPU_PYTHON) | COLUMN(COLUMN_CPU_NATIVE) | COLUMN(COLUMN_CPU_KERNEL))
#define ERROR_COLUMNS (COLUMN(COLUMN_HELD_ERROR) | COLUMN(COLUMN_MALLOC_ERROR))
#define GPU_COLUMNS (COLUMN(COLUMN_GPU) | COLUMN(GPU_PEAK_MB))
/* Those about the program's own memory. */
uint64_t columns_of_memory(void);

/* The columns in which this row has something to show. */
uint64_t columns_in_use(const struct terminal *terminal, const struct profile *profile,
			const struct row *row);
/* Those of them that earn the row a place under the user's thresholds. */
uint64_t columns_over_threshold(const struct terminal *terminal, const struct profile *profile,
				const struct row *row);
/* Drops the least important columns until the rest take at most `room`. */
uint64_t columns_fit(uint64_t columns, int room);

void columns_put_headings(struct terminal *terminal, uint64_t columns);
/* `row` may be NULL, for a line with no figures. */
void columns_put_row(struct terminal *terminal, uint64_t columns, const struct profile *profile,
		     const struct row *row);

/* Whether the sampling of blocks leaves any digit of a size in doubt. */
bool is_sampled_size(const struct figures *figures, enum metric metric);
/* Its standard error as a share of it, such as "4%". NULL unless is_sampled_size(). */
char *format_size_error(const struct figures *figures, enum metric metric);
/* "~" if a size is an estimate, "≥" if it is a lower bound, or "". */
const char *size_mark(const struct profile *profile, const struct figures *figures,
		      enum metric metric);
/* A size, after its mark. */
char *format_marked_size(const struct profile *profile, const struct figures *figures,
			 enum metric metric);
/* The same for the peak, with its untouched part if it has one. */
char *format_peak(const struct profile *profile, const struct figures *figures);

#endif
