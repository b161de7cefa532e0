#include <criterion/criterion.h>

#include "recording/holding.h"

#define MB (1 << 20)

Test(holding, peak_and_time_weighted_average)
{
	struct holding holding = { 0 };
	holding_change(&holding, 100 * MB, 2 * NS_PER_SEC);
	holding_change(&holding, -80 * MB, 3 * NS_PER_SEC);
	struct figures figures = { 0 };
	holding_summarize(&holding, 10 * NS_PER_SEC, &figures);
	cr_expect_float_eq(figures.of[PEAK_MB], 100, 1e-9);
	cr_expect_float_eq(figures.of[AVERAGE_MB], (100 * 1 + 20 * 7) / 10.0, 1e-9);
	holding_clear(&holding);
}

Test(holding, a_brief_spike_survives_a_day_long_run)
{
	struct holding holding = { 0 };
	holding_change(&holding, 500 * MB, 1000);
	holding_change(&holding, -499 * MB, 2000);
	g_autoptr(GArray) points = holding_points(&holding, 86400 * NS_PER_SEC);
	cr_assert(points->len >= 50 && points->len <= 100);
	for (guint i = 0; i < points->len; i++)
		cr_expect_eq(g_array_index(points, struct point, i).mb, i ? 1 : 500);
	holding_clear(&holding);
}
