/*
 * What something has held at the ends of past intervals, in constant space: the latest one by one,
 * and older ones by the least of ever larger groups. It tells a leak from a warm-up or a sawtooth.
 */
#ifndef SCALENE_RECORDING_HISTORY_H
#define SCALENE_RECORDING_HISTORY_H

#include "util/util.h"

#define HISTORY_TIERS 4
#define HISTORY_LEVELS 24

struct level {
	float sec, mb;
};

/* Starts zeroed. */
struct history {
	struct tier {
		struct level levels[HISTORY_LEVELS]; /* oldest first */
		unsigned count;
		unsigned unfolded; /* how many of the latest are not yet in the next tier */
	} tiers[HISTORY_TIERS];
	struct level trough, crest; /* since its last fall */
	float fell_sec, tooth_sec;  /* when that was, and how long it had been rising */
};

void history_add(struct history *history, struct level level);
/* All 0 if it is empty. */
struct level history_last(const struct history *history);

struct rise {
	double mb; /* 0 unless it has grown steadily up to now */
	double from_sec, mb_per_sec;
	double likelihood; /* as in struct trend */
};
/* The longest steady rise of at least `least_mb`. */
struct rise history_rise(const struct history *history, double least_mb);

/* Whether it has lately given back most of what it had gained, so that a new rise means little. */
bool history_is_sawtooth(const struct history *history);
/* What it gained between two times, and has not given back since. */
double history_gain_mb(const struct history *history, double from_sec, double to_sec);

#endif
