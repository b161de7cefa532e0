/* pprof's profile.proto, gzipped. It needs only two of the wire types of protocol buffers. */
#ifndef SCALENE_REPORT_STACKS_PPROF_H
#define SCALENE_REPORT_STACKS_PPROF_H

#include "report/formats.h"

void pprof_write(const struct profile *profile, const struct report_style *style, FILE *out);

/* What a reader is to call a weight, and its period. */
struct pprof_type {
	const char *name, *period_type, *period_unit;
};

/* For a back end: one type of sample, and no processes or threads, which the profile may lack. */
GBytes *pprof_of_one_weight(const struct profile *profile, struct weight weight,
			    const struct pprof_type *type);

#endif
