#include "profile/leaks.h"

#include "profile/summarize.h"

/* With less of the run probed, the blocks that a line seems to hold are no measure of it. */
#define DIRECT_COVERAGE 0.9
#define MAX_CANDIDATES 5
/* Arenas and touched pages go to whichever line needed more, which may not be the one that keeps
 * it. */
#define INFERRED_LIKELIHOOD 0.8

static struct tally *largest_holder(const struct recording *recording,
				    const struct recorded_line *line)
{
	struct tally *largest = NULL;
	for (guint i = 0; i < recording->tallies->len; i++) {
		struct tally *tally = recording->tallies->pdata[i];
		if (tally->stack->line == line &&
		    (!largest || tally->figures.of[HELD_MB] > largest->figures.of[HELD_MB]))
			largest = tally;
	}
	return largest;
}

static struct trend judge_line(const struct recorded_line *line, int64_t elapsed_ns,
			       const struct profile *profile, const char **evidence)
{
	const struct account *account = &line->account;
	bool direct =
		profile->trust.allocation_coverage >= DIRECT_COVERAGE && !account->disowned_growth;
	struct trend trend = trend_of(direct ? &account->all : &account->mapped, elapsed_ns);
	double gained_mb = trend.bytes_per_sec * (double)(elapsed_ns - trend.from_ns) / NS_PER_SEC /
			   BYTES_PER_MB;
	/* What the program lets go just before it ends was not leaked. */
	if (account->figures.of[HELD_MB] < gained_mb / 2)
		trend = (struct trend){ 0 };

	*evidence = "blocks";
	if (trend.bytes_per_sec && account->inferred_bytes > gained_mb * BYTES_PER_MB / 2) {
		*evidence = "pages";
		trend.likelihood *= INFERRED_LIKELIHOOD;
	}
	if (account->adopted.bytes_per_sec > trend.bytes_per_sec) {
		*evidence = "sampled blocks";
		trend.likelihood = account->adopted.likelihood;
	}
	trend.bytes_per_sec += account->adopted.bytes_per_sec;
	return trend;
}

static int most_suspect_first(const void *left, const void *right)
{
	const struct recorded_line *a = *(struct recorded_line *const *)left;
	const struct recorded_line *b = *(struct recorded_line *const *)right;
	double lead = a->suspicion != b->suspicion
			      ? b->suspicion - a->suspicion
			      : b->account.figures.of[HELD_MB] - a->account.figures.of[HELD_MB];
	return COMPARE(lead, 0);
}

static void add_candidates(struct profile *profile, GPtrArray *lines)
{
	g_ptr_array_sort(lines, most_suspect_first);
	for (guint i = 0; i < MIN(lines->len, MAX_CANDIDATES); i++) {
		const struct recorded_line *line = lines->pdata[i];
		struct frame place = { .file = g_strdup(line->file->display_path),
				       .line = line->line };
		g_array_append_val(profile->growth.candidates, place);
	}
}

void leaks_find(struct recording *recording, int64_t elapsed_ns, struct profile *profile)
{
	g_autoptr(GPtrArray) suspects = g_ptr_array_new();
	g_autoptr(GPtrArray) holders = g_ptr_array_new();
	GHashTableIter iterator;
	struct recorded_line *line = NULL;
	g_hash_table_iter_init(&iterator, recording->lines);
	while (g_hash_table_iter_next(&iterator, (void **)&line, NULL)) {
		if (line->account.figures.of[MALLOC_MB] <= 0)
			continue; /* also where it is outside the scope */
		const char *evidence = NULL;
		struct trend trend = judge_line(line, elapsed_ns, profile, &evidence);
		if (trend.bytes_per_sec) {
			struct leak leak = {
				g_strdup(line->file->display_path),
				line->line,
				summary_round(trend.likelihood),
				summary_round(trend.bytes_per_sec / BYTES_PER_MB),
				g_strdup(evidence),
				summary_frames(profile, largest_holder(recording, line)->stack)
			};
			g_array_append_val(profile->leaks, leak);
		} else if (line->suspicion > 0) {
			g_ptr_array_add(suspects, line);
		} else if (line->account.figures.of[HELD_MB] >= 0.1 ||
			   line->account.disowned_growth) {
			g_ptr_array_add(holders, line);
		}
	}
	profile_sort_leaks(profile);

	/* The whole may grow though no one line does so clearly. */
	double growth = recording->unexplained_bytes_per_sec;
	if (!growth && !profile->leaks->len)
		growth = trend_of(&recording->footprint, elapsed_ns).bytes_per_sec;
	if (!growth || profile->totals.of[HELD_MB] < profile->totals.of[PEAK_MB] / 2)
		return;
	profile->growth.mb_per_sec = summary_round(growth / BYTES_PER_MB);
	add_candidates(profile, suspects->len ? suspects : holders);
}
