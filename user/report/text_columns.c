#include "report/text_columns.h"

#include <math.h>

#define BAR_WIDTH 10
#define TIMELINE_WIDTH 8
#define NOTABLE_WAIT_SHARE 0.01
/* A row's memory figures are marked as estimates if more than this much of them was inferred. */
#define ESTIMATED_SHARE 0.05
#define REDUCED_PERCENT 1

static const struct column_kind {
	enum column column;
	const char *heading;
	int width;
	enum ink ink;
} kinds[] = {
	{ COLUMN_BAR, "", BAR_WIDTH, INK_PLAIN },
	{ COLUMN_PYTHON, "Python", 6, INK_PYTHON },
	{ COLUMN_NATIVE, "native", 6, INK_NATIVE },
	{ COLUMN_SYSTEM, "system", 6, INK_SYSTEM },
	{ COLUMN_CPU, "CPU", 6, INK_PLAIN },
	{ COLUMN_WAIT, "wait", 6, INK_PLAIN },
	{ COLUMN_GIL, "GIL", 6, INK_PLAIN },
	{ COLUMN_GIL_BLOCKING, "blocks", 6, INK_PLAIN },
	{ COLUMN_GC, "GC", 6, INK_PLAIN },
	{ COLUMN_AWAIT, "await", 6, INK_PLAIN },
	{ COLUMN_TASKS, "tasks", 6, INK_PLAIN },
	{ COLUMN_PEAK, "peak", 6, INK_MEMORY },
	{ COLUMN_HELD, "held", 6, INK_MEMORY },
	{ COLUMN_ALLOCATED, "alloc", 6, INK_MEMORY },
	{ COLUMN_FOR_PYTHON, "Py", 4, INK_MEMORY },
	{ COLUMN_TIMELINE, "timeline", TIMELINE_WIDTH, INK_MEMORY },
	{ COLUMN_COPIED, "copied", 6, INK_PLAIN },
	{ COLUMN_GPU, "GPU", 5, INK_NATIVE },
	{ COLUMN_GPU_MEMORY, "GPU mem", 7, INK_MEMORY },
};

static const enum column first_to_go[] = {
	COLUMN_FOR_PYTHON, COLUMN_TASKS,      COLUMN_GIL_BLOCKING, COLUMN_HELD,
	COLUMN_BAR,        COLUMN_ALLOCATED,  COLUMN_GC,           COLUMN_GIL,
	COLUMN_AWAIT,      COLUMN_CPU,        COLUMN_WAIT,         COLUMN_TIMELINE,
	COLUMN_COPIED,     COLUMN_GPU_MEMORY, COLUMN_PEAK,         COLUMN_GPU,
};

char *format_marked_size(const struct profile *profile, const struct figures *figures,
			 enum metric metric)
{
	const bool *lower_bounds = profile->trust.is_lower_bound;
	const char *mark = "";
	if (lower_bounds[metric])
		mark = "≥";
	else if (metric != COPY_MB &&
		 (lower_bounds[MALLOC_MB] ||
		  figures->of[ESTIMATED_MALLOC_MB] > ESTIMATED_SHARE * figures->of[MALLOC_MB]))
		mark = "~";
	g_autofree char *size = format_size(figures->of[metric]);
	return g_strconcat(mark, size, NULL);
}

static char *percent_cell(const struct text_filter *filter, double percent, bool inferred)
{
	const char *mark = inferred ? "~" : "";
	if (percent >= NOTABLE_PERCENT)
		return g_strdup_printf("%s%.0f%%", mark, MAX(percent, 1));
	if (!filter->min_percent || percent < filter->min_percent)
		return NULL;
	return percent < 0.1 ? g_strdup("<0.1%") : g_strdup_printf("%s%.1f%%", mark, percent);
}

static bool is_notable_wait(const struct profile *profile, double seconds)
{
	return seconds >= MAX(NOTABLE_WAIT_SHARE * profile->elapsed_sec, 0.001);
}

static char *wait_cell(const struct profile *profile, double seconds)
{
	return is_notable_wait(profile, seconds) ? format_seconds(seconds) : NULL;
}

static char *size_cell(const struct profile *profile, const struct row *row, enum metric metric,
		       double min_mb)
{
	return row->figures.of[metric] >= min_mb
		       ? format_marked_size(profile, &row->figures, metric)
		       : NULL;
}

/* A line that ran for an instant says nothing about the GPU, whose samples are far longer. */
static char *gpu_cell(const struct profile *profile, const double *of, enum column column)
{
	if (!is_notable_wait(profile, of[GPU_OBSERVED_SEC]))
		return NULL;
	const char *mark = profile->trust.gpu_is_device_wide ? "*" : "";
	double percent = 100 * of[GPU_SEC] / of[GPU_OBSERVED_SEC];
	if (column == COLUMN_GPU)
		return percent >= 1 ? g_strdup_printf("%s%.0f%%", mark, percent) : NULL;
	g_autofree char *size = format_size(of[GPU_PEAK_MB]);
	return of[GPU_PEAK_MB] >= NOTABLE_MB ? g_strconcat(mark, size, NULL) : NULL;
}

/* Returns NULL for a blank cell. */
static char *cell(const struct text_filter *filter, const struct profile *profile,
		  const struct row *row, enum column column)
{
	double min_mb = filter->min_mb ? filter->min_mb : NOTABLE_MB;
	const double *of = row->figures.of;
	double cpu_sec = figures_cpu_sec(&row->figures);
	bool inferred = of[INFERRED_SEC] > ESTIMATED_SHARE * cpu_sec;
	switch (column) {
	case COLUMN_PYTHON:
		return percent_cell(filter, profile_percent(profile, of[PYTHON_SEC]), false);
	case COLUMN_NATIVE:
		return percent_cell(filter, profile_percent(profile, of[NATIVE_SEC]), inferred);
	case COLUMN_SYSTEM:
		return percent_cell(filter, profile_percent(profile, of[KERNEL_SEC] + of[IDLE_SEC]),
				    inferred);
	case COLUMN_CPU:
		return profile_percent(profile, cpu_sec) >= NOTABLE_PERCENT
			       ? format_seconds(cpu_sec)
			       : NULL;
	case COLUMN_WAIT:
		return wait_cell(profile, of[WAIT_SEC]);
	case COLUMN_GIL:
		return wait_cell(profile, of[GIL_WAIT_SEC]);
	case COLUMN_GIL_BLOCKING:
		return wait_cell(profile, of[GIL_BLOCKING_SEC]);
	case COLUMN_GC:
		return wait_cell(profile, of[GC_SEC]);
	case COLUMN_AWAIT:
		return wait_cell(profile, of[AWAIT_SEC]);
	case COLUMN_TASKS:
		return is_notable_wait(profile, of[AWAIT_SEC])
			       ? g_strdup_printf("%.0f", of[AWAIT_PEAK_TASKS])
			       : NULL;
	case COLUMN_PEAK:
		return size_cell(profile, row, PEAK_MB, min_mb);
	case COLUMN_HELD:
		return size_cell(profile, row, HELD_MB, min_mb);
	case COLUMN_ALLOCATED:
		return size_cell(profile, row, MALLOC_MB, min_mb);
	case COLUMN_FOR_PYTHON:
		return of[MALLOC_MB] >= min_mb
			       ? g_strdup_printf(
					 "%.0f%%",
					 MIN(100 * of[PYTHON_MALLOC_MB] / of[MALLOC_MB], 100))
			       : NULL;
	case COLUMN_TIMELINE:
		return of[PEAK_MB] >= min_mb ? format_sparkline(row->held, TIMELINE_WIDTH) : NULL;
	case COLUMN_COPIED:
		return size_cell(profile, row, COPY_MB, min_mb);
	case COLUMN_GPU:
	case COLUMN_GPU_MEMORY:
		return gpu_cell(profile, of, column);
	default:
		return NULL;
	}
}

unsigned columns_in_use(const struct terminal *terminal, const struct profile *profile,
			const struct row *row)
{
	unsigned columns = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		g_autofree char *text = cell(&terminal->style.text, profile, row, kinds[i].column);
		columns |= text ? kinds[i].column : 0;
	}
	return columns;
}

unsigned columns_over_threshold(const struct terminal *terminal, const struct profile *profile,
				const struct row *row)
{
	const struct text_filter *filter = &terminal->style.text;
	double min_percent =
		filter->min_percent || !filter->reduced ? filter->min_percent : REDUCED_PERCENT;
	unsigned columns = columns_in_use(terminal, profile, row);
	if (profile_percent(profile, figures_time_sec(&row->figures)) < min_percent)
		columns &= MEMORY_COLUMNS | COLUMN_GPU | COLUMN_AWAIT;
	if (row->figures.of[MALLOCS] < filter->min_mallocs)
		columns &= ~(unsigned)MEMORY_COLUMNS;
	return columns;
}

static int columns_width(unsigned columns)
{
	int width = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		width += columns & kinds[i].column ? kinds[i].width + 1 : 0;
	return width;
}

unsigned columns_fit(unsigned columns, int room)
{
	for (size_t i = 0; i < G_N_ELEMENTS(first_to_go) && columns_width(columns) > room; i++)
		columns &= ~(unsigned)first_to_go[i];
	return columns;
}

void columns_put_headings(struct terminal *terminal, unsigned columns)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (columns & kinds[i].column)
			terminal_put_right(terminal, kinds[i].ink, kinds[i].heading,
					   kinds[i].width + 1);
}

/* The three kinds of time differ in texture as well as colour. */
static void put_bar(struct terminal *terminal, const struct profile *profile, const struct row *row)
{
	const double *of = row->figures.of;
	const struct {
		double seconds;
		const char *mark;
		enum ink ink;
	} parts[] = {
		{ of[PYTHON_SEC], "█", INK_PYTHON },
		{ of[NATIVE_SEC], "▓", INK_NATIVE },
		{ of[KERNEL_SEC] + of[IDLE_SEC], "░", INK_SYSTEM },
	};
	terminal_pad(terminal, 1);
	double seconds = 0;
	int drawn = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		seconds += parts[i].seconds;
		for (; drawn < lround(profile_percent(profile, seconds) * BAR_WIDTH / 100); drawn++)
			terminal_put(terminal, parts[i].ink, parts[i].mark);
	}
	terminal_pad(terminal, BAR_WIDTH - drawn);
}

void columns_put_row(struct terminal *terminal, unsigned columns, const struct profile *profile,
		     const struct row *row)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!(columns & kinds[i].column))
			continue;
		g_autofree char *text =
			row ? cell(&terminal->style.text, profile, row, kinds[i].column) : NULL;
		if (row && kinds[i].column == COLUMN_BAR)
			put_bar(terminal, profile, row);
		else
			terminal_put_right(terminal, kinds[i].ink, text ? text : "",
					   kinds[i].width + 1);
	}
}
