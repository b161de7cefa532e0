#include "recording/summary/backing.h"

#include "profile/packages.h"
#include "recording/summary/import_times.h"
#include "recording/summary/single_calls.h"

/* Of what is said to have grown, this share must show in RAM. Not every page of a block is touched.
 */
#define MIN_RESIDENT_SHARE 0.25
/* A step with this share of a rise is a load. */
#define STEP_SHARE 0.15
/* A tool's whole run is one call, but a line of it that holds this share of all is still named. */
#define DOMINANT_SHARE 0.25

/* What one line holds that cannot go on growing. */
struct set_up {
	double imported_mb, built_mb;
};

struct holders {
	GHashTable *processes; /* a set of struct recorded_task */
	GHashTable *lines;     /* struct recorded_line -> struct set_up */
};

static bool dominates(const struct worksheet *sheet, const struct recorded_line *line)
{
	const struct worksheet_row *row =
		line ? g_hash_table_lookup(sheet->rows, &line->account) : NULL;
	return row && row->figures.of[HELD_MB] >= DOMINANT_SHARE * sheet->totals.of[HELD_MB];
}

/* Whether an installed tool took the memory on the charged line, and not through another package.
 */
static bool is_tools_own(const struct recorded_stack *stack)
{
	for (guint i = 0; stack->in_scope && i < stack->depth; i++) {
		const struct function *function = stack->locations[i]->function;
		if (standing_is_in_scope(function->standing))
			return function->standing == INSTALLED_PROGRAM &&
			       function->file == stack->line->file;
		if (!function->native && path_in_site_packages(function->file->path))
			return false;
	}
	return true;
}

static void gather(const struct worksheet *sheet, const struct recorded_line *line,
		   struct holders *holders)
{
	struct single_calls *calls = single_calls_create();
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		const struct recorded_stack *stack = tally->stack;
		double held_mb = sheet->figures[i].of[HELD_MB];
		if (line && (held_mb <= 0 || stack->line != line))
			continue;
		g_hash_table_add(holders->processes, tally->thread->process);
		if (!stack->line || held_mb <= 0)
			continue;
		if (!g_hash_table_contains(holders->lines, stack->line))
			g_hash_table_insert(holders->lines, stack->line, g_new0(struct set_up, 1));
		struct set_up *set_up = g_hash_table_lookup(holders->lines, stack->line);
		if (stack_is_importing(stack))
			set_up->imported_mb += held_mb;
		else if (sheet->sums.is_complete &&
			 !(is_tools_own(stack) && dominates(sheet, line) &&
			   !single_calls_in_tool(calls, stack)) &&
			 single_calls_include(calls, stack))
			set_up->built_mb += held_mb;
	}
	single_calls_destroy(calls);
}

/* What a line had before the period explains nothing in it. */
static struct set_up set_up_since(GHashTable *lines, int64_t from_ns, int64_t end_ns)
{
	struct set_up sum = { 0 };
	g_autoptr(GList) keys = g_hash_table_get_keys(lines);
	for (const GList *at = keys; at; at = at->next) {
		const struct recorded_line *line = at->data;
		const struct set_up *set_up = g_hash_table_lookup(lines, line);
		double before_mb = level_mb(&line->account.all, from_ns, end_ns);
		sum.imported_mb += MAX(set_up->imported_mb - before_mb, 0);
		sum.built_mb += MAX(set_up->built_mb - MAX(before_mb - set_up->imported_mb, 0), 0);
	}
	return sum;
}

/* One load after another, each on a line of its own, also makes the whole rise steadily. */
static bool is_made_of_loads(const struct worksheet *sheet, int64_t from_ns)
{
	double all_mb = rise_mb(sheet->sums.footprint, from_ns, sheet->elapsed_ns);
	double loaded_mb = 0;
	FOR_EACH_VALUE (const struct worksheet_row, row, sheet->rows) {
		double step_mb =
			largest_step_mb(&row->account->measured, from_ns, sheet->elapsed_ns);
		loaded_mb += row->line && step_mb > STEP_SHARE * all_mb ? step_mb : 0;
	}
	return loaded_mb > all_mb / 2;
}

struct backing backing_of(const struct worksheet *sheet, const struct recorded_line *line,
			  struct trend trend)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	gather(sheet, line, &(struct holders){ processes, lines });
	double risen_mb = 0;
	double gradual_mb = 0;
	FOR_EACH_VALUE (const struct recorded_task, process, processes) {
		const struct holding *resident =
			process->id ? &process->resident : sheet->sums.resident;
		risen_mb += rise_mb(resident, trend.from_ns, sheet->elapsed_ns);
		gradual_mb += gradual_rise_mb(resident, trend.from_ns, sheet->elapsed_ns);
	}
	double gain_mb = trend_gain_mb(trend, sheet->elapsed_ns);
	struct set_up set_up = set_up_since(lines, trend.from_ns, sheet->elapsed_ns);
	/* A line that refills a window gains blocks steadily too, but its process does not grow. */
	bool grows = risen_mb >= MIN_RESIDENT_SHARE * gain_mb && set_up.imported_mb < gain_mb / 2 &&
		     (line || !is_made_of_loads(sheet, trend.from_ns));
	bool is_one_call = set_up.imported_mb + set_up.built_mb >= gain_mb / 2;
	return (struct backing){ grows && !is_one_call, grows && is_one_call,
				 gain_mb / MAX(gradual_mb, gain_mb) };
}
