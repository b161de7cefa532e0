/* Whether a trend in the blocks is real growth: what the kernel and the stacks say of its period.
 */
#ifndef SCALENE_RECORDING_SUMMARY_BACKING_H
#define SCALENE_RECORDING_SUMMARY_BACKING_H

#include "recording/summary/worksheet.h"

struct backing {
	bool is_real;
	bool is_one_call; /* it would be, but a single call that has ended built it */
	double share;     /* of its processes' growth */
};

/* With no `line`, it asks about the whole program. */
struct backing backing_of(const struct worksheet *sheet, const struct recorded_line *line,
			  struct trend trend);

#endif
