/* The result of diff: all that its reports know. */
#ifndef SCALENE_GATE_VERDICT_H
#define SCALENE_GATE_VERDICT_H

#include "gate/budgets.h"
#include "gate/changes.h"
#include "gate/policy_text.h"

/* These are the exit statuses. */
enum result {
	RESULT_PASS,
	RESULT_REGRESSION,
	RESULT_CANNOT_COMPARE
};

struct verdict {
	struct comparison *comparison;
	const GPtrArray *subjects;    /* the comparison's: empty if nothing was compared */
	GArray *changes, *checks;     /* struct change and struct check, worst first */
	GPtrArray *errors, *warnings; /* char *: an error makes the result RESULT_CANNOT_COMPARE */
};

/* Never fails: what goes wrong is in its errors. With no base, it only checks the budgets. */
struct verdict *verdict_create(const struct policy *policy, const struct paths paths[SIDES]);
void verdict_destroy(struct verdict *verdict);

/* Regressions and exceeded budgets. */
unsigned verdict_failures(const struct verdict *verdict);
/* Before report-only mode has its say. */
enum result verdict_result(const struct verdict *verdict);
int verdict_exit_status(const struct verdict *verdict);

#endif
