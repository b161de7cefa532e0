#include "recording/history.h"

/* So many levels of a tier make one of the next. */
#define FOLD 5
#define MIN_LEVELS 12
#define MIN_RISE_SEC 10
#define MIN_RISES 5
#define QUARTERS 4
/* The pace of each quarter, and of the last, as a share of the whole rise's. */
#define MIN_PACE 0.4
#define MAX_PACE 2
#define MIN_FINAL_PACE 0.6
/* A cache that fills gains less in each quarter, and in the last under this share of the second. */
#define SLOWING 0.8
#define MIN_LEVELS_FOR_SLOWING 9
/* A rise must be so many times what is usually given back again. */
#define NOISE_FACTOR 8
#define FALL_FACTOR 3 /* and so many times its deepest fall */
/* A rise is over if the latest levels have gained under this share of what they should. */
#define STOPPED_PACE 0.2
#define MIN_FALL_MB 0.5F
/* After a fall, a rise must last for so many teeth. */
#define TEETH 2

static void push(struct tier *tier, struct level level)
{
	if (tier->count == HISTORY_LEVELS)
		memmove(tier->levels, tier->levels + 1, --tier->count * sizeof(level));
	tier->levels[tier->count++] = level;
	tier->unfolded++;
}

struct level history_last(const struct history *history)
{
	const struct tier *finest = history->tiers;
	return finest->count ? finest->levels[finest->count - 1] : (struct level){ 0 };
}

bool history_is_sawtooth(const struct history *history)
{
	return history_last(history).sec - history->fell_sec < TEETH * history->tooth_sec;
}

static void follow_teeth(struct history *history, struct level level)
{
	float height_mb = history->crest.mb - history->trough.mb;
	if (height_mb >= MIN_FALL_MB && history->crest.mb - level.mb >= height_mb / 2) {
		float tooth_sec = level.sec - history->trough.sec;
		/* A short tooth must not make us forget a long one. */
		if (level.sec + TEETH * tooth_sec >
		    history->fell_sec + TEETH * history->tooth_sec) {
			history->fell_sec = level.sec;
			history->tooth_sec = tooth_sec;
		}
		history->trough = history->crest = level;
	} else if (!history->tiers->count || level.mb <= history->trough.mb) {
		history->trough = history->crest = level;
	} else if (level.mb > history->crest.mb) {
		history->crest = level;
	}
}

void history_add(struct history *history, struct level level)
{
	follow_teeth(history, level);
	for (struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS; tier++) {
		push(tier, level);
		if (tier->unfolded < FOLD)
			return;
		tier->unfolded = 0;
		level.sec = tier->levels[tier->count - FOLD].sec;
		for (unsigned i = tier->count - FOLD; i < tier->count; i++)
			level.mb = MIN(level.mb, tier->levels[i].mb);
	}
}

/* The latest levels of a tier, each lowered to the least that has been held since. */
struct window {
	struct level levels[HISTORY_LEVELS];
	unsigned count;
	double noise_mb; /* by how much, on average */
};

static struct window window_of(const struct history *history, const struct tier *tier,
			       unsigned count)
{
	struct window window = { .count = count };
	float least_mb = history_last(history).mb;
	for (unsigned i = count; i-- > 0;) {
		struct level level = tier->levels[tier->count - count + i];
		least_mb = MIN(least_mb, level.mb);
		window.levels[i] = (struct level){ level.sec, least_mb };
		window.noise_mb += (level.mb - least_mb) / (double)count;
	}
	return window;
}

static double mb_at(const struct window *window, double sec)
{
	const struct level *level = window->levels;
	const struct level *last = level + window->count - 1;
	while (level < last && level[1].sec <= sec)
		level++;
	if (level == last || sec <= level->sec)
		return level->mb;
	return level->mb +
	       (level[1].mb - level->mb) * (sec - level->sec) / (level[1].sec - level->sec);
}

static double length_sec(const struct window *window)
{
	return window->levels[window->count - 1].sec - window->levels->sec;
}

static void measure_quarters(const struct window *window, double gains_mb[QUARTERS])
{
	double quarter_sec = length_sec(window) / QUARTERS;
	for (int i = 0; i < QUARTERS; i++)
		gains_mb[i] = mb_at(window, window->levels->sec + (i + 1) * quarter_sec) -
			      mb_at(window, window->levels->sec + i * quarter_sec);
}

static struct rise steady_rise(const struct window *window)
{
	unsigned rises = 0;
	for (unsigned i = 1; i < window->count; i++)
		rises += window->levels[i].mb > window->levels[i - 1].mb;
	double mb = window->levels[window->count - 1].mb - window->levels->mb;
	double gains_mb[QUARTERS];
	measure_quarters(window, gains_mb);
	bool is_steady = rises >= MIN_RISES && mb >= NOISE_FACTOR * window->noise_mb &&
			 length_sec(window) >= MIN_RISE_SEC &&
			 gains_mb[QUARTERS - 1] >= MIN_FINAL_PACE * mb / QUARTERS;
	for (int i = 0; i < QUARTERS; i++)
		is_steady &= gains_mb[i] >= MIN_PACE * mb / QUARTERS &&
			     gains_mb[i] <= MAX_PACE * mb / QUARTERS;
	return is_steady ? (struct rise){ mb, window->levels->sec, mb / length_sec(window),
					  (rises + 1.0) / (rises + 2.0) }
			 : (struct rise){ 0 };
}

/* Over a short time a slow warm-up looks straight, so every tier is asked. */
static bool is_slowing_down(const struct history *history, double mb_per_sec)
{
	for (const struct tier *tier = history->tiers; tier < history->tiers + HISTORY_TIERS;
	     tier++) {
		if (tier->count < MIN_LEVELS_FOR_SLOWING)
			break;
		struct window window = window_of(history, tier, tier->count);
		double mb[QUARTERS];
		measure_quarters(&window, mb);
		if (mb[0] > mb[1] && mb[1] > mb[2] && mb[2] > mb[3] && mb[3] < SLOWING * mb[1] &&
		    mb_per_sec < mb[1] * QUARTERS / length_sec(&window))
			return true;
	}
	return false;
}

/* A coarse tier is slow to see that. */
static bool has_stopped(const struct history *history, struct rise rise, double least_mb)
{
	double now_sec = history_last(history).sec;
	double quarter_sec = (now_sec - rise.from_sec) / QUARTERS;
	double lately_sec = MIN(
		MAX(now_sec - history->tiers->levels->sec, QUARTERS * least_mb / rise.mb_per_sec),
		quarter_sec);
	return history_gain_mb(history, now_sec - lately_sec, now_sec) <
	       STOPPED_PACE * rise.mb_per_sec * lately_sec;
}

/* What wanders up and down also rises for a while, but not by much more than it has fallen. */
static double deepest_fall_mb(const struct history *history, int index)
{
	float fall_mb = 0;
	for (int at = index; at < MIN(index + 3, HISTORY_TIERS); at++) {
		const struct tier *tier = &history->tiers[at];
		float highest_mb = 0;
		for (unsigned i = 0; i < tier->count; i++) {
			highest_mb = MAX(highest_mb, tier->levels[i].mb);
			fall_mb = MAX(fall_mb, highest_mb - tier->levels[i].mb);
		}
	}
	return fall_mb;
}

struct rise history_rise(const struct history *history, double least_mb)
{
	double least_sec = history_is_sawtooth(history) ? TEETH * history->tooth_sec : 0;
	for (int index = HISTORY_TIERS; index-- > 0;) {
		const struct tier *tier = &history->tiers[index];
		/* Few lengths are tried, since each is a chance to be wrong. */
		for (unsigned count = tier->count; count >= MIN_LEVELS;
		     count = count > MIN_LEVELS ? MAX(count * 3 / 4, MIN_LEVELS) : 0) {
			struct window window = window_of(history, tier, count);
			struct rise rise = steady_rise(&window);
			if (rise.mb >= least_mb && length_sec(&window) >= least_sec &&
			    rise.mb >= FALL_FACTOR * deepest_fall_mb(history, index) &&
			    !has_stopped(history, rise, least_mb) &&
			    !is_slowing_down(history, rise.mb_per_sec))
				return rise;
		}
	}
	return (struct rise){ 0 };
}

static double lasting_mb(const struct history *history, double sec)
{
	const struct tier *tier = history->tiers;
	while (tier + 1 < history->tiers + HISTORY_TIERS && tier[1].count &&
	       tier->levels->sec > sec)
		tier++;
	struct window window = window_of(history, tier, tier->count);
	return window.count ? mb_at(&window, sec) : 0;
}

double history_gain_mb(const struct history *history, double from_sec, double to_sec)
{
	return lasting_mb(history, to_sec) - lasting_mb(history, from_sec);
}
