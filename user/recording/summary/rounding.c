#include "recording/summary/rounding.h"

bool has_figures(const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		if (figures->of[metric] > 0)
			return true;
	return false;
}

struct figures rounded(struct figures figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		figures.of[metric] = figure_round(figures.of[metric]);
	return figures;
}

struct figures rounded_with_holding(struct figures figures, const struct holding *holding,
				    int64_t elapsed_ns)
{
	holding_summarize(holding, elapsed_ns, &figures);
	return rounded(figures);
}

GArray *rounded_points(const struct holding *holding, int64_t elapsed_ns)
{
	GArray *points = holding_points(holding, elapsed_ns);
	for (guint i = 0; points && i < points->len; i++) {
		struct point *point = &g_array_index(points, struct point, i);
		point->mb = figure_round(point->mb);
	}
	return points;
}

void raise_peak(struct figures *figures)
{
	double *of = figures->of;
	of[PEAK_MB] = MAX(of[PEAK_MB], MAX(of[HELD_MB], of[AT_PEAK_MB]));
}
