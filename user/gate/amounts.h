/* A subject's figures across the runs. */
#ifndef SCALENE_GATE_AMOUNTS_H
#define SCALENE_GATE_AMOUNTS_H

#include "gate/comparison.h"

/* As a rate, if rates are compared. */
double amount_in_run(const struct comparison *comparison, const struct subject *subject,
		     enum measure measure, unsigned run);
/* A series has one double for each run. This adds a subject's amounts, as rates if need be. */
void series_add(const struct comparison *comparison, double *series, const struct subject *subject,
		enum measure measure, double factor);
double subject_mean(const struct comparison *comparison, const struct subject *subject,
		    enum measure measure, enum side side);
double subject_rise(const struct comparison *comparison, const struct subject *subject,
		    enum measure measure);
/* What turns a figure of a side's summed profile into that of one run. */
double summed_figure_scale(const struct comparison *comparison, enum side name,
			   enum measure measure);

#endif
