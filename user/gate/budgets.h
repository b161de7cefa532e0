/* Holds the new side against absolute limits. */
#ifndef SCALENE_GATE_BUDGETS_H
#define SCALENE_GATE_BUDGETS_H

#include "gate/details.h"

enum budget_outcome {
	BUDGET_EXCEEDED,
	BUDGET_UNMEASURED,
	BUDGET_UNPROVEN, /* the figure is a lower bound, or too rough to tell */
	BUDGET_MET,
};

struct check {
	const struct rule *rule;
	enum measure measure;
	const struct subject *subject; /* NULL if the pattern matched nothing */
	enum budget_outcome outcome;
	double amount;
	bool is_too_close; /* to the limit, for a sampled figure */
	GArray *details;   /* struct detail, if it is exceeded */
};

/* Returns struct check, worst first. There are none if a side was refused. */
GArray *budgets_check(const struct comparison *comparison, struct problems problems);

#endif
