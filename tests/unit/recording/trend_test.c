#include <criterion/criterion.h>
#include <math.h>

#include "recording/trend.h"

#define RUN_SEC 10

/* Returns the growth in MB/s that is found in a curve of megabytes over seconds. */
static double rate_of(double (*curve)(double))
{
	struct holding holding = { 0 };
	for (int ms = 0; ms < RUN_SEC * 1000; ms++)
		holding_change(&holding,
			       (int64_t)(curve(ms / 1000.0) * BYTES_PER_MB) - holding.bytes,
			       ms * NS_PER_MS);
	struct trend trend = trend_of(&holding, RUN_SEC * NS_PER_SEC);
	holding_clear(&holding);
	return trend.bytes_per_sec / BYTES_PER_MB;
}

#define CURVE(name, expression)                                                                    \
	static double name(double t)                                                               \
	{                                                                                          \
		return expression;                                                                 \
	}

CURVE(steady, 2 * t)
CURVE(late_start, t < 5 ? 0 : 2 * (t - 5))
CURVE(under_scratch, 2 * t + 50 * fmod(t * 50, 1))
CURVE(with_a_load, 2 * t + 300 * (t > 4))
CURVE(in_arenas, floor(2 * t))

Test(trend, a_leak_has_its_true_rate)
{
	double (*const leaks[])(double) = { steady, late_start, under_scratch, with_a_load,
					    in_arenas };
	for (size_t i = 0; i < G_N_ELEMENTS(leaks); i++)
		cr_expect_float_eq(rate_of(leaks[i]), 2, 0.2, "curve %zu", i);
}

CURVE(load_at_start, MIN(100 * t, 200))
CURVE(load_at_end, t < 8 ? 0 : 100 * (t - 8))
CURVE(cache_fills_late, MIN(10 * t, 75))
CURVE(cache_of_random_keys, 100 * (1 - exp(-t / 3)))
CURVE(three_loads, 100 * floor(t / 3))
CURVE(slow_saw, 20 * fmod(t, 5))
CURVE(fast_saw, 50 * fmod(t * 7, 1))

Test(trend, loads_caches_and_churn_are_not_growth)
{
	double (*const others[])(
		double) = { load_at_start, load_at_end, cache_fills_late, cache_of_random_keys,
			    three_loads,   slow_saw,    fast_saw };
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		cr_expect_eq(rate_of(others[i]), 0, "curve %zu", i);
}
