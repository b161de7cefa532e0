/* The steps by which a verdict is reached, in order. */
#ifndef SCALENE_GATE_STEPS_H
#define SCALENE_GATE_STEPS_H

#include "gate/verdict.h"

/* With fewer runs on a side, their spread says too little. */
#define RUNS_FOR_SPREAD 3

void verdict_warn(struct verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);
void verdict_refuse(struct verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Any run of either side, by its index in subject->runs. */
const struct run *verdict_run(const struct verdict *verdict, unsigned index);
bool verdict_knows_spread(const struct verdict *verdict);

/* The whole run is number 0. */
static inline const struct subject *subject_at(const struct verdict *verdict, guint index)
{
	return verdict->subjects->pdata[index];
}

/* sides.c: reads the profiles, and finds what they can be compared in. */
void sides_load(struct verdict *verdict, const struct paths paths[SIDES]);
bool side_measures(const struct side *side, enum measure measure, bool by_function);
bool side_is_lower_bound(const struct side *side, enum measure measure);

/* pairing.c: fills in the subjects. */
void subjects_pair(struct verdict *verdict);
void subject_destroy(void *subject);

/* amounts.c: a series has one double for each run. This adds a subject's amounts, as rates if need
 * be. */
void series_add(const struct verdict *verdict, double *series, const struct subject *subject,
		enum measure measure, double factor);
double subject_mean(const struct verdict *verdict, const struct subject *subject,
		    enum measure measure, enum side_name side);
double subject_rise(const struct verdict *verdict, const struct subject *subject,
		    enum measure measure);
/* What turns a figure of a side's summed profile into that of one run. */
double side_scale(const struct verdict *verdict, enum side_name name, enum measure measure);

/* compare.c and budgets.c */
void changes_find(struct verdict *verdict);
void budgets_check(struct verdict *verdict);

/* details.c: returns the few struct detail with the largest part in a rise, or in a fall. */
GArray *details_of(const struct verdict *verdict, const struct subject *subject,
		   enum measure measure, bool with_base, bool rising);

#endif
