/* What a stack can be weighed by: the choices of --metric. */
#ifndef SCALENE_REPORT_STACKS_WEIGHTS_H
#define SCALENE_REPORT_STACKS_WEIGHTS_H

#include "profile/profile.h"

/* The one frame of memory that has no stack, so that an export adds up to the totals. */
#define UNATTRIBUTED_FRAME "[unattributed]"

struct weight {
	const char *name;
	uint64_t metrics; /* a bit for each metric that it is the sum of; 0 for no weight */
};

/* Takes a short name or a JSON field's. The result has no metrics if stacks have no such figure. */
struct weight weight_named(const char *name);
/* The short names, as a list for a message. */
char *weight_names(void);
/* CPU time, unless `chosen` is a weight. */
struct weight weight_or_cpu(struct weight chosen);

double weight_of(struct weight weight, const struct figures *figures);
/* Any one of the metrics that it is the sum of. They all have the same unit. */
enum metric weight_metric(struct weight weight);
enum metric_unit weight_unit(struct weight weight);
/* In whole bytes, or events, or the parts of a second of which there are `per_second`. */
int64_t weight_as_integer(struct weight weight, const struct figures *figures, double per_second);
/* "a lower bound" or "an estimate" if it is less certain than sampling makes it; or NULL. */
const char *weight_caveat(struct weight weight, const struct profile *profile);

/* Warns if the profile has stacks, but none with this weight. */
void weight_say_if_empty(struct weight weight, const struct profile *profile);

#endif
