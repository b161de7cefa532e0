/* Tells steady growth from a load, a full cache or churn. */
#ifndef SCALENE_RECORDING_TREND_H
#define SCALENE_RECORDING_TREND_H

#include "recording/holding.h"

/* Evidence from a sample of the blocks counts for less than a sight of them all. */
#define SAMPLED_LIKELIHOOD 0.95
/* Arenas and touched pages go to whichever line needed more, which may not be the one that keeps
 * it. */
#define INFERRED_LIKELIHOOD 0.8
/* Unless some line has this share of the growth, the program is only building what it works on. */
#define LEADING_SHARE 0.2

struct trend {
	double bytes_per_sec; /* 0 unless it grew steadily up to the end */
	int64_t from_ns;
	/* From 0 to 1, by how many separate times it rose. It ranks evidence; it is not calibrated.
	 */
	double likelihood;
};

struct trend trend_of(const struct holding *holding, int64_t end_ns);
double trend_gain_mb(struct trend trend, int64_t end_ns);
/* Their rates add up. The rest is that of the last one that grows. */
void trend_add(struct trend *sum, struct trend more);

/* How much more it holds at the end, at the least, than the least that it has held since `from_ns`.
 */
double rise_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns);
/* The same without its steps: what it would have gained at its usual pace. */
double gradual_rise_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns);
/* The most that it has gained at once since then, and has not given back. */
double largest_step_mb(const struct holding *holding, int64_t from_ns, int64_t end_ns);
/* The least that it held around that time. */
double level_mb(const struct holding *holding, int64_t time_ns, int64_t end_ns);

#endif
