/*
 * One point falls at random in each stretch of a mean gap. That cannot lock on to a loop, and
 * unlike independent points it counts a run of blocks from one line almost exactly.
 *
 * Each sample puts its class in debt, and the mean doubles with every SAMPLES_PER_LEVEL of that.
 * The allowed rate pays the debts off. So a burst of any size gets a few thousand samples, and
 * steady churn gets its share of the rate.
 */
#include "preload/sampling.h"

#include <stdatomic.h>

#define LEAST_MEAN_BYTES 4096
/* Below this level only a quiet program is sampled. Objects never are: each sample grows to 513 B.
 */
#define USUAL_LEVEL 3
#define MAX_LEVEL 14
#define SAMPLES_PER_LEVEL 1024
#define SAMPLES_PER_QUIET_LEVEL 256
#define QUIET_PART_OF_RATE 4
#define RESTING_BYTES (32 << 10)
#define PAYING_PAUSE_NS 4000000

_Thread_local int32_t sampling_countdowns[SIZE_CLASSES];

/* Distances are in mean gaps, so that they hold when the mean changes. */
static _Thread_local struct next_point {
	float past_countdown;
	float before_stretch_ends;
	uint8_t level;
	bool is_drawn;
} next_points[SIZE_CLASSES];
static _Thread_local uint64_t random_state;

/* These are shared with no lock. An update that is lost only moves a rate a little. */
static struct sampling_debts own_debts, *debts = &own_debts;
static _Atomic uint64_t paid_ns;

static int32_t debt_of(const _Atomic int32_t *debt)
{
	return atomic_load_explicit(debt, memory_order_relaxed);
}

static void add_debt(_Atomic int32_t *debt, int64_t change, int32_t most)
{
	atomic_store_explicit(debt, (int32_t)GREATER(LESSER(debt_of(debt) + change, most), 0),
			      memory_order_relaxed);
}

static void pay_debts(uint32_t samples_per_sec)
{
	uint64_t now = clock_ns();
	uint64_t last = atomic_load_explicit(&paid_ns, memory_order_relaxed);
	if (now - last < PAYING_PAUSE_NS)
		return;
	int64_t debtors = 0;
	for (size_t class = 0; class < SIZE_CLASSES; class ++)
		debtors += debt_of(&debts->of_class[class]) > 0;
	int64_t credit = (int64_t)((double)(now - last) / 1e9 * samples_per_sec);
	if (credit < debtors || !atomic_compare_exchange_strong(&paid_ns, &last, now))
		return;
	for (size_t class = 0; debtors && class < SIZE_CLASSES; class ++)
		add_debt(&debts->of_class[class], -credit / debtors, INT32_MAX);
	add_debt(&debts->quiet, -credit / QUIET_PART_OF_RATE, INT32_MAX);
}

void sampling_charge(size_t class, unsigned cost)
{
	add_debt(&debts->of_class[class], cost, MAX_LEVEL * SAMPLES_PER_LEVEL);
	add_debt(&debts->quiet, cost, (USUAL_LEVEL + 1) * SAMPLES_PER_QUIET_LEVEL);
}

static unsigned level_of(size_t class, unsigned least)
{
	unsigned level =
		USUAL_LEVEL + (unsigned)debt_of(&debts->of_class[class]) / SAMPLES_PER_LEVEL;
	if (level == USUAL_LEVEL && class >= OBJECT_CLASSES)
		level = LESSER(level, (unsigned)debt_of(&debts->quiet) / SAMPLES_PER_QUIET_LEVEL);
	return LESSER(GREATER(level, least), MAX_LEVEL);
}

void sampling_keep_debts_in(struct sampling_debts *shared)
{
	debts = shared;
}

void sampling_restart(void)
{
	paid_ns = clock_ns();
	random_state = 0;
	for (size_t class = 0; class < SIZE_CLASSES; class ++) {
		sampling_countdowns[class] = 0;
		next_points[class].is_drawn = false;
	}
}

void sampling_rest(size_t class)
{
	sampling_countdowns[class] = RESTING_BYTES;
	next_points[class].is_drawn = false;
}

/* Returns the distance from the last point to a new one, in the next stretch. */
static double draw(struct next_point *point)
{
	if (!random_state)
		random_state = clock_ns();
	uint64_t bits = random_state += 0x9e3779b97f4a7c15ULL;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	float place = (float)(bits >> 40) * 0x1p-24F;
	double distance = point->before_stretch_ends + place;
	point->before_stretch_ends = 1 - place;
	return distance;
}

static double mean_at(unsigned level)
{
	return (double)((uint64_t)LEAST_MEAN_BYTES << level);
}

double sampling_decide(size_t class, size_t size, struct sampling_limits limits)
{
	struct next_point *point = &next_points[class];
	pay_debts(limits.samples_per_sec);
	uint8_t level = (uint8_t)level_of(class, limits.least_level);
	if (!point->is_drawn) {
		*point = (struct next_point){ .level = level, .is_drawn = true };
		point->past_countdown = (float)draw(point);
	}
	double mean = mean_at(point->level);
	double share = (double)size / mean;
	double distance = point->past_countdown + sampling_countdowns[class] / mean;
	double scale = 0;
	if (share >= 1) {
		scale = 1;
		distance += share;
	}
	while (share < 1 && distance < 0) {
		scale += 1 / share;
		distance += draw(point);
	}

	/* No countdown is as long as a mean gap, so a block of that size is always noticed. */
	mean = mean_at(level);
	sampling_countdowns[class] =
		(int32_t)LESSER(distance * mean, LESSER(mean, EXACT_BYTES) - 1);
	point->past_countdown = (float)GREATER(distance - sampling_countdowns[class] / mean, 0);
	point->level = level;
	return scale;
}
