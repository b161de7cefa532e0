#include "recording/trend.h"

#include <stdlib.h>

#define MIN_GROWTH_MB 0.5
#define MIN_GROWTH_NS (NS_PER_SEC * 7 / 10)
/* Growth must fill this share of the run, unless it has gone on for long in any case. */
#define MIN_SHARE_OF_RUN 0.4
#define LONG_GROWTH_NS (600 * NS_PER_SEC)
/* At the very end, processes exit and free everything. */
#define IGNORED_TAIL 0.03

#define SEGMENTS 8
#define MIN_RISING_SEGMENTS 5
/* A segment that gains more than this many times the usual holds a one-off load as well. */
#define STEP_FACTOR 3
/* The last quarter must gain this much of an average quarter: a cache that fills slows down. */
#define MIN_FINAL_PACE 0.5

static int compare_doubles(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static size_t last_heeded(const GArray *floor)
{
	return (size_t)((floor->len - 1) * (1 - IGNORED_TAIL));
}

static double level_at(const struct point *levels, double position)
{
	size_t index = (size_t)position;
	double within = position - (double)index;
	return within > 0 ? levels[index].mb + within * (levels[index + 1].mb - levels[index].mb)
			  : levels[index].mb;
}

/* Fills in the gain of each segment, and the same in order of size. */
static void measure_segments(const struct point *levels, size_t first, size_t last,
			     double gains[SEGMENTS], double sorted[SEGMENTS])
{
	double length = (double)(last - first) / SEGMENTS;
	for (int i = 0; i < SEGMENTS; i++)
		sorted[i] = gains[i] =
			level_at(levels, MIN((double)first + (i + 1) * length, (double)last)) -
			level_at(levels, (double)first + i * length);
	qsort(sorted, SEGMENTS, sizeof(*sorted), compare_doubles);
}

/* Returns the megabytes gained from `first` to `last`, less any steps; 0 if that was not steady. */
static double steady_gain(const struct point *levels, size_t first, size_t last)
{
	double gains[SEGMENTS];
	double sorted[SEGMENTS];
	measure_segments(levels, first, last, gains, sorted);
	double usual = sorted[SEGMENTS / 2];
	if (sorted[SEGMENTS - MIN_RISING_SEGMENTS] <= 0)
		return 0;

	double total = 0;
	for (int i = 0; i < SEGMENTS; i++) {
		if (gains[i] > STEP_FACTOR * usual)
			gains[i] = usual;
		total += gains[i];
	}
	return gains[SEGMENTS - 2] + gains[SEGMENTS - 1] >= MIN_FINAL_PACE * total * 2 / SEGMENTS
		       ? total
		       : 0;
}

struct trend trend_of(const struct holding *holding, int64_t end_ns)
{
	g_autoptr(GArray) floor = holding_floor(holding, end_ns);
	if (!floor || floor->len < 2 * SEGMENTS)
		return (struct trend){ 0 };
	struct point *levels = (struct point *)floor->data;
	size_t last = last_heeded(floor);
	double highest_mb = 0;
	for (size_t i = 0; i <= last / 2; i++)
		highest_mb = MAX(highest_mb, levels[i].mb);

	/* What is never given back: at each time, the least that is held from then on. */
	unsigned rises = 0;
	size_t first = last;
	for (size_t i = last; i-- > 0;) {
		levels[i].mb = MIN(levels[i].mb, levels[i + 1].mb);
		if (levels[i].mb < levels[i + 1].mb) {
			rises++;
			first = i + 1;
		}
	}
	int64_t duration_ns = levels[last].time_ns - levels[first].time_ns;
	if (duration_ns < MIN_GROWTH_NS ||
	    duration_ns < MIN((int64_t)(MIN_SHARE_OF_RUN * (double)end_ns), LONG_GROWTH_NS))
		return (struct trend){ 0 };
	double gain_mb = steady_gain(levels, first, last);
	/* If it had held as much before and let it go, this is only the last tooth of a saw. */
	if (gain_mb < MIN_GROWTH_MB || levels[last].mb - highest_mb < gain_mb / 4)
		return (struct trend){ 0 };
	return (struct trend){ gain_mb * BYTES_PER_MB * NS_PER_SEC / (double)duration_ns,
			       levels[first].time_ns, (rises + 1.0) / (rises + 2.0) };
}

double trend_gain_mb(struct trend trend, int64_t end_ns)
{
	return trend.bytes_per_sec * (double)(end_ns - trend.from_ns) / NS_PER_SEC / BYTES_PER_MB;
}

void trend_add(struct trend *sum, struct trend more)
{
	if (!more.bytes_per_sec)
		return;
	more.bytes_per_sec += sum->bytes_per_sec;
	*sum = more;
}

double rise_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns)
{
	g_autoptr(GArray) floor = holding_floor(holding, end_ns);
	if (!floor)
		return 0;
	const struct point *levels = (struct point *)floor->data;
	size_t last = last_heeded(floor);
	double least_mb = levels[last].mb;
	/* Before its first reading it seems to hold nothing. */
	for (size_t i = 0; i < last; i++)
		if (levels[i].time_ns >= from_ns && levels[i].mb > 0)
			least_mb = MIN(least_mb, levels[i].mb);
	return levels[last].mb - least_mb;
}

double gradual_rise_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns)
{
	g_autoptr(GArray) floor = holding_floor(holding, end_ns);
	if (!floor)
		return 0;
	const struct point *levels = (struct point *)floor->data;
	size_t last = last_heeded(floor);
	size_t first = 0;
	while (first < last && levels[first].time_ns < from_ns)
		first++;
	double gains[SEGMENTS];
	double sorted[SEGMENTS];
	measure_segments(levels, first, last, gains, sorted);
	return CLAMP(SEGMENTS * sorted[SEGMENTS / 2], 0, rise_mb(holding, from_ns, end_ns));
}

double largest_step_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns)
{
	g_autoptr(GArray) floor = holding_floor(holding, end_ns);
	if (!floor)
		return 0;
	const struct point *levels = (struct point *)floor->data;
	double lasting_mb = levels[last_heeded(floor)].mb;
	double step_mb = 0;
	for (size_t i = last_heeded(floor); i > 0 && levels[i].time_ns >= from_ns; i--) {
		step_mb = MAX(step_mb, lasting_mb - levels[i - 1].mb);
		lasting_mb = MIN(lasting_mb, levels[i - 1].mb);
	}
	return step_mb;
}

double level_mb(const struct holding *holding, int64_t time_ns, int64_t end_ns)
{
	g_autoptr(GArray) floor = holding_floor(holding, end_ns);
	double mb = 0;
	for (guint i = 0;
	     floor && i < floor->len && g_array_index(floor, struct point, i).time_ns <= time_ns;
	     i++)
		mb = g_array_index(floor, struct point, i).mb;
	return mb;
}
