/* The things that are measured, and a set of figures for them. The table is in metrics.def. */
#ifndef SCALENE_PROFILE_METRICS_H
#define SCALENE_PROFILE_METRICS_H

#include "util/util.h"

enum metric {
#define METRIC(constant, ...) constant,
#include "profile/metrics.def"
#undef METRIC
	METRICS,
};

enum metric_unit {
	UNIT_SECONDS,
	UNIT_MB,
	UNIT_COUNT
};

/* How the figure for a whole follows from those of its parts. */
enum combination {
	COMBINE_SUM,
	COMBINE_AT_PEAK, /* a sum too, but of several profiles only the one with the peak counts */
	COMBINE_ERROR,   /* a standard error of independent samples: the squares add up */
	COMBINE_LARGEST,
	COMBINE_PEAK,    /* summed over rows, and the largest over profiles */
	COMBINE_AVERAGE, /* summed over rows, and weighted by time over profiles */
};

struct metric_info {
	const char *name; /* of its JSON field */
	enum metric_unit unit;
	enum combination combination;
	bool is_sampled;    /* and so an estimate in every profile */
	const char *weight; /* its short name for --metric, or NULL */
	struct {
		const char *page, *text;
	} heading; /* with these, it has a column of its own in both reports */
	struct {
		const char *name;
		int hue;
	} flame;             /* with a name, it has a flame graph in the page */
	const char *meaning; /* what the page says of that column or graph */
};

extern const struct metric_info metric_table[METRICS];

/* Whether a whole is the sum of its stacks, so that it can weigh them. */
bool metric_adds_up(const struct metric_info *info);
/* Takes the name of a JSON field. Returns METRICS if it is no metric's. */
enum metric metric_named(const char *name);

struct figures {
	double of[METRICS];
};

/* Saved figures have six decimals. Rounding to them makes `view` agree with the first report. */
double figure_round(double value);
/* The figure for two parts of one profile together. */
double figure_add(enum metric metric, double first, double second);
void figures_add(struct figures *sum, const struct figures *more);
/* Leaves what is not in `part`. A figure that cannot be taken apart, such as a peak, becomes 0. */
void figures_remove(struct figures *whole, const struct figures *part);

/* Of a profile that is added to others. */
struct merge_terms {
	double seconds;
	bool has_the_peak; /* so far */
};
/* Averages are wrong until figures_settle(). */
void figures_merge(struct figures *sum, const struct figures *more, struct merge_terms terms);
/* `seconds` is the length of all the profiles that were merged. */
void figures_settle(struct figures *figures, double seconds);
/* One standard error of a size, from the sampling of blocks. It is 0 for an exact one. */
double figures_error_mb(const struct figures *figures, enum metric metric);
/* The peak without its untouched part. */
double figures_touched_mb(const struct figures *figures);
double figures_cpu_sec(const struct figures *figures);
/* CPU time plus idle time: the amount that the percentages are shares of. */
double figures_time_sec(const struct figures *figures);

#endif
