#include "recording/summary/leaks.h"

#include "profile/packages.h"
#include "recording/summary/backing.h"
#include "recording/summary/frames.h"

/* With less of the run probed, the blocks that a line seems to hold are no measure of it. */
#define DIRECT_COVERAGE 0.9
#define MAX_CANDIDATES 5

static const struct tally *largest_holder(const struct worksheet *sheet,
					  const struct recorded_line *line)
{
	const struct tally *largest = NULL;
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		if (tally->stack->line == line &&
		    (!largest ||
		     sheet->figures[i].of[HELD_MB] > sheet->figures[largest->index].of[HELD_MB]))
			largest = tally;
	}
	return largest;
}

static struct trend judge_line(const struct worksheet_row *row, int64_t elapsed_ns,
			       const struct profile *profile, const char **evidence)
{
	const struct account *account = row->account;
	const struct trend *adopted = &row->correction.adopted;
	bool direct = profile->trust.allocation_coverage >= DIRECT_COVERAGE &&
		      !correction_moves_growth(&row->correction);
	const struct holding *held = direct                         ? &account->all
				     : row->correction.keeps_blocks ? &account->measured
								    : &account->mapped;
	struct trend trend = trend_of(held, elapsed_ns);
	double gained = trend_gain_mb(trend, elapsed_ns);
	/* What the program lets go just before it ends was not leaked. */
	if (row->figures.of[HELD_MB] < gained / 2)
		trend = (struct trend){ 0 };

	*evidence = "blocks";
	if (trend.bytes_per_sec && account->inferred_bytes > gained * BYTES_PER_MB / 2) {
		*evidence = "pages";
		trend.likelihood *= INFERRED_LIKELIHOOD;
	}
	if (held == &account->measured) {
		*evidence = "sampled blocks";
		trend.likelihood *= SAMPLED_LIKELIHOOD;
		/* Its memory is found in spells, so its steps are no loads. */
		double risen_mb = row->figures.of[HELD_MB] -
				  (double)row->correction.adopted_bytes / BYTES_PER_MB -
				  level_mb(held, trend.from_ns, elapsed_ns);
		trend.bytes_per_sec *= gained > 0 ? MAX(risen_mb / gained, 1) : 1;
	}
	if (adopted->bytes_per_sec > trend.bytes_per_sec) {
		*evidence = "sampled blocks";
		trend.likelihood = adopted->likelihood;
		trend.from_ns = adopted->from_ns;
	}
	trend.bytes_per_sec += adopted->bytes_per_sec;
	return trend;
}

static int most_suspect_first(const void *left, const void *right)
{
	const struct worksheet_row *a = *(struct worksheet_row *const *)left;
	const struct worksheet_row *b = *(struct worksheet_row *const *)right;
	double lead = a->correction.suspicion != b->correction.suspicion
			      ? b->correction.suspicion - a->correction.suspicion
			      : b->figures.of[HELD_MB] - a->figures.of[HELD_MB];
	return COMPARE(lead, 0);
}

static void add_candidates(struct profile *profile, GPtrArray *rows)
{
	g_ptr_array_sort(rows, most_suspect_first);
	for (guint i = 0; i < MIN(rows->len, MAX_CANDIDATES); i++) {
		const struct recorded_line *line = ((struct worksheet_row *)rows->pdata[i])->line;
		struct frame place = { .file = g_strdup(line->file->display_path),
				       .line = line->line };
		g_array_append_val(profile->growth.candidates, place);
	}
}

static void add_line_note(struct profile *profile, const struct worksheet_row *row,
			  const char *text)
{
	g_autofree char *name = g_path_get_basename(row->line->file->display_path);
	profile_add_note(profile, "%s:%u %s", name, row->line->line, text);
}

struct growing_line {
	const struct worksheet_row *row;
	struct trend trend;
	const char *evidence;
	double share; /* of its processes' growth */
};

/* Returns whether it does grow. */
static bool measure_line(const struct worksheet *sheet, struct profile *profile,
			 struct growing_line *line)
{
	const struct worksheet_row *row = line->row;
	line->trend = row->correction.is_in_reused_objects
			      ? trend_of(&row->account->all, sheet->elapsed_ns)
			      : judge_line(row, sheet->elapsed_ns, profile, &line->evidence);
	if (!line->trend.bytes_per_sec)
		return false;
	struct backing backing = backing_of(sheet, row->line, line->trend);
	line->share = backing.share;
	if (backing.is_one_call && backing.share >= LEADING_SHARE &&
	    !path_in_library(row->line->file->path))
		add_line_note(
			profile, row,
			"grew steadily within one call, which ended. That is taken for a result "
			"being built, and not for a leak.");
	return backing.is_real;
}

static void add_leak(const struct worksheet *sheet, const struct growing_line *growing,
		     GHashTable *places, struct profile *profile)
{
	const struct recorded_line *line = growing->row->line;
	struct leak leak = { g_strdup(line->file->display_path),
			     line->line,
			     figure_round(growing->trend.likelihood),
			     figure_round(growing->trend.bytes_per_sec / BYTES_PER_MB),
			     g_strdup(growing->evidence),
			     frames_of_stack(places, largest_holder(sheet, line)->stack, profile) };
	g_array_append_val(profile->leaks, leak);
}

void leaks_find(const struct worksheet *sheet, GHashTable *places, struct profile *profile)
{
	g_autoptr(GArray) growing = g_array_new(FALSE, FALSE, sizeof(struct growing_line));
	g_autoptr(GPtrArray) suspects = g_ptr_array_new();
	g_autoptr(GPtrArray) holders = g_ptr_array_new();
	double leading_share = 0;
	bool has_sawtooth = false;
	FOR_EACH_VALUE (struct worksheet_row, row, sheet->rows) {
		if (!row->line || row->figures.of[MALLOC_MB] <= 0)
			continue;
		struct growing_line line = { .row = row };
		bool grows = measure_line(sheet, profile, &line);
		if (grows && row->correction.is_sawtooth) {
			has_sawtooth = true;
		} else if (grows) {
			g_array_append_val(growing, line);
			leading_share = MAX(leading_share, line.share);
		} else if (row->correction.suspicion > 0) {
			g_ptr_array_add(suspects, row);
		} else if (row->figures.of[HELD_MB] >= 0.1 ||
			   correction_moves_growth(&row->correction)) {
			g_ptr_array_add(holders, row);
		}
	}
	for (guint i = 0; i < growing->len; i++) {
		const struct growing_line *line = &g_array_index(growing, struct growing_line, i);
		if (leading_share < LEADING_SHARE) {
			g_ptr_array_add(suspects, (void *)line->row);
		} else if (line->row->correction.is_in_reused_objects) {
			if (!line->row->correction.disowned_bytes)
				add_line_note(profile, line->row,
					      "holds more and more floats, tuples, lists or dicts. "
					      "If it drops "
					      "its own, Python has handed their memory on to "
					      "another line that "
					      "makes them.");
			g_ptr_array_add(holders, (void *)line->row);
		} else {
			add_leak(sheet, line, places, profile);
		}
	}
	profile_sort_leaks(profile);

	/* The whole may grow though no one line does so clearly. */
	struct trend growth = sheet->unexplained;
	if (!growth.bytes_per_sec && !profile->leaks->len && !has_sawtooth)
		growth = trend_of(sheet->sums.footprint, sheet->elapsed_ns);
	if (!growth.bytes_per_sec ||
	    profile->totals.of[HELD_MB] < profile->totals.of[PEAK_MB] / 2 ||
	    !backing_of(sheet, NULL, growth).is_real)
		return;
	profile->growth.mb_per_sec = figure_round(growth.bytes_per_sec / BYTES_PER_MB);
	/* The lines that hold the most have nothing to do with growth that is on none. */
	bool is_on_lines =
		sheet->unplaced.of[HELD_MB] < trend_gain_mb(growth, sheet->elapsed_ns) / 2;
	if (suspects->len || is_on_lines)
		add_candidates(profile, suspects->len ? suspects : holders);
}
