/* Reasons why a figure that really differs between the sides is still no fault of the code. */
#ifndef SCALENE_GATE_SUPPRESSIONS_H
#define SCALENE_GATE_SUPPRESSIONS_H

#include "gate/noise.h"

/* One figure of one subject, on its way to an outcome. */
struct candidate {
	const struct comparison *comparison;
	const struct noise *noise;
	const struct subject *subject;
	enum measure measure;
	double threshold, floor;
};

static inline bool is_large(const struct candidate *candidate, double rise, double from)
{
	return rise > 0 && rise >= candidate->floor && rise >= candidate->threshold * from;
}

/* Whether the way of measuring explains a change, or it only repeats another. */
bool is_artefact(const struct candidate *candidate, const struct evidence *evidence);
/* Whether a rise is only work that came from other functions. */
bool is_moved_work(const struct candidate *candidate, double rise);
/* For a leak that only the new side has. */
bool is_doubtful_leak(const struct comparison *comparison, const struct subject *subject);

#endif
