/* Thresholds, budgets and ignored code. docs/ci.md gives the syntax. */
#ifndef SCALENE_GATE_POLICY_H
#define SCALENE_GATE_POLICY_H

#include "profile/runs.h"

#define MAX_POLICY_BYTES (1 << 20)
#define MAX_POLICY_LINE 1000

enum rule_kind {
	RULE_THRESHOLD, /* the share by which a figure may rise; infinite for "off" */
	RULE_FLOOR,     /* the amount by which it may rise in any case */
	RULE_BUDGET,    /* the most that it may be */
};

struct rule {
	enum rule_kind kind;
	char *pattern;     /* of functions. Without one, a budget is for the whole run */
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

struct policy {
	GArray *rules;      /* struct rule */
	GPtrArray *ignored; /* patterns */
	bool report_only;
	double noise; /* the spread between runs that is assumed until they show their own */
	enum basis basis;
};

struct policy *policy_create(void);
void policy_destroy(struct policy *policy);

/* Adds one line of a budget file. The error says what is wrong with it, but not where it is. */
bool policy_add_line(struct policy *policy, const char *line, GError **error);
/* The error names the file and the line. */
bool policy_add_text(struct policy *policy, const char *name, const char *bytes, size_t size,
		     GError **error);
bool policy_add_file(struct policy *policy, const char *path, GError **error);

/* A function, or with NULL for both, the whole run. */
struct code_name {
	const char *path, *function;
};

bool pattern_matches(const char *pattern, struct code_name code);
bool policy_ignores(const struct policy *policy, struct code_name code);
/* Returns the threshold or the floor that applies. */
double policy_setting(const struct policy *policy, enum rule_kind kind, enum measure measure,
		      struct code_name code);
bool policy_has_budgets(const struct policy *policy);

#endif
