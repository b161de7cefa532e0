/* Reasons why a figure that really differs between the sides is still no fault of the code. */
#ifndef SCALENE_GATE_EXCUSES_H
#define SCALENE_GATE_EXCUSES_H

#include "gate/noise.h"
#include "gate/steps.h"

/* One figure of one subject, on its way to an outcome. */
struct trial {
	struct verdict *verdict;
	const struct noise *noise;
	const struct subject *subject;
	enum measure measure;
	double threshold, floor;
};

static inline bool is_large(const struct trial *trial, double rise, double from)
{
	return rise > 0 && rise >= trial->floor && rise >= trial->threshold * from;
}

/* Whether the way of measuring explains a change, or it only repeats another. */
bool is_artefact(const struct trial *trial, const struct evidence *evidence);
/* Whether a rise is only work that came from other functions. */
bool is_moved_work(const struct trial *trial, double rise);
/* For a leak that only the new side has. */
bool is_doubtful_leak(const struct verdict *verdict, const struct subject *subject);

#endif
