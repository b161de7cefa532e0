/* The scratch space of a summary: each tally's final figures, and their sums by line and function.
 */
#ifndef SCALENE_RECORDING_SUMMARY_WORKSHEET_H
#define SCALENE_RECORDING_SUMMARY_WORKSHEET_H

#include "recording/corrections.h"
#include "recording/recording.h"

/* A line or function that is in the profile. */
struct worksheet_row {
	const struct recorded_line *line; /* NULL for a function */
	const struct function *function;  /* NULL for a line */
	const struct account *account;
	struct figures figures; /* without the peak and the average, which its account has */
	struct correction correction;
};

struct worksheet {
	struct recorded_sums sums;
	const struct corrections *corrections;
	int64_t elapsed_ns;
	struct trend unexplained;
	bool scope_widened;
	struct figures *figures; /* by the tallies' indexes */
	struct figures totals, outside;
	struct figures unplaced; /* what an audit took from the lines, and gave to none */
	GHashTable *rows;        /* struct account -> struct worksheet_row */
};

/* Adds a note to `profile` if the scope is not what the user would expect. */
struct worksheet *worksheet_create(const struct recording *recording,
				   const struct corrections *corrections, int64_t elapsed_ns,
				   struct profile *profile);
void worksheet_destroy(struct worksheet *sheet);

/* Whether a stack's figures go to its line, and not outside. */
bool worksheet_charges(const struct worksheet *sheet, const struct recorded_stack *stack);

#endif
