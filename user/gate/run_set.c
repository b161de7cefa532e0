#include "gate/run_set.h"

#include <math.h>

#include "profile/merge/merge.h"

/* Past this, losses alone could make half of the default threshold. */
#define MAX_LOST_SHARE 0.05
#define NOTABLE_LOST_SHARE 0.01

static const char *const side_names[SIDES] = { "base", "new" };

static bool run_measures(const struct run *run, enum measure measure, bool by_function)
{
	if (measure == MEASURE_RESIDENT)
		return !by_function && run->totals.of[MEASURE_RESIDENT] > 0;
	if (measure == MEASURE_PEAK && !by_function)
		return run->memory != MEMORY_NONE;
	return run->memory == MEMORY_ALLOCATIONS &&
	       (measure != MEASURE_COPIED || !run->from_user_space);
}

bool run_set_measures(const struct run_set *set, enum measure measure, bool by_function)
{
	const struct run *runs = (const struct run *)set->runs->data;
	for (guint i = 0; i < set->runs->len && !measure_is_time(measure); i++)
		if (!run_measures(&runs[i], measure, by_function) ||
		    (measure == MEASURE_PEAK && runs[i].memory != runs[0].memory))
			return false;
	return true;
}

bool run_set_is_lower_bound(const struct run_set *set, enum measure measure)
{
	for (guint i = 0; i < set->runs->len; i++)
		if (g_array_index(set->runs, struct run, i).is_lower_bound[measure])
			return true;
	return false;
}

static void check_run(struct problems problems, const struct run *run, const char *name)
{
	if (run->status)
		problems_refuse(problems,
				"%s ended with status %d; mend the program and record again", name,
				run->status);
	else if (!run->samples || run->elapsed_sec <= 0 || run->totals.of[MEASURE_CPU] <= 0)
		problems_refuse(problems, "%s is empty: it has no samples; record a longer run",
				name);
	else if (!run->functions->len)
		problems_refuse(
			problems,
			"%s is empty: no code in scope ran; check the command and the scope", name);
	else if (run->lost_share > MAX_LOST_SHARE)
		problems_refuse(
			problems,
			"%s lost %.0f%% of its events, and the limit is %.0f%%; record again on "
			"a quieter machine, or with a longer --cpu-sampling-rate",
			name, ceil(100 * run->lost_share), 100 * MAX_LOST_SHARE);
	else if (run->lost_share > NOTABLE_LOST_SHARE)
		problems_warn(problems, "%s lost %.0f%% of its events.", name,
			      100 * run->lost_share);
}

void run_set_load(struct run_set *set, enum side side, struct paths paths, unsigned first,
		  struct problems problems)
{
	g_autoptr(GError) error = NULL;
	set->first = first;
	set->sum = merge_paths(MERGE_RUNS, paths.names, paths.count, &error);
	set->runs = set->sum ? runs_of(set->sum, &error) : NULL;
	if (!set->runs) {
		problems_refuse(problems, "%s", error->message);
		return;
	}
	set->functions = function_table_create(set->sum);
	for (guint i = 0; i < set->runs->len; i++) {
		g_autofree char *run_name =
			set->runs->len == paths.count ? g_strdup(paths.names[i])
			: paths.count == 1 ? g_strdup_printf("run %u of %s", i + 1, paths.names[0])
					   : g_strdup_printf("%s run %u", side_names[side], i + 1);
		check_run(problems, &g_array_index(set->runs, struct run, i), run_name);
	}
	const GPtrArray *differences = set->sum->trust.differences;
	for (guint i = 0; i < differences->len; i++)
		problems_warn(problems, "The %s runs differ among themselves in %s.",
			      side_names[side], (char *)differences->pdata[i]);
}

void run_set_clear(struct run_set *set)
{
	function_table_destroy(set->functions);
	profile_destroy(set->sum);
	g_clear_pointer(&set->runs, g_array_unref);
}
