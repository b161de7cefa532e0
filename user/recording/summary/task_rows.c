#include "recording/summary/task_rows.h"

#include "recording/summary/frames.h"
#include "recording/summary/operation_rows.h"
#include "recording/summary/roles.h"
#include "recording/summary/rounding.h"

static bool is_folded(const struct recorded_task *task)
{
	return (task->process ? task->process : task)->folded_into != NULL;
}

static struct recorded_task *shown_thread(const struct tally *tally)
{
	struct recorded_task *thread = tally->thread;
	while (thread->process->folded_into)
		thread = thread->process->folded_into;
	return thread;
}

/* Adds rows with no figures yet. Returns where each task's is; a folded one has none. */
static uint32_t *add_rows(const GPtrArray *tasks, const uint32_t *process_rows, GArray *rows)
{
	uint32_t *indexes = g_new0(uint32_t, tasks->len);
	for (guint i = 0; i < tasks->len; i++) {
		const struct recorded_task *task = tasks->pdata[i];
		if (is_folded(task))
			continue;
		struct task row = {
			.id = task->id,
			.process = process_rows ? process_rows[task->process->index] : 0,
			.name = g_strdup(task->process && task->given_name ? task->given_name
									   : task->name),
			.termination = task->termination
		};
		indexes[i] = rows->len;
		g_array_append_val(rows, row);
	}
	return indexes;
}

static void finish_rows(const struct worksheet *sheet, const GPtrArray *tasks,
			const int32_t *stacks, GArray *rows)
{
	for (guint i = 0, next = 0; i < tasks->len; i++) {
		const struct recorded_task *task = tasks->pdata[i];
		if (is_folded(task))
			continue;
		struct task *row = &g_array_index(rows, struct task, next++);
		if (!task->process)
			row->figures.of[IN_USE_MB] =
				corrections_in_use_mb(sheet->corrections, task);
		row->figures =
			rounded_with_holding(row->figures, &task->holding, sheet->elapsed_ns);
		if (task->activity)
			activity_summarize(task->activity, sheet->elapsed_ns, stacks, row);
	}
}

static void add_roles(const struct worksheet *sheet, const uint32_t *process_rows, GArray *rows)
{
	const GPtrArray *processes = sheet->sums.tasks->processes;
	g_autofree const char **roles = roles_of(&sheet->sums);
	for (guint i = 0; i < processes->len; i++)
		if (!is_folded(processes->pdata[i]))
			g_array_index(rows, struct task, process_rows[i]).role = g_strdup(roles[i]);
}

void task_rows_add(const struct worksheet *sheet, GHashTable *places, struct profile *profile)
{
	const struct recorded_tasks *tasks = sheet->sums.tasks;
	g_autofree uint32_t *process_rows = add_rows(tasks->processes, NULL, profile->processes);
	g_autofree uint32_t *thread_rows = add_rows(tasks->threads, process_rows, profile->threads);
	g_autoptr(GHashTable) operations = operation_rows_add(sheet, profile);
	g_autofree int32_t *stacks = g_new(int32_t, sheet->sums.tallies->len);
	for (guint i = 0; i < sheet->sums.tallies->len; i++) {
		const struct tally *tally = sheet->sums.tallies->pdata[i];
		struct stack stack = { .thread = thread_rows[shown_thread(tally)->index],
				       .figures = rounded(sheet->figures[i]) };
		struct task *thread = &g_array_index(profile->threads, struct task, stack.thread);
		figures_add(&thread->figures, &sheet->figures[i]);
		figures_add(
			&g_array_index(profile->processes, struct task, thread->process).figures,
			&sheet->figures[i]);
		stacks[i] = has_figures(&stack.figures) ? (int32_t)profile->stacks->len : -1;
		if (stacks[i] < 0)
			continue;
		stack.operation =
			GPOINTER_TO_UINT(g_hash_table_lookup(operations, tally->stack->operation));
		stack.frames = frames_of_stack(places, tally->stack, profile);
		g_array_append_val(profile->stacks, stack);
	}
	add_roles(sheet, process_rows, profile->processes);
	finish_rows(sheet, tasks->processes, stacks, profile->processes);
	finish_rows(sheet, tasks->threads, stacks, profile->threads);
}
