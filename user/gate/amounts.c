/* A subject's figures across the runs. */
#include "gate/steps.h"

static bool is_sum(enum measure measure)
{
	return measure != MEASURE_PEAK && measure != MEASURE_HELD && measure != MEASURE_LEAKS;
}

static double amount_in_run(const struct verdict *verdict, const struct subject *subject,
			    enum measure measure, unsigned run)
{
	bool is_rate = verdict->rate_sec > 0 && is_sum(measure);
	return subject->runs[run].of[measure] *
	       (is_rate ? verdict->rate_sec / verdict_run(verdict, run)->elapsed_sec : 1);
}

void series_add(const struct verdict *verdict, double *series, const struct subject *subject,
		enum measure measure, double factor)
{
	for (unsigned i = 0; i < verdict->runs; i++)
		series[i] =
			MAX(series[i] + factor * amount_in_run(verdict, subject, measure, i), 0);
}

double subject_mean(const struct verdict *verdict, const struct subject *subject,
		    enum measure measure, enum side_name side)
{
	unsigned count = side_runs(&verdict->sides[side]);
	double mean = 0;
	for (unsigned i = 0; i < count; i++)
		mean += amount_in_run(verdict, subject, measure, verdict->sides[side].first + i) /
			count;
	return mean;
}

double subject_rise(const struct verdict *verdict, const struct subject *subject,
		    enum measure measure)
{
	return subject_mean(verdict, subject, measure, NEW) -
	       subject_mean(verdict, subject, measure, BASE);
}

double side_scale(const struct verdict *verdict, enum side_name name, enum measure measure)
{
	const GArray *runs = verdict->sides[name].runs;
	if (measure == MEASURE_PEAK)
		return 1;
	double total_sec = 0;
	for (guint i = 0; i < runs->len; i++)
		total_sec += g_array_index(runs, struct run, i).elapsed_sec;
	return verdict->rate_sec > 0 && is_sum(measure) ? verdict->rate_sec / total_sec
							: 1.0 / runs->len;
}
