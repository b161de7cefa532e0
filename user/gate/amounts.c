#include "gate/amounts.h"

/* Whether it goes on rising with the length of a run. */
static bool is_sum(enum measure measure)
{
	switch (measure) {
	case MEASURE_PEAK:
	case MEASURE_PEAK_ERROR:
	case MEASURE_RESIDENT:
	case MEASURE_HELD:
	case MEASURE_HELD_ERROR:
	case MEASURE_LEAKS:
	case MEASURE_GROWTH:
		return false;
	default:
		return true;
	}
}

double amount_in_run(const struct comparison *comparison, const struct subject *subject,
		     enum measure measure, unsigned run)
{
	bool is_rate = comparison->rate_sec > 0 && is_sum(measure);
	return subject->runs[run].of[measure] *
	       (is_rate ? comparison->rate_sec / comparison_run(comparison, run)->elapsed_sec : 1);
}

void series_add(const struct comparison *comparison, double *series, const struct subject *subject,
		enum measure measure, double factor)
{
	for (unsigned i = 0; i < comparison->runs; i++)
		series[i] =
			MAX(series[i] + factor * amount_in_run(comparison, subject, measure, i), 0);
}

double subject_mean(const struct comparison *comparison, const struct subject *subject,
		    enum measure measure, enum side side)
{
	unsigned count = run_set_count(&comparison->sides[side]);
	double mean = 0;
	for (unsigned i = 0; i < count; i++)
		mean += amount_in_run(comparison, subject, measure,
				      comparison->sides[side].first + i) /
			count;
	return mean;
}

double subject_rise(const struct comparison *comparison, const struct subject *subject,
		    enum measure measure)
{
	return subject_mean(comparison, subject, measure, NEW) -
	       subject_mean(comparison, subject, measure, BASE);
}

double summed_figure_scale(const struct comparison *comparison, enum side name,
			   enum measure measure)
{
	const GArray *runs = comparison->sides[name].runs;
	if (measure_is_peak(measure))
		return 1;
	double total_sec = 0;
	for (guint i = 0; i < runs->len; i++)
		total_sec += g_array_index(runs, struct run, i).elapsed_sec;
	return comparison->rate_sec > 0 && is_sum(measure) ? comparison->rate_sec / total_sec
							   : 1.0 / runs->len;
}
