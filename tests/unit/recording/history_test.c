#include "recording/history.h"

#include <criterion/criterion.h>
#include <math.h>

#define INTERVAL_SEC 60
#define DAY 1440

typedef double (*curve)(int interval);

/* Returns in how many intervals of [from, to) it is taken to rise. */
static int verdicts(curve mb_at, int from, int to, struct rise *last)
{
	struct history history = { 0 };
	int count = 0;
	for (int i = 0; i < to; i++) {
		history_add(&history, (struct level){ (float)(i * INTERVAL_SEC), (float)mb_at(i) });
		struct rise rise = history_rise(&history, 1);
		count += i >= from && rise.mb > 0;
		if (last)
			*last = rise;
	}
	return count;
}

static double noise(int interval)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((guint32)interval);
	return g_rand_double(random);
}

static double leak(int interval)
{
	return 50 + interval + 0.5 * noise(interval);
}

Test(history, a_leak_is_found_after_twelve_intervals_and_from_then_on)
{
	struct rise rise;
	cr_expect_eq(verdicts(leak, 0, 11, NULL), 0);
	cr_expect_eq(verdicts(leak, 11, 7 * DAY, &rise), 7 * DAY - 11);
	cr_expect_float_eq(rise.mb_per_sec * INTERVAL_SEC, 1, 0.01);
}

static double drip(int interval)
{
	return 50 + 0.002 * interval + 0.2 * noise(interval);
}

Test(history, a_drip_that_is_lost_in_the_noise_of_an_hour_is_found_in_a_day)
{
	struct rise rise;
	cr_expect_eq(verdicts(drip, 0, 300, NULL), 0);
	verdicts(drip, 0, DAY, &rise);
	cr_expect_float_eq(rise.mb_per_sec * INTERVAL_SEC, 0.002, 0.0002);
}

static double late_leak(int interval)
{
	return MIN(interval, 3) * 100 + MAX(interval - 30 * DAY, 0);
}

Test(history, a_leak_that_starts_after_a_month_is_found_as_soon)
{
	cr_expect_eq(verdicts(late_leak, 0, 30 * DAY, NULL), 0);
	cr_expect_eq(verdicts(late_leak, 30 * DAY + 12, 30 * DAY + 200, NULL), 188);
}

static double load_then_leak(int interval)
{
	return MIN(interval, 3) * 100 + interval;
}

Test(history, a_load_before_a_leak_does_not_hide_it)
{
	cr_expect_eq(verdicts(load_then_leak, 15, 400, NULL), 385);
}

static double mended(int interval)
{
	return MIN(interval, 100);
}

Test(history, a_leak_that_has_stopped_is_soon_no_longer_named)
{
	cr_expect_eq(verdicts(mended, 125, DAY, NULL), 0);
}

static double flat(int interval)
{
	return 100 + 10 * noise(interval);
}

/* Each level is near the last, as in a cache whose entries expire. */
static double wandering(int interval)
{
	static double mb;
	mb = interval ? 0.9 * mb + 10 * (noise(interval) - 0.5) : 0;
	return 100 + mb;
}

static double filling(int interval)
{
	return 200 * (1 - exp(-interval / 20.0));
}

static double slowly_filling(int interval)
{
	return 200 * (1 - exp(-interval / 150.0));
}

static double loads(int interval)
{
	return 100 * (interval >= 5) + 100 * (interval >= 9) + 100 * (interval >= 200);
}

static double short_teeth(int interval)
{
	return 10 * (interval % 8);
}

static double long_teeth(int interval)
{
	return interval % 90;
}

Test(history, a_flat_cache_a_warm_up_loads_and_a_sawtooth_do_not_rise)
{
	cr_expect_eq(verdicts(flat, 0, 7 * DAY, NULL), 0);
	cr_expect_eq(verdicts(wandering, 0, 7 * DAY, NULL), 0);
	cr_expect_eq(verdicts(filling, 0, DAY, NULL), 0);
	cr_expect_eq(verdicts(loads, 0, DAY, NULL), 0);
	cr_expect_eq(verdicts(short_teeth, 0, DAY, NULL), 0);
}

Test(history, what_begins_like_a_leak_is_cleared_once_it_shows_its_shape)
{
	cr_expect_eq(verdicts(long_teeth, 90, 7 * DAY, NULL), 0);
	cr_expect_eq(verdicts(slowly_filling, 90, DAY, NULL), 0);
}

static double leak_under_teeth(int interval)
{
	return short_teeth(interval) + interval;
}

Test(history, a_leak_under_a_sawtooth_is_found)
{
	cr_expect_gt(verdicts(leak_under_teeth, 300, 400, NULL), 90);
}
