/* The result of diff: all that its reports know. */
#ifndef SCALENE_GATE_VERDICT_H
#define SCALENE_GATE_VERDICT_H

#include "gate/policy.h"
#include "profile/functions.h"

enum side_name {
	BASE,
	NEW,
	SIDES
};

/* These are the exit statuses. */
enum result {
	RESULT_PASS,
	RESULT_REGRESSION,
	RESULT_CANNOT_COMPARE
};

struct side {
	struct profile *sum; /* of its runs; NULL for the base if there is none */
	struct function_table *functions;
	GArray *runs;   /* struct run */
	unsigned first; /* the index of its first run among those of both sides */
};

/* The whole run, or a function as it is on both sides. */
struct subject {
	struct code_name code; /* its latest; the path is short if it is in the working directory */
	struct code_name old_code; /* if it was renamed or moved to another file */
	uint32_t line;
	bool is_on[SIDES];
	const struct named_function *function[SIDES]; /* may be NULL even so */
	GHashTable *body[SIDES];                      /* see function_body() */
	bool is_edited, is_ignored;
	struct amounts *runs; /* those of the base, then the new ones */
};

/* A line of a function, or a function of the whole run, that has a part in a change. */
struct detail {
	const char *path;
	uint32_t line;
	char *text;
	double amount[SIDES];
};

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

enum standing_of_budget {
	BUDGET_EXCEEDED,
	BUDGET_UNMEASURED,
	BUDGET_UNPROVEN, /* the figure is within it, but is a lower bound */
	BUDGET_MET,
};

struct check {
	const struct rule *rule;
	enum measure measure;
	const struct subject *subject; /* NULL if the pattern matched nothing */
	enum standing_of_budget standing;
	double amount;
	GArray *details; /* struct detail, if it is exceeded */
};

struct verdict {
	const struct policy *policy;
	struct side sides[SIDES];
	unsigned runs; /* on both sides */
	bool interleaved, same_command;
	double rate_sec; /* if rates are compared, the length that all runs are scaled to */
	bool is_compared[MEASURES];

	GPtrArray *subjects;      /* struct subject *, the whole run first; empty after an error */
	GArray *changes, *checks; /* struct change and struct check, worst first */
	GPtrArray *errors, *warnings; /* char *: an error makes the result RESULT_CANNOT_COMPARE */
};

struct paths {
	char **names;
	size_t count;
};

/* Never fails: what goes wrong is in its errors. With no base, it only checks the budgets. */
struct verdict *verdict_create(const struct policy *policy, const struct paths paths[SIDES]);
void verdict_destroy(struct verdict *verdict);

/* Regressions and exceeded budgets. */
unsigned verdict_failures(const struct verdict *verdict);
/* Before report-only mode has its say. */
enum result verdict_result(const struct verdict *verdict);
int verdict_exit_status(const struct verdict *verdict);

/* Returns what follows the directory in the path, or else the whole path. */
const char *path_within(const char *path, const char *directory);

static inline unsigned side_runs(const struct side *side)
{
	return side->runs ? side->runs->len : 0;
}

static inline bool verdict_has_base(const struct verdict *verdict)
{
	return verdict->sides[BASE].sum != NULL;
}

#endif
