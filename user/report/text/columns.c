#include "report/text/columns.h"

#include <math.h>

#define FIGURE_WIDTH 6
#define BAR_WIDTH 10
#define TIMELINE_WIDTH 8
#define NOTABLE_WAIT_SHARE 0.01
/* A smaller error does not reach the three digits of a size. */
#define SAMPLED_SHARE 0.001
#define REDUCED_PERCENT 1

struct column_kind {
	const char *heading;
	int width;
	enum ink ink;
};

static const struct column_kind derived_kinds[COLUMNS] = {
	[COLUMN_BAR] = { "", BAR_WIDTH, INK_PLAIN },
	[COLUMN_PYTHON] = { "Python", FIGURE_WIDTH, INK_PYTHON },
	[COLUMN_NATIVE] = { "native", FIGURE_WIDTH, INK_NATIVE },
	[COLUMN_SYSTEM] = { "system", FIGURE_WIDTH, INK_SYSTEM },
	[COLUMN_CPU_PYTHON] = { "Python", FIGURE_WIDTH, INK_PYTHON },
	[COLUMN_CPU_NATIVE] = { "native", FIGURE_WIDTH, INK_NATIVE },
	[COLUMN_CPU_KERNEL] = { "kernel", FIGURE_WIDTH, INK_SYSTEM },
	[COLUMN_CPU] = { "CPU", FIGURE_WIDTH, INK_PLAIN },
	[COLUMN_FOR_PYTHON] = { "Py", 4, INK_MEMORY },
	[COLUMN_HELD_ERROR] = { "±", 4, INK_FAINT },
	[COLUMN_MALLOC_ERROR] = { "±", 4, INK_FAINT },
	[COLUMN_TIMELINE] = { "timeline", TIMELINE_WIDTH, INK_MEMORY },
	[COLUMN_GPU] = { "GPU", 5, INK_NATIVE },
};

/* A metric that these two do not name is on the right, and is dropped before any that they do. */
static const int left_to_right[] = {
	COLUMN_BAR,        COLUMN_PYTHON,     COLUMN_NATIVE,     COLUMN_SYSTEM,
	COLUMN_CPU_PYTHON, COLUMN_CPU_NATIVE, COLUMN_CPU_KERNEL, COLUMN_CPU,
	WAIT_SEC,          GIL_WAIT_SEC,      GIL_BLOCKING_SEC,  GC_SEC,
	AWAIT_SEC,         AWAIT_PEAK_TASKS,  PEAK_MB,           UNTOUCHED_MB,
	HELD_MB,           COLUMN_HELD_ERROR, MALLOC_MB,         COLUMN_MALLOC_ERROR,
	COLUMN_FOR_PYTHON, COPY_ON_WRITE_MB,  SHARED_MB,         COLUMN_TIMELINE,
	COPY_MB,           COLUMN_GPU,        GPU_PEAK_MB,
};
static const int last_to_go[] = {
	COLUMN_CPU_PYTHON,
	COLUMN_CPU_NATIVE,
	COLUMN_CPU_KERNEL,
	COLUMN_PYTHON,
	COLUMN_NATIVE,
	COLUMN_SYSTEM,
	COLUMN_GPU,
	PEAK_MB,
	UNTOUCHED_MB,
	COPY_ON_WRITE_MB,
	SHARED_MB,
	GPU_PEAK_MB,
	COPY_MB,
	COLUMN_TIMELINE,
	WAIT_SEC,
	COLUMN_CPU,
	AWAIT_SEC,
	GIL_WAIT_SEC,
	GC_SEC,
	MALLOC_MB,
	COLUMN_BAR,
	HELD_MB,
	GIL_BLOCKING_SEC,
	AWAIT_PEAK_TASKS,
	COLUMN_FOR_PYTHON,
};

static struct column_kind kind_of(int column)
{
	if (column >= METRICS)
		return derived_kinds[column];
	const struct metric_info *info = &metric_table[column];
	return (struct column_kind){ info->heading.text,
				     MAX(text_width(info->heading.text), FIGURE_WIDTH),
				     info->unit == UNIT_MB && column != COPY_MB ? INK_MEMORY
										: INK_PLAIN };
}

struct column_list {
	int columns[COLUMNS];
	int count;
};

/* Lists a set: those that are in `order` first. */
static struct column_list listed(uint64_t columns, const int *order, size_t ordered)
{
	struct column_list list = { .count = 0 };
	for (size_t i = 0; columns; i++) {
		int column = i < ordered ? order[i] : __builtin_ctzll(columns);
		if (columns & COLUMN(column))
			list.columns[list.count++] = column;
		columns &= ~COLUMN(column);
	}
	return list;
}

uint64_t columns_of_memory(void)
{
	uint64_t columns = COLUMN(COLUMN_FOR_PYTHON) | COLUMN(COLUMN_TIMELINE) | ERROR_COLUMNS;
	for (int metric = 0; metric < METRICS; metric++)
		columns |= metric_table[metric].unit == UNIT_MB ? COLUMN(metric) : 0;
	return columns & ~GPU_COLUMNS;
}

bool is_sampled_size(const struct figures *figures, enum metric metric)
{
	return figures->of[metric] > 0 &&
	       figures_error_mb(figures, metric) >= SAMPLED_SHARE * figures->of[metric];
}

char *format_size_error(const struct figures *figures, enum metric metric)
{
	if (!is_sampled_size(figures, metric))
		return NULL;
	double percent = MIN(100 * figures_error_mb(figures, metric) / figures->of[metric], 100);
	return g_strdup_printf("%.*f%%", percent < 0.95, percent);
}

const char *size_mark(const struct profile *profile, const struct figures *figures,
		      enum metric metric)
{
	const bool *lower_bounds = profile->trust.is_lower_bound;
	bool has_sampled_pages = figures->of[COPY_ON_WRITE_MB] + figures->of[SHARED_MB] >
				 ESTIMATED_SHARE * figures->of[PEAK_MB];
	if (lower_bounds[metric])
		return "≥";
	return metric != COPY_MB && (lower_bounds[MALLOC_MB] || has_sampled_pages ||
				     is_sampled_size(figures, metric) ||
				     figures->of[ESTIMATED_MALLOC_MB] >
					     ESTIMATED_SHARE * figures->of[metric])
		       ? "~"
		       : "";
}

char *format_marked_size(const struct profile *profile, const struct figures *figures,
			 enum metric metric)
{
	g_autofree char *size = format_size(figures->of[metric]);
	return g_strconcat(size_mark(profile, figures, metric), size, NULL);
}

char *format_peak(const struct profile *profile, const struct figures *figures)
{
	g_autofree char *peak = format_marked_size(profile, figures, PEAK_MB);
	g_autofree char *untouched = format_size(figures->of[UNTOUCHED_MB]);
	return figures->of[UNTOUCHED_MB] >= 1
		       ? g_strdup_printf("%s (%s never touched)", peak, untouched)
		       : g_steal_pointer(&peak);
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

static char *metric_cell(const struct profile *profile, const struct figures *figures,
			 enum metric metric, double min_mb)
{
	double value = figures->of[metric];
	if (!metric_table[metric].heading.text)
		return NULL;
	if (metric_table[metric].unit == UNIT_SECONDS)
		return is_notable_wait(profile, value) ? format_seconds(value) : NULL;
	if (metric_table[metric].unit == UNIT_MB)
		return value >= min_mb ? format_marked_size(profile, figures, metric) : NULL;
	return value >= 1 ? g_strdup_printf("%.0f", value) : NULL;
}

/* A line that ran for an instant says nothing about the GPU, whose samples are far longer. */
static char *gpu_cell(const struct profile *profile, const double *of, int column)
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
		  const struct row *row, int column)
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
	case COLUMN_CPU_PYTHON:
		return percent_cell(filter, profile_cpu_percent(profile, of[PYTHON_SEC]), false);
	case COLUMN_CPU_NATIVE:
		return percent_cell(filter, profile_cpu_percent(profile, of[NATIVE_SEC]), inferred);
	case COLUMN_CPU_KERNEL:
		return percent_cell(filter, profile_cpu_percent(profile, of[KERNEL_SEC]), inferred);
	case COLUMN_CPU:
		return profile_cpu_percent(profile, cpu_sec) >= NOTABLE_PERCENT
			       ? format_seconds(cpu_sec)
			       : NULL;
	case AWAIT_PEAK_TASKS:
		return is_notable_wait(profile, of[AWAIT_SEC]) && of[AWAIT_PEAK_TASKS] > 0
			       ? g_strdup_printf("%.0f", of[AWAIT_PEAK_TASKS])
			       : NULL;
	case COLUMN_FOR_PYTHON:
		return of[MALLOC_MB] >= min_mb
			       ? g_strdup_printf(
					 "%.0f%%",
					 MIN(100 * of[PYTHON_MALLOC_MB] / of[MALLOC_MB], 100))
			       : NULL;
	case COLUMN_HELD_ERROR:
		return of[HELD_MB] >= min_mb ? format_size_error(&row->figures, HELD_MB) : NULL;
	case COLUMN_MALLOC_ERROR:
		return of[MALLOC_MB] >= min_mb ? format_size_error(&row->figures, MALLOC_MB) : NULL;
	case COLUMN_TIMELINE:
		return of[PEAK_MB] >= min_mb ? format_sparkline(row->held, TIMELINE_WIDTH) : NULL;
	case COLUMN_GPU:
	case GPU_PEAK_MB:
		return gpu_cell(profile, of, column);
	case COLUMN_BAR:
		return NULL;
	default:
		return metric_cell(profile, &row->figures, (enum metric)column, min_mb);
	}
}

uint64_t columns_in_use(const struct terminal *terminal, const struct profile *profile,
			const struct row *row)
{
	uint64_t columns = 0;
	for (int column = 0; column < COLUMNS; column++) {
		if (column < METRICS && row->figures.of[column] <= 0)
			continue;
		g_autofree char *text = cell(&terminal->style.text, profile, row, column);
		columns |= text ? COLUMN(column) : 0;
	}
	return columns;
}

uint64_t columns_over_threshold(const struct terminal *terminal, const struct profile *profile,
				const struct row *row)
{
	const struct text_filter *filter = &terminal->style.text;
	double min_percent =
		filter->min_percent || !filter->reduced ? filter->min_percent : REDUCED_PERCENT;
	uint64_t columns = columns_in_use(terminal, profile, row);
	if (profile_percent(profile, figures_time_sec(&row->figures)) < min_percent)
		columns &= columns_of_memory() | COLUMN(COLUMN_GPU) | COLUMN(AWAIT_SEC);
	if (row->figures.of[MALLOCS] < filter->min_mallocs)
		columns &= ~columns_of_memory();
	return columns;
}

uint64_t columns_fit(uint64_t columns, int room)
{
	struct column_list list = listed(columns, last_to_go, G_N_ELEMENTS(last_to_go));
	for (int i = 0; i < list.count; i++) {
		room -= kind_of(list.columns[i]).width + 1;
		if (room < 0)
			columns &= SHARE_COLUMNS | CPU_SHARE_COLUMNS | ~COLUMN(list.columns[i]);
	}
	return columns;
}

void columns_put_headings(struct terminal *terminal, uint64_t columns)
{
	struct column_list list = listed(columns, left_to_right, G_N_ELEMENTS(left_to_right));
	for (int i = 0; i < list.count; i++) {
		struct column_kind kind = kind_of(list.columns[i]);
		terminal_put_right(terminal, kind.ink, kind.heading, kind.width + 1);
	}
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
		{ of[KERNEL_SEC], "░", INK_SYSTEM },
	};
	terminal_pad(terminal, 1);
	double seconds = 0;
	int drawn = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		seconds += parts[i].seconds;
		for (; drawn < lround(profile_cpu_percent(profile, seconds) * BAR_WIDTH / 100);
		     drawn++)
			terminal_put(terminal, parts[i].ink, parts[i].mark);
	}
	terminal_pad(terminal, BAR_WIDTH - drawn);
}

void columns_put_row(struct terminal *terminal, uint64_t columns, const struct profile *profile,
		     const struct row *row)
{
	struct column_list list = listed(columns, left_to_right, G_N_ELEMENTS(left_to_right));
	for (int i = 0; i < list.count; i++) {
		int column = list.columns[i];
		struct column_kind kind = kind_of(column);
		g_autofree char *text =
			row ? cell(&terminal->style.text, profile, row, column) : NULL;
		if (row && column == COLUMN_BAR)
			put_bar(terminal, profile, row);
		else
			terminal_put_right(terminal, kind.ink, text ? text : "", kind.width + 1);
	}
}
