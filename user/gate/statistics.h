/* The arithmetic of the noise test. It knows nothing of profiles. */
#ifndef SCALENE_GATE_STATISTICS_H
#define SCALENE_GATE_STATISTICS_H

#include "util/util.h"

/* How two groups of numbers lie. */
struct shift {
	double mean[2];
	double variance; /* within the groups, pooled; 0 if each has one number */
	unsigned freedom;
};

/* The first group is values[0] up to values[split], and the second is the rest. */
struct shift shift_of(const double *values, unsigned split, unsigned count);

static inline double shift_size(struct shift shift)
{
	return shift.mean[1] - shift.mean[0];
}

/* The chance that Student's t is at least this large. */
double t_tail(double t, unsigned freedom);

/* Sorts the doubles, of which there is at least one. A share of 0.5 gives their median. */
double quantile(GArray *values, double share);

#endif
