/* The bytes that something holds over time, in constant space however long the run. */
#ifndef SCALENE_RECORDING_HOLDING_H
#define SCALENE_RECORDING_HOLDING_H

#include "profile/profile.h"

struct timeline;

/* Starts zeroed. Times count from the start of the run. */
struct holding {
	int64_t bytes;
	int64_t peak_bytes;
	int64_t changed_ns;
	double byte_ns;            /* the area under the curve, up to changed_ns */
	struct timeline *timeline; /* NULL until it holds enough to be worth drawing */

	int64_t peak_ns;
	int64_t watched_bytes; /* of what it holds: those that may be untouched */
	int64_t untouched_bytes, untouched_at_peak_bytes;
	int64_t touched_peak_bytes; /* the most that it has held without the watched bytes */
};

/* News of one block that is held, as changes. */
struct revision {
	int64_t watched_bytes, untouched_bytes;
	int64_t born_ns; /* of the block, if its untouched bytes change */
	bool is_leaving; /* nothing has been learnt: those bytes are about to be given back */
};

void holding_change(struct holding *holding, int64_t change, int64_t time_ns);
void holding_revise(struct holding *holding, struct revision revision);
void holding_clear(struct holding *holding);

/* Sets PEAK_MB, UNTOUCHED_MB and AVERAGE_MB for a run that ended at `end_ns`. */
void holding_summarize(const struct holding *holding, int64_t end_ns, struct figures *figures);
/* Returns at most 100 struct point, each the most held in its slice of the run; or NULL. */
GArray *holding_points(const struct holding *holding, int64_t end_ns);
/* The same with the least held in each slice. */
GArray *holding_floor(const struct holding *holding, int64_t end_ns);

#endif
