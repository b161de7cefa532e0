/* Decides which changes are listed, and which of them fail. */
#ifndef SCALENE_GATE_CHANGES_H
#define SCALENE_GATE_CHANGES_H

#include "gate/details.h"

/* In the order in which they are listed. */
enum outcome {
	OUTCOME_REGRESSED,
	OUTCOME_UNSURE,  /* it rose past the threshold, but noise may explain that */
	OUTCOME_CHANGED, /* it is no failure: the measure has no threshold, or the work only moved
			  */
	OUTCOME_IMPROVED,
	OUTCOMES,
};

struct change {
	const struct subject *subject;
	enum measure measure;
	enum outcome outcome;
	double amount[SIDES];
	double threshold;
	double p_value;
	double relative_share; /* the change against unedited functions, if that decided; or 0 */
	GArray *details;       /* struct detail */
};

/* Returns struct change, worst first. There are none without a base. */
GArray *changes_find(const struct comparison *comparison, struct problems problems);

#endif
