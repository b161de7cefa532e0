#include "profile/summarize.h"

#include <math.h>

#include "profile/imports.h"
#include "profile/leaks.h"
#include "profile/order.h"

/* The scope is widened if it has less than this share, and there is something else to show. */
#define WIDEN_BELOW_SHARE 0.05
#define WIDEN_FROM_SEC 0.1
#define SHOWN_NATIVE_LEAVES 5

struct summary {
	struct recording *recording;
	struct profile *profile;
	int64_t elapsed_ns;
	GHashTable *files; /* struct recorded_file -> struct source_file */
};

double summary_round(double value)
{
	return round(value * 1e6) / 1e6;
}

static void round_figures(struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		figures->of[metric] = summary_round(figures->of[metric]);
}

static bool has_figures(const struct figures *figures)
{
	for (int metric = 0; metric < METRICS; metric++)
		if (figures->of[metric] > 0)
			return true;
	return false;
}

static bool is_charged(const struct recorded_stack *stack, const struct profile *profile)
{
	return stack->in_scope || (stack->line && profile->trust.scope_widened);
}

static bool has_python_frame(const struct recorded_stack *stack)
{
	return stack->depth && !stack->locations[stack->depth - 1]->function->native;
}

static void decide_scope(const struct recording *recording, struct profile *profile)
{
	if (recording_has_chosen(recording)) {
		profile_add_note(profile, "Only the functions marked with @profile are in scope.");
		return;
	}
	double inside_sec = 0;
	double beyond_sec = 0;
	for (guint i = 0; i < recording->tallies->len; i++) {
		const struct tally *tally = recording->tallies->pdata[i];
		if (has_python_frame(tally->stack))
			*(tally->stack->in_scope ? &inside_sec : &beyond_sec) +=
				figures_time_sec(&tally->figures);
	}
	if (beyond_sec < WIDEN_FROM_SEC ||
	    inside_sec >= WIDEN_BELOW_SHARE * (inside_sec + beyond_sec))
		return;

	if (scope_is_chosen(recording->scope)) {
		profile_add_note(profile,
				 "Nearly all of the time was outside the chosen scope. Check "
				 "--program-path and --profile-only.");
		return;
	}
	profile->trust.scope_widened = true;
	profile_add_note(profile,
			 "Nearly all of the time was outside the program's own files, so the "
			 "scope was widened to libraries.");
}

/*
 * The kernel shares idle time among all waiting threads. A pool's idle workers, with no frame in
 * scope, would then hide a sleeping line: pass their shares on, as far as each line waited.
 */
static void share_idle_time(const struct recording *recording)
{
	double inside_sec = 0;
	double spare_sec = 0;
	for (guint i = 0; i < recording->tallies->len; i++) {
		const struct tally *tally = recording->tallies->pdata[i];
		*(tally->stack->in_scope ? &inside_sec : &spare_sec) += tally->figures.of[IDLE_SEC];
	}
	if (inside_sec <= 0 || spare_sec <= 0)
		return;

	double passed_sec = 0;
	for (guint i = 0; i < recording->tallies->len; i++) {
		struct tally *tally = recording->tallies->pdata[i];
		double *of = tally->figures.of;
		if (!tally->stack->in_scope)
			continue;
		double more = CLAMP(of[WAIT_SEC] - of[IDLE_SEC], 0,
				    spare_sec * of[IDLE_SEC] / inside_sec);
		of[IDLE_SEC] += more;
		passed_sec += more;
	}
	for (guint i = 0; i < recording->tallies->len; i++) {
		struct tally *tally = recording->tallies->pdata[i];
		if (!tally->stack->in_scope)
			tally->figures.of[IDLE_SEC] *= MAX(1 - passed_sec / spare_sec, 0);
	}
}

static uint32_t frame_index(struct profile *profile, struct location *location)
{
	if (!location->frame_index) {
		const struct native_function *native = location->function->native;
		struct frame frame = { .native = native != NULL,
				       .offset = native ? native->offset : 0,
				       .file = g_strdup(location->function->file->display_path),
				       .function = g_strdup(location->function->name),
				       .line = location->line };
		g_array_append_val(profile->frames, frame);
		location->frame_index = profile->frames->len;
	}
	return location->frame_index - 1;
}

GArray *summary_frames(struct profile *profile, const struct recorded_stack *stack)
{
	GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), stack->depth);
	for (guint i = stack->depth; i-- > 0;) {
		uint32_t index = frame_index(profile, stack->locations[i]);
		g_array_append_val(frames, index);
	}
	return frames;
}

static bool is_folded(const struct recorded_task *task)
{
	return (task->process ? task->process : task)->folded_into != NULL;
}

static void number_tasks(const GPtrArray *tasks)
{
	uint32_t next = 0;
	for (guint i = 0; i < tasks->len; i++) {
		struct recorded_task *task = tasks->pdata[i];
		task->index = next;
		task->task.process = task->process ? task->process->index : 0;
		next += !is_folded(task);
	}
}

static struct recorded_task *shown_thread(const struct tally *tally)
{
	struct recorded_task *thread = tally->thread;
	while (thread->process->folded_into)
		thread = thread->process->folded_into;
	return thread;
}

static void add_stack(struct profile *profile, struct tally *tally)
{
	struct stack stack = { .thread = shown_thread(tally)->index, .figures = tally->figures };
	round_figures(&stack.figures);
	if (!has_figures(&stack.figures))
		return;
	stack.frames = summary_frames(profile, tally->stack);
	g_array_append_val(profile->stacks, stack);
	tally->stack_index = profile->stacks->len;
}

static void add_tally(struct profile *profile, struct tally *tally)
{
	const struct recorded_stack *stack = tally->stack;
	tally->figures.of[HELD_MB] = tally_held_mb(tally);
	if (imports_under_charged_line(stack))
		tally->figures.of[IMPORT_SEC] = figures_cpu_sec(&tally->figures) +
						tally->figures.of[WAIT_SEC] -
						tally->figures.of[INFERRED_SEC];
	figures_add(&profile->totals, &tally->figures);
	figures_add(&shown_thread(tally)->task.figures, &tally->figures);
	figures_add(&shown_thread(tally)->process->task.figures, &tally->figures);
	add_stack(profile, tally);
	if (!is_charged(stack, profile)) {
		figures_add(&profile->outside, &tally->figures);
		return;
	}
	figures_add(&stack->line->account.figures, &tally->figures);
	if (stack->function)
		figures_add(&stack->function->account.figures, &tally->figures);
}

static void finish_figures(const struct summary *summary, const struct holding *holding,
			   struct figures *figures)
{
	holding_summarize(holding, summary->elapsed_ns, figures);
	round_figures(figures);
}

static GArray *finish_points(const struct summary *summary, const struct holding *holding)
{
	GArray *points = holding_points(holding, summary->elapsed_ns);
	for (guint i = 0; points && i < points->len; i++) {
		struct point *point = &g_array_index(points, struct point, i);
		point->mb = summary_round(point->mb);
	}
	return points;
}

static struct source_file *source_file_for(struct summary *summary, struct recorded_file *recorded)
{
	struct source_file *file = g_hash_table_lookup(summary->files, recorded);
	if (file)
		return file;
	file = profile_add_file(summary->profile, recorded->display_path);
	strings_extend(file->text, recorded_file_text(recorded));
	file->warning = g_strdup(recorded->warning);
	g_hash_table_insert(summary->files, recorded, file);
	return file;
}

/* Adopted growth is drawn as the straight line that it was found to be. */
static void add_adopted_growth(const struct summary *summary, const struct account *account,
			       struct row *row)
{
	double *of = row->figures.of;
	double mb = (double)account->adopted_bytes / BYTES_PER_MB;
	double from_ns = (double)account->adopted.from_ns;
	double duration_ns = MAX((double)summary->elapsed_ns - from_ns, 1);
	of[PEAK_MB] += mb;
	of[AVERAGE_MB] += mb / 2 * duration_ns / (from_ns + duration_ns);
	round_figures(&row->figures);

	if (!row->held) {
		row->held = finish_points(summary, &summary->recording->footprint);
		for (guint i = 0; row->held && i < row->held->len; i++)
			g_array_index(row->held, struct point, i).mb = 0;
	}
	for (guint i = 0; row->held && i < row->held->len; i++) {
		struct point *point = &g_array_index(row->held, struct point, i);
		point->mb = summary_round(
			point->mb + mb * MAX((double)point->time_ns - from_ns, 0) / duration_ns);
	}
}

/* `name` is NULL for a line. Returns the row until the next is added, or NULL if it has no figures.
 */
static struct row *add_row(struct summary *summary, struct recorded_file *recorded, uint32_t line,
			   const char *name, const struct account *account)
{
	if (!has_figures(&account->figures))
		return NULL;
	struct source_file *file = source_file_for(summary, recorded);
	const struct holding *holding =
		account->disowned_growth ? &account->measured : &account->all;
	struct row row = { .line = line,
			   .name = g_strdup(name),
			   .figures = account->figures,
			   .held = finish_points(summary, holding) };
	finish_figures(summary, holding, &row.figures);
	if (account->adopted_bytes)
		add_adopted_growth(summary, account, &row);
	GArray *rows = g_array_append_val(name ? file->functions : file->lines, row);

	if (line > file->text->len && !file->warning)
		file->warning = g_strdup("this file is shorter than the code that ran");
	while (file->text->len < line)
		g_ptr_array_add(file->text, g_strdup("\n"));
	return &g_array_index(rows, struct row, rows->len - 1);
}

static int busiest_leaf_first(const void *left, const void *right)
{
	const struct native_leaf *a = left;
	const struct native_leaf *b = right;
	return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds)
					: strcmp(a->function, b->function);
}

static GArray *busiest_leaves(GHashTable *nanoseconds)
{
	GArray *leaves = native_leaves_create();
	GHashTableIter iterator;
	const struct native_function *function = NULL;
	void *time_ns = NULL;
	g_hash_table_iter_init(&iterator, nanoseconds);
	while (g_hash_table_iter_next(&iterator, (void **)&function, &time_ns)) {
		struct native_leaf leaf = { g_strdup(function->library), g_strdup(function->name),
					    summary_round((double)(intptr_t)time_ns / NS_PER_SEC) };
		g_array_append_val(leaves, leaf);
	}
	g_array_sort(leaves, busiest_leaf_first);
	return g_array_set_size(leaves, MIN(leaves->len, SHOWN_NATIVE_LEAVES));
}

static void add_line(struct summary *summary, const struct recorded_line *line)
{
	struct row *row = add_row(summary, line->file, line->line, NULL, &line->account);
	if (row && line->awaits.names)
		row->task_names =
			strings_extend(g_ptr_array_new_with_free_func(g_free), line->awaits.names);
	if (row && line->native_leaves)
		row->native_leaves = busiest_leaves(line->native_leaves);
}

/* Concurrency belongs to a line, not to any one stack through it. */
static void add_concurrency(const struct recording *recording, struct profile *profile)
{
	for (guint i = 0; i < recording->tallies->len; i++) {
		const struct tally *tally = recording->tallies->pdata[i];
		struct recorded_line *line = tally->stack->line;
		if (!tally->figures.of[AWAIT_SEC] || !is_charged(tally->stack, profile))
			continue;
		struct figures concurrency = { 0 };
		concurrency.of[AWAIT_PEAK_TASKS] = round(line->awaits.peak_tasks);
		concurrency.of[AWAIT_MEAN_TASKS] =
			line->account.figures.of[AWAIT_SEC] / line->awaits.occupied_sec;
		figures_add(&line->account.figures, &concurrency);
		if (tally->stack->function)
			figures_add(&tally->stack->function->account.figures, &concurrency);
	}
}

static void add_files(struct summary *summary)
{
	FOR_EACH_VALUE (const struct recorded_line, line, summary->recording->lines)
		add_line(summary, line);
	FOR_EACH_VALUE (const struct function, function, summary->recording->functions)
		add_row(summary, function->file, function->first_line, function->name,
			&function->account);

	profile_sort_files(summary->profile);
}

static void add_tasks(const struct summary *summary, const GPtrArray *recorded, GArray *tasks)
{
	for (guint i = 0; i < recorded->len; i++) {
		const struct recorded_task *source = recorded->pdata[i];
		if (is_folded(source))
			continue;
		struct task task = source->task;
		task.name = g_strdup(task.name);
		finish_figures(summary, &source->holding, &task.figures);
		if (source->activity)
			activity_summarize(source->activity, summary->elapsed_ns, &task);
		g_array_append_val(tasks, task);
	}
}

static void add_footprint(const struct summary *summary)
{
	const struct recording *recording = summary->recording;
	struct profile *profile = summary->profile;
	g_autoptr(GArray) points = finish_points(summary, &recording->footprint);
	if (points)
		g_array_append_vals(profile->footprint, points->data, points->len);

	const struct tally *setter = recording->peak_setter;
	if (!setter || !is_charged(setter->stack, profile))
		return;
	profile->peak_file = g_strdup(setter->stack->line->file->display_path);
	profile->peak_line = setter->stack->line->line;
	if (setter->figures.of[MALLOC_MB] > 0)
		profile->peak_python_fraction = summary_round(setter->figures.of[PYTHON_MALLOC_MB] /
							      setter->figures.of[MALLOC_MB]);
}

void recording_summarize(struct recording *recording, int64_t end_ns, struct profile *profile)
{
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	struct summary summary = { recording, profile, recording_time(recording, end_ns), files };
	profile->slice_sec = (double)activity_slice_ns(summary.elapsed_ns) / NS_PER_SEC;
	profile->elapsed_sec = summary_round((double)summary.elapsed_ns / NS_PER_SEC);

	number_tasks(recording->processes);
	number_tasks(recording->threads);
	share_idle_time(recording);
	decide_scope(recording, profile);
	for (guint i = 0; i < recording->tallies->len; i++)
		add_tally(profile, recording->tallies->pdata[i]);
	finish_figures(&summary, &recording->footprint, &profile->totals);
	finish_figures(&summary,
		       profile->trust.scope_widened ? &recording->nowhere : &recording->outside,
		       &profile->outside);

	add_concurrency(recording, profile);
	add_files(&summary);
	leaks_find(recording, summary.elapsed_ns, profile);
	imports_summarize(recording, profile);
	add_tasks(&summary, recording->processes, profile->processes);
	add_tasks(&summary, recording->threads, profile->threads);
	add_footprint(&summary);
	profile_add_loss(profile, "stacks_shortened", recording->shortened_stacks);
	profile_add_loss(profile, "functions_unnamed", recording->unnamed_functions);
}
