#include "gate/sampling.h"

#include <math.h>

#include "gate/amounts.h"

/* A peak is the largest of many estimates, so it may be too high by this many errors in every run.
 */
#define PEAK_BIAS 3
/* A figure is taken to be within this many errors of the truth. */
#define MARGIN 2

static enum measure error_measure(enum measure measure)
{
	switch (measure) {
	case MEASURE_PEAK:
		return MEASURE_PEAK_ERROR;
	case MEASURE_HELD:
		return MEASURE_HELD_ERROR;
	case MEASURE_ALLOCATED:
		return MEASURE_ALLOCATED_ERROR;
	default:
		return KEPT_MEASURES;
	}
}

/* Of a typical run. */
static double variance_on(const struct comparison *comparison, const struct subject *subject,
			  enum measure measure, enum side name)
{
	const struct run_set *side = &comparison->sides[name];
	enum measure error = error_measure(measure);
	double variance = 0;
	for (unsigned i = 0; i < run_set_count(side) && error != KEPT_MEASURES; i++)
		variance += pow(amount_in_run(comparison, subject, error, side->first + i), 2) /
			    run_set_count(side);
	return variance;
}

/* About the megabytes that one sample stands for. The busier a run, the more that is. */
static double sample_mb(const struct comparison *comparison, enum side side)
{
	const struct subject *whole = subject_at(comparison, 0);
	return variance_on(comparison, whole, MEASURE_ALLOCATED, side) /
	       MAX(subject_mean(comparison, whole, MEASURE_ALLOCATED, side), DBL_MIN);
}

/*
 * A side that happened to get few samples also gets a small error, and with none it looks exact.
 * So the lower side is given the error that the higher side's amount would have had there.
 */
double sampling_error_of_rise(const struct comparison *comparison, const struct subject *subject,
			      enum measure measure)
{
	enum side high = subject_rise(comparison, subject, measure) < 0 ? BASE : NEW;
	enum side low = !high;
	double of_high = variance_on(comparison, subject, measure, high);
	double of_low = variance_on(comparison, subject, measure, low);
	if (of_high > 0 && sample_mb(comparison, high) > 0)
		of_low = MAX(
			of_low,
			of_high * MAX(sample_mb(comparison, low) / sample_mb(comparison, high), 1));
	return sqrt(of_high / run_set_count(&comparison->sides[high]) +
		    of_low / run_set_count(&comparison->sides[low]));
}

double sampling_bias_of_rise(const struct comparison *comparison, const struct subject *subject,
			     enum measure measure)
{
	if (measure != MEASURE_PEAK)
		return 0;
	return PEAK_BIAS * (sqrt(variance_on(comparison, subject, measure, NEW)) -
			    sqrt(variance_on(comparison, subject, measure, BASE)));
}

double sampling_margin(const struct comparison *comparison, const struct subject *subject,
		       enum measure measure)
{
	double error = sqrt(variance_on(comparison, subject, measure, NEW));
	return measure == MEASURE_PEAK
		       ? PEAK_BIAS * error
		       : MARGIN * error / sqrt(run_set_count(&comparison->sides[NEW]));
}
