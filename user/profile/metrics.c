#include "profile/metrics.h"

#include <math.h>

const struct metric_info metric_table[METRICS] = {
#define METRIC(constant, field, ...) [constant] = { .name = field, __VA_ARGS__ },
#include "profile/metrics.def"
#undef METRIC
};

bool metric_adds_up(const struct metric_info *info)
{
	return info->combination == COMBINE_SUM || info->combination == COMBINE_AT_PEAK;
}

enum metric metric_named(const char *name)
{
	enum metric metric = 0;
	while (metric < METRICS && (name[0] != metric_table[metric].name[0] ||
				    strcmp(name, metric_table[metric].name) != 0))
		metric++;
	return metric;
}

double figure_round(double value)
{
	return round(value * 1e6) / 1e6;
}

double figure_add(enum metric metric, double first, double second)
{
	switch (metric_table[metric].combination) {
	case COMBINE_LARGEST:
		return MAX(first, second);
	case COMBINE_ERROR:
		return sqrt(first * first + second * second);
	default:
		return first + second;
	}
}

void figures_add(struct figures *sum, const struct figures *more)
{
	for (int metric = 0; metric < METRICS; metric++)
		sum->of[metric] = figure_add(metric, sum->of[metric], more->of[metric]);
}

void figures_remove(struct figures *whole, const struct figures *part)
{
	for (int metric = 0; metric < METRICS; metric++) {
		double all = whole->of[metric];
		double some = MIN(part->of[metric], all);
		if (metric_table[metric].combination == COMBINE_ERROR)
			whole->of[metric] = sqrt((all - some) * (all + some));
		else
			whole->of[metric] = metric_adds_up(&metric_table[metric]) ? all - some : 0;
	}
}

void figures_merge(struct figures *sum, const struct figures *more, struct merge_terms terms)
{
	double touched_mb = MAX(figures_touched_mb(sum), figures_touched_mb(more));
	for (int metric = 0; metric < METRICS; metric++) {
		enum combination combination = metric_table[metric].combination;
		if (combination == COMBINE_LARGEST || combination == COMBINE_PEAK)
			sum->of[metric] = MAX(sum->of[metric], more->of[metric]);
		else if (combination == COMBINE_AVERAGE)
			sum->of[metric] += more->of[metric] * terms.seconds;
		else if (combination != COMBINE_AT_PEAK || terms.has_the_peak)
			sum->of[metric] = figure_add(metric, sum->of[metric], more->of[metric]);
	}
	sum->of[UNTOUCHED_MB] = figure_round(sum->of[PEAK_MB] - touched_mb);
}

void figures_settle(struct figures *figures, double seconds)
{
	double *of = figures->of;
	for (int metric = 0; metric < METRICS; metric++)
		if (metric_table[metric].combination == COMBINE_AVERAGE)
			of[metric] = seconds > 0 ? of[metric] / seconds : 0;
	of[AVERAGE_MB] = MIN(of[AVERAGE_MB], of[PEAK_MB]);
}

/* The variance of a sampled size is in proportion to it. */
static double error_of_part(double part_mb, double whole_mb, double error_mb)
{
	return whole_mb > 0 ? error_mb * sqrt(MIN(part_mb / whole_mb, 1)) : 0;
}

double figures_error_mb(const struct figures *figures, enum metric metric)
{
	const double *of = figures->of;
	if (metric == MALLOC_MB || metric == HELD_MB)
		return of[metric == HELD_MB ? HELD_ERROR_MB : MALLOC_ERROR_MB];
	if (metric != PEAK_MB && metric != AT_PEAK_MB)
		return 0;
	/* A peak's blocks may be like all that were allocated, or like those that are still held.
	 */
	double as_allocated = error_of_part(of[metric], of[MALLOC_MB], of[MALLOC_ERROR_MB]);
	double as_held = error_of_part(of[metric], of[HELD_MB], of[HELD_ERROR_MB]);
	return MIN(MAX(as_allocated, as_held), of[metric]);
}

double figures_touched_mb(const struct figures *figures)
{
	return MAX(figures->of[PEAK_MB] - figures->of[UNTOUCHED_MB], 0);
}

double figures_cpu_sec(const struct figures *figures)
{
	return figures->of[PYTHON_SEC] + figures->of[NATIVE_SEC] + figures->of[KERNEL_SEC];
}

double figures_time_sec(const struct figures *figures)
{
	return figures_cpu_sec(figures) + figures->of[IDLE_SEC];
}
