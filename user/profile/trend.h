/* Tells steady growth from a load, a full cache or churn. */
#ifndef SCALENE_PROFILE_TREND_H
#define SCALENE_PROFILE_TREND_H

#include "profile/holding.h"

struct trend {
	double bytes_per_sec; /* 0 unless it grew steadily up to the end */
	int64_t from_ns;
	/* From 0 to 1, by how many separate times it rose. It ranks evidence; it is not calibrated.
	 */
	double likelihood;
};

struct trend trend_of(const struct holding *holding, int64_t end_ns);

#endif
