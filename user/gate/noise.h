/* Tells a change from noise. docs/ci.md gives the method. */
#ifndef SCALENE_GATE_NOISE_H
#define SCALENE_GATE_NOISE_H

#include "gate/comparison.h"

/* What all the functions together say about the noise in one measure. */
struct noise;

/* How one figure differs between the sides. Each p-value is for the direction that it took. */
struct evidence {
	double amount[SIDES]; /* of a typical run */
	double p_value;
	double drift; /* noise_drift(), or 1 if that went the other way */

	/* Against the unedited functions of the same runs, which shared the machine's moods. */
	double relative_factor; /* 1 if there is no such comparison */
	double relative_p_value;
	unsigned references;
};

/* `peers` are the comparison's subjects, or its operations: those that are tested together. */
struct noise *noise_create(const struct comparison *comparison, const GPtrArray *peers,
			   enum measure measure);
void noise_destroy(struct noise *noise);

/*
 * The series is that of `subject`, or of a group that it stands for. `sampling_error` is the
 * standard error that the sampling of blocks gives to its rise.
 */
struct evidence noise_weigh(const struct noise *noise, const struct subject *subject,
			    const double *series, double sampling_error);
/* The p-value below which a change is not noise, given the number of rows that are tested. */
double noise_limit(const struct noise *noise);
/* The factor by which the machine seems to have slowed between the sides; usually 1. */
double noise_drift(const struct noise *noise);

#endif
