/* Turns strftime patterns into one set of file names for each interval. */
#ifndef SCALENE_RECORD_INTERVAL_NAMES_H
#define SCALENE_RECORD_INTERVAL_NAMES_H

#include <time.h>

#include "util/util.h"

struct interval_name {
	const char *pattern;
	char *latest;  /* what the pattern gave last time */
	unsigned uses; /* of that */
};

/*
 * Returns the name for an interval that starts at that local time. If the pattern gives the same as
 * last time, a number goes before the ending, so that no interval replaces the one before. Returns
 * NULL if the result is too long or names no format.
 */
char *interval_name_next(struct interval_name *name, time_t start);

#endif
