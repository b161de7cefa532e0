/* Explains a function's figure by its lines, and any other by its functions. */
#ifndef SCALENE_GATE_DETAILS_H
#define SCALENE_GATE_DETAILS_H

#include "gate/comparison.h"

/* A line of a function, or a function of an operation or the whole run, that has a part in a
 * change. */
struct detail {
	const char *path;
	uint32_t line;
	char *text;
	double amount[SIDES];
};

/* Returns the few struct detail with the largest part in a rise, or in a fall. */
GArray *details_of(const struct comparison *comparison, const struct subject *subject,
		   enum measure measure, bool with_base, bool rising);

#endif
