/* Thresholds, budgets and ignored code. docs/ci.md gives the syntax. */
#ifndef SCALENE_GATE_POLICY_H
#define SCALENE_GATE_POLICY_H

#include "profile/runs.h"

enum rule_kind {
	RULE_THRESHOLD, /* the share by which a figure may rise; infinite for "off" */
	RULE_FLOOR,     /* the amount by which it may rise in any case */
	RULE_BUDGET,    /* the most that it may be */
};

struct rule {
	enum rule_kind kind;
	char *pattern; /* of functions or operations. Without one, a budget is for the whole run */
	unsigned measures; /* a bit for each; a budget has one */
	double value;
	bool strict; /* a budget with "<" */
	char *text;  /* as it was written */
};

enum basis {
	BASIS_AUTO,
	BASIS_AMOUNTS,
	BASIS_RATES
};

/* Those that cannot be given for a single function. */
struct run_settings {
	bool report_only;
	double noise; /* the spread between runs that is assumed until they show their own */
	enum basis basis;
};

struct policy {
	GArray *rules;      /* struct rule */
	GPtrArray *ignored; /* patterns */
	struct run_settings run;
};

struct policy *policy_create(void);
void policy_destroy(struct policy *policy);

/* These take the strings that they are given. */
void policy_add_rule(struct policy *policy, struct rule rule);
void policy_add_ignored(struct policy *policy, char *pattern);
void policy_set_run_settings(struct policy *policy, struct run_settings settings);

/* A function; an operation, which has no path; or with NULL for all, the whole run. */
struct code_name {
	const char *path, *function;
	const char *operation; /* its kind */
};

bool pattern_matches(const char *pattern, struct code_name code);
bool policy_ignores(const struct policy *policy, struct code_name code);
/* Returns the threshold or the floor that applies. */
double policy_setting(const struct policy *policy, enum rule_kind kind, enum measure measure,
		      struct code_name code);
bool policy_has_budgets(const struct policy *policy);

#endif
