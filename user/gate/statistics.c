#include "gate/statistics.h"

#include <math.h>

struct shift shift_of(const double *values, unsigned split, unsigned count)
{
	struct shift shift = { .freedom = count - 2 };
	for (unsigned i = 0; i < count; i++)
		shift.mean[i >= split] += values[i] / (i < split ? split : count - split);
	for (unsigned i = 0; i < count && shift.freedom; i++)
		shift.variance += pow(values[i] - shift.mean[i >= split], 2) / shift.freedom;
	return shift;
}

/* For whole degrees of freedom, the distribution is a finite series in this angle. */
double t_tail(double t, unsigned freedom)
{
	double angle = atan(t / sqrt(freedom));
	bool is_odd = freedom % 2;
	double term = is_odd ? cos(angle) : 1;
	double sum = 0;
	for (unsigned power = is_odd; power + 1 < freedom; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
	}
	double within = is_odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
	return CLAMP((1 - within) / 2, 0, 1);
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double quantile(GArray *values, double share)
{
	g_array_sort(values, ascending);
	double place = share * (values->len - 1);
	double below = g_array_index(values, double, (guint)floor(place));
	double above = g_array_index(values, double, (guint)ceil(place));
	return below + (above - below) * (place - floor(place));
}
