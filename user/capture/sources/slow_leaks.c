#include "capture/sources/slow_leaks.h"

#include <math.h>

#include "capture/sources/heap_audit.h"
#include "capture/sources/reused_objects.h"
#include "capture/sources/source.h"
#include "recording/history.h"
#include "recording/summary/import_times.h"

/* For each process. Past this, a line takes the place of one that has long since ceased to grow. */
#define MAX_LINES 64
#define STALE_INTERVALS 6
#define MIN_FOLLOWED_BYTES (64 << 10)

/* What a line must gain: in MB, as a share of its process, and in errors of its sampling. */
#define MIN_LEAK_MB 1
#define MIN_LEAK_SHARE 0.005
#define MIN_ERRORS 2
/* With no line to blame it takes more, since allocators and threads take a while to settle. */
#define MIN_GROWTH_MB 4
#define MIN_GROWTH_SHARE 0.01
/* In each half of a line's rise, the process must have gained this share of the whole. */
#define MIN_RESIDENT_SHARE 0.25

struct followed_line {
	struct history history;
	double most_bytes, now_bytes;
	uint64_t grew_in; /* the interval in which it came to that most */
};

/* A line that is new in this interval. */
struct newcomer {
	char *key;
	double bytes;
};

struct histories {
	GHashTable *lines; /* "LINE PATH" -> struct followed_line */
	struct history resident;
	struct history outside_arenas; /* the part of that which lines can account for */
	uint64_t intervals;
	bool came_late; /* it has blocks that we never saw */

	/* The last stock, if there has been one in this interval. */
	GArray *newcomers;
	double sec, resident_bytes, arena_bytes;
};

/* What the tallies of one line hold together. */
struct line_stock {
	struct holdings holdings;
	const struct tally *largest;
	double largest_bytes;
	const struct followed_line *followed; /* or NULL */
	struct rise rise;
};

void holdings_add(struct holdings *sum, const struct holdings *more)
{
	sum->bytes += more->bytes;
	sum->variance += more->variance;
	sum->page_bytes += more->page_bytes;
	sum->unwatched_bytes += more->unwatched_bytes;
	sum->reusable_bytes += more->reusable_bytes;
}

static void histories_clear(void *state)
{
	struct histories *histories = state;
	g_clear_pointer(&histories->lines, g_hash_table_unref);
	g_clear_pointer(&histories->newcomers, g_array_unref);
	*histories = (struct histories){ 0 };
}

static struct histories *histories_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct histories), histories_clear, 0 };
	struct histories *histories = states_get(&process->states, &type);
	if (!histories->lines)
		histories->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return histories;
}

/* Returns a table from struct recorded_line to struct line_stock. */
static GHashTable *sum_by_line(const struct stock *stock)
{
	GHashTable *lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GHashTableIter iterator;
	const struct tally *tally = NULL;
	const struct holdings *holdings = NULL;
	g_hash_table_iter_init(&iterator, stock->by_tally);
	while (g_hash_table_iter_next(&iterator, (void **)&tally, (void **)&holdings)) {
		if (!tally->stack->line || stack_is_importing(tally->stack))
			continue;
		if (!g_hash_table_contains(lines, tally->stack->line))
			g_hash_table_insert(lines, tally->stack->line,
					    g_new0(struct line_stock, 1));
		struct line_stock *line = g_hash_table_lookup(lines, tally->stack->line);
		holdings_add(&line->holdings, holdings);
		if (holdings->bytes >= line->largest_bytes) {
			line->largest = tally;
			line->largest_bytes = holdings->bytes;
		}
	}
	return lines;
}

static void newcomer_clear(void *newcomer)
{
	g_free(((struct newcomer *)newcomer)->key);
}

static void note_levels(struct histories *histories, GHashTable *lines)
{
	g_clear_pointer(&histories->newcomers, g_array_unref);
	histories->newcomers = g_array_new(FALSE, FALSE, sizeof(struct newcomer));
	g_array_set_clear_func(histories->newcomers, newcomer_clear);
	FOR_EACH_VALUE (struct followed_line, followed, histories->lines)
		followed->now_bytes = 0;
	FOR_EACH_VALUE (struct line_stock, line, lines) {
		const struct recorded_line *place = line->largest->stack->line;
		g_autofree char *key = g_strdup_printf("%u %s", place->line, place->file->path);
		struct followed_line *followed = g_hash_table_lookup(histories->lines, key);
		line->followed = followed;
		if (followed) {
			followed->now_bytes += line->holdings.bytes;
		} else if (line->holdings.bytes >= MIN_FOLLOWED_BYTES &&
			   place->account.all.bytes > 0) {
			struct newcomer newcomer = { g_steal_pointer(&key), line->holdings.bytes };
			g_array_append_val(histories->newcomers, newcomer);
		}
	}
}

/* After an attach, a full cache gains blocks as it replaces those that we never saw. */
static bool is_backed(const struct history *resident, struct rise rise)
{
	double half_sec = rise.mb / rise.mb_per_sec / 2;
	for (int half = 0; half < 2; half++)
		if (history_gain_mb(resident, rise.from_sec + half * half_sec,
				    rise.from_sec + (half + 1) * half_sec) <
		    MIN_RESIDENT_SHARE * rise.mb)
			return false;
	return true;
}

/* Or it gains them beside a true leak, which then accounts for all that the process has grown. */
static bool is_needed(const struct histories *histories, const struct followed_line *line,
		      struct rise rise)
{
	double to_sec = rise.from_sec + rise.mb / rise.mb_per_sec;
	double left_mb = history_gain_mb(&histories->outside_arenas, rise.from_sec, to_sec);
	FOR_EACH_VALUE (const struct followed_line, other, histories->lines)
		left_mb -=
			other == line ? 0 : history_gain_mb(&other->history, rise.from_sec, to_sec);
	return left_mb >= rise.mb / 2;
}

/* Its history ends with the last interval, and it may have let go since. */
static struct rise rise_up_to_now(const struct history *history, double now_bytes, double least_mb)
{
	struct rise rise = history_rise(history, least_mb);
	return now_bytes / BYTES_PER_MB > history_last(history).mb - rise.mb / 4
		       ? rise
		       : (struct rise){ 0 };
}

static struct rise rise_of(const struct histories *histories, const struct line_stock *line)
{
	const struct holdings *holdings = &line->holdings;
	if (!line->followed || reused_objects_dominate(holdings->reusable_bytes,
						       holdings->bytes - holdings->reusable_bytes))
		return (struct rise){ 0 };
	double least_bytes = MAX(MIN_LEAK_SHARE * histories->resident_bytes,
				 MIN_ERRORS * sqrt(holdings->variance));
	struct rise rise = rise_up_to_now(&line->followed->history, holdings->bytes,
					  MAX(least_bytes / BYTES_PER_MB, MIN_LEAK_MB));
	bool is_real = rise.mb > 0 && is_backed(&histories->outside_arenas, rise) &&
		       (!histories->came_late || is_needed(histories, line->followed, rise));
	return is_real ? rise : (struct rise){ 0 };
}

static double resident_gain_mb(const struct histories *histories, struct rise rise)
{
	return history_gain_mb(&histories->resident, rise.from_sec,
			       rise.from_sec + rise.mb / rise.mb_per_sec);
}

static struct slow_leak leak_of(const struct line_stock *line)
{
	const struct holdings *holdings = &line->holdings;
	struct slow_leak leak = { line->rise.mb_per_sec, line->rise.likelihood, "blocks" };
	if (holdings->page_bytes > holdings->bytes / 2) {
		leak.evidence = "pages";
		leak.likelihood *= INFERRED_LIKELIHOOD;
	} else if (holdings->unwatched_bytes > holdings->bytes / 2) {
		leak.evidence = "sampled blocks";
		leak.likelihood *= SAMPLED_LIKELIHOOD;
	}
	return leak;
}

static void add_level(struct history *history, double sec, double bytes)
{
	history_add(history, (struct level){ (float)sec, (float)(bytes / BYTES_PER_MB) });
}

/* It may have fallen in this very interval. */
static bool is_sawtooth(const struct histories *histories, const struct followed_line *line)
{
	struct history up_to_now = line->history;
	add_level(&up_to_now, histories->sec, line->now_bytes);
	return history_is_sawtooth(&up_to_now);
}

/* Returns their rate. */
static double add_leaks(const struct histories *histories, GHashTable *lines,
			struct corrections *corrections)
{
	bool has_leader = false;
	FOR_EACH_VALUE (struct line_stock, line, lines) {
		line->rise = rise_of(histories, line);
		has_leader |=
			line->rise.mb > 0 &&
			line->rise.mb >= LEADING_SHARE * resident_gain_mb(histories, line->rise);
	}
	double mb_per_sec = 0;
	FOR_EACH_VALUE (const struct line_stock, line, lines) {
		struct correction correction = {
			.is_sawtooth = line->followed && is_sawtooth(histories, line->followed)
		};
		if (has_leader && line->rise.mb > 0)
			correction.slow_leak = leak_of(line);
		corrections_add(corrections, line->largest, correction);
		mb_per_sec += correction.slow_leak.mb_per_sec;
	}
	return mb_per_sec;
}

void slow_leaks_judge(struct process *process, const struct stock *stock, struct profile *remarks,
		      struct corrections *corrections)
{
	struct histories *histories = histories_of(process);
	g_autoptr(GHashTable) lines = sum_by_line(stock);
	note_levels(histories, lines);
	histories->sec = (double)(context_now_ns(process->context) - process->born_ns) / NS_PER_SEC;
	histories->came_late =
		process->context->attached || process->context->was_off || process->forked;
	histories->resident_bytes = stock->resident_bytes;
	histories->arena_bytes = stock->arena_bytes;

	double leaked_mb_per_sec = add_leaks(histories, lines, corrections);
	struct rise growth = rise_up_to_now(
		&histories->resident, stock->resident_bytes,
		MAX(MIN_GROWTH_SHARE * stock->resident_bytes / BYTES_PER_MB, MIN_GROWTH_MB));
	if (growth.mb_per_sec <= 2 * leaked_mb_per_sec)
		return;
	corrections_add_slow_growth(corrections, growth.mb_per_sec - leaked_mb_per_sec);
	if (history_gain_mb(&histories->outside_arenas, growth.from_sec,
			    growth.from_sec + growth.mb / growth.mb_per_sec) < growth.mb / 2)
		profile_add_note(remarks, SMALL_OBJECTS_NOTE);
}

/* Returns whether there is room for another line. */
static bool make_room(struct histories *histories)
{
	if (g_hash_table_size(histories->lines) < MAX_LINES)
		return true;
	GHashTableIter iterator;
	char *key = NULL;
	char *stalest = NULL;
	const struct followed_line *line = NULL;
	uint64_t longest = STALE_INTERVALS;
	g_hash_table_iter_init(&iterator, histories->lines);
	while (g_hash_table_iter_next(&iterator, (void **)&key, (void **)&line)) {
		if (histories->intervals - line->grew_in >= longest &&
		    !history_is_sawtooth(&line->history)) {
			longest = histories->intervals - line->grew_in;
			stalest = key;
		}
	}
	return stalest && g_hash_table_remove(histories->lines, stalest);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct newcomer *)right)->bytes,
		       ((const struct newcomer *)left)->bytes);
}

static void hand_on(struct process *process)
{
	struct histories *histories = histories_of(process);
	g_autoptr(GArray) newcomers = g_steal_pointer(&histories->newcomers);
	if (!newcomers)
		return;
	histories->intervals++;
	g_array_sort(newcomers, largest_first);
	for (guint i = 0; i < newcomers->len && make_room(histories); i++) {
		struct newcomer *newcomer = &g_array_index(newcomers, struct newcomer, i);
		struct followed_line line = { .now_bytes = newcomer->bytes,
					      .grew_in = histories->intervals };
		g_hash_table_replace(histories->lines, g_steal_pointer(&newcomer->key),
				     g_memdup2(&line, sizeof(line)));
	}
	FOR_EACH_VALUE (struct followed_line, line, histories->lines) {
		add_level(&line->history, histories->sec, line->now_bytes);
		if (line->now_bytes > line->most_bytes)
			line->grew_in = histories->intervals;
		line->most_bytes = MAX(line->most_bytes, line->now_bytes);
	}
	add_level(&histories->resident, histories->sec, histories->resident_bytes);
	add_level(&histories->outside_arenas, histories->sec,
		  histories->resident_bytes - histories->arena_bytes);
}

static void forget(struct process *process)
{
	histories_clear(histories_of(process));
}

const struct source slow_leaks_source = { .start_again = forget, .hand_on = hand_on };
