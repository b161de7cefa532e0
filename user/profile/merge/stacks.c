#include "profile/merge/stacks.h"

#include <math.h>

/*
 * Stacks belong to threads. Past either limit new threads share one row, so that the sum stops
 * growing with the number of inputs.
 */
#define MAX_SEPARATE_THREADS 1024
#define MAX_SEPARATE_STACKS 20000
/* Two clocks that differ by this little were started by the same boot. */
#define BOOT_TOLERANCE_SEC 10

struct stack_merger {
	struct profile *sum;
	struct places *places;
	struct merge_terms terms;
	bool of_intervals;
};

/* From the indexes of one input to those of the sum. */
struct renumbering {
	guint *processes, *threads, *frames, *operations;
};

static bool is_known(const struct stack_merger *merger, const char *key)
{
	return places_find(merger->places, key, NULL);
}

static void update_text(char **text, const char *newer)
{
	if (!newer || !newer[0])
		return;
	g_free(*text);
	*text = g_strdup(newer);
}

static guint add_task(const struct stack_merger *merger, GArray *tasks, char *key, struct task task)
{
	guint index = 0;
	struct task *sum = places_element(merger->places, tasks, key, &index);
	if (!sum->name)
		*sum = (struct task){ .id = task.id,
				      .process = task.process,
				      .name = g_strdup(task.name) };
	figures_merge(&sum->figures, &task.figures, merger->terms);
	sum->termination = termination_worse(sum->termination, task.termination);
	/* Roles and the names of threads may be learned only in a later interval. */
	if (!sum->role || strcmp(sum->role, ROLE_MAIN) == 0 || strcmp(sum->role, ROLE_CHILD) == 0)
		update_text(&sum->role, task.role);
	if (tasks == merger->sum->threads && task.id)
		update_text(&sum->name, task.name);
	return index;
}

static guint add_further_process(const struct stack_merger *merger, struct figures figures)
{
	return add_task(merger, merger->sum->processes, g_strdup("process"),
			(struct task){ .name = "(further processes)", .figures = figures });
}

char *merge_process_key(const struct profile *input, const struct task *process)
{
	/* A PID means something only on one host. */
	double boot =
		round((input->start_epoch_sec - input->start_monotonic_sec) / BOOT_TOLERANCE_SEC);
	return g_strdup_printf("process %.0f %u %s", boot, process->id, process->name);
}

/* Returns whether any was known. */
static bool add_processes(const struct stack_merger *merger, const struct profile *input,
			  struct renumbering *to)
{
	GArray *sum = merger->sum->processes;
	bool any_known = false;
	for (guint i = 0; i < input->processes->len; i++) {
		struct task task = g_array_index(input->processes, struct task, i);
		g_autofree char *key = merger->of_intervals ? g_strdup_printf("process %u", task.id)
							    : merge_process_key(input, &task);
		any_known |= task.id && is_known(merger, key);
		to->processes[i] = task.id && (sum->len < MAX_PROCESS_ROWS || is_known(merger, key))
					   ? add_task(merger, sum, g_steal_pointer(&key), task)
					   : add_further_process(merger, task.figures);
	}
	return any_known;
}

static char *thread_key(const struct task *thread)
{
	return g_strdup_printf("thread %u %u", thread->process, thread->id);
}

static void add_threads(const struct stack_merger *merger, const struct profile *input,
			struct renumbering *to)
{
	struct profile *sum = merger->sum;
	bool has_room = merger->of_intervals ? sum->threads->len < MAX_THREAD_ROWS &&
						       sum->stacks->len < MAX_STACKS
					     : sum->threads->len < MAX_SEPARATE_THREADS &&
						       sum->stacks->len < MAX_SEPARATE_STACKS;
	for (guint i = 0; i < input->threads->len; i++) {
		struct task task = g_array_index(input->threads, struct task, i);
		task.process = to->processes[task.process];
		g_autofree char *key = thread_key(&task);
		if (!has_room && !is_known(merger, key))
			task = (struct task){ .process = add_further_process(
						      merger, (struct figures){ { 0 } }),
					      .name = "(further threads)",
					      .figures = task.figures };
		to->threads[i] = add_task(merger, sum->threads, thread_key(&task), task);
	}
}

static guint add_frame(const struct stack_merger *merger, const struct frame *frame)
{
	const char *file = frame->native ? frame->file : places_path(merger->places, frame->file);
	char *key =
		g_strdup_printf("frame %d %u %" G_GUINT64_FORMAT " %zu %s%s", frame->native,
				frame->line, frame->offset, strlen(file), file, frame->function);
	guint index = 0;
	struct frame *sum = places_element(merger->places, merger->sum->frames, key, &index);
	if (!sum->file) {
		*sum = *frame;
		sum->file = g_strdup(file);
		sum->function = g_strdup(frame->function);
	}
	return index;
}

static guint add_operation(const struct stack_merger *merger, const struct operation *operation)
{
	guint index = 0;
	struct operation *sum = places_element(
		merger->places, merger->sum->operations,
		g_strdup_printf("operation %d %s", operation->kind, operation->name), &index);
	if (!sum->name)
		*sum = (struct operation){ .kind = operation->kind,
					   .name = g_strdup(operation->name) };
	figures_merge(&sum->figures, &operation->figures, merger->terms);
	return index;
}

static GArray *renumbered(const GArray *frames, const struct renumbering *to)
{
	GArray *copy = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), frames->len);
	for (guint i = 0; i < frames->len; i++)
		g_array_append_val(copy, to->frames[g_array_index(frames, uint32_t, i)]);
	return copy;
}

static guint add_stack(const struct stack_merger *merger, const struct stack *stack,
		       const struct renumbering *to)
{
	g_autoptr(GArray) frames = renumbered(stack->frames, to);
	g_autofree char *digits =
		g_base64_encode((const guchar *)frames->data, frames->len * sizeof(uint32_t));
	uint32_t thread = to->threads[stack->thread];
	uint32_t operation = stack->operation ? to->operations[stack->operation - 1] + 1 : 0;
	guint index = 0;
	struct stack *sum = places_element(
		merger->places, merger->sum->stacks,
		g_strdup_printf("stack %u %u %s", thread, operation, digits), &index);
	if (!sum->frames)
		*sum = (struct stack){ .thread = thread,
				       .operation = operation,
				       .frames = g_steal_pointer(&frames) };
	figures_merge(&sum->figures, &stack->figures, merger->terms);
	return index;
}

/* A rate is not a sum: a line keeps its fastest leak. */
static void add_leak(const struct stack_merger *merger, const struct leak *leak,
		     const struct renumbering *to)
{
	const char *file = places_path(merger->places, leak->file);
	struct leak *sum = places_element(merger->places, merger->sum->leaks,
					  g_strdup_printf("leak %u %s", leak->line, file), NULL);
	if (sum->file && sum->mb_per_sec >= leak->mb_per_sec)
		return;
	g_free(sum->file);
	g_free(sum->evidence);
	g_clear_pointer(&sum->frames, g_array_unref);
	*sum = *leak;
	sum->file = g_strdup(file);
	sum->evidence = g_strdup(leak->evidence);
	sum->frames = renumbered(leak->frames, to);
}

/* A line keeps the stack of the input that has its longest stall. */
static void add_stall(const struct stack_merger *merger, const struct stall *stall,
		      const struct renumbering *to)
{
	GArray *stalls = merger->sum->stalls;
	const char *file = places_path(merger->places, stall->file);
	g_autofree char *key = g_strdup_printf("stall %u %s", stall->line, file);
	bool has_line = stall->line && (stalls->len < MAX_STALLS || is_known(merger, key));
	struct stall *sum =
		places_element(merger->places, stalls, g_strdup(has_line ? key : "stall"), NULL);
	if (!sum->file)
		*sum = (struct stall){ .file = g_strdup(has_line ? file : ""),
				       .function = g_strdup(has_line ? stall->function : ""),
				       .line = has_line ? stall->line : 0,
				       .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	if (has_line && stall->sums.longest_sec > sum->sums.longest_sec) {
		g_array_unref(sum->frames);
		sum->frames = renumbered(stall->frames, to);
	}
	stall_sums_add(&sum->sums, &stall->sums);
}

bool merge_stacks(struct profile *sum, struct places *places, struct timelines *timelines,
		  const struct profile *input, struct merge_terms terms, bool is_interval)
{
	const struct stack_merger merger = { sum, places, terms, is_interval };
	g_autofree guint *processes = g_new(guint, input->processes->len);
	g_autofree guint *threads = g_new(guint, input->threads->len);
	g_autofree guint *frames = g_new(guint, input->frames->len);
	g_autofree guint *stacks = g_new(guint, input->stacks->len);
	g_autofree guint *operations = g_new(guint, input->operations->len);
	struct renumbering to = { processes, threads, frames, operations };

	bool any_known = add_processes(&merger, input, &to);
	add_threads(&merger, input, &to);
	for (guint i = 0; i < input->frames->len; i++)
		frames[i] = add_frame(&merger, profile_frame(input, i));
	for (guint i = 0; i < input->operations->len; i++)
		operations[i] = add_operation(
			&merger, &g_array_index(input->operations, struct operation, i));
	for (guint i = 0; i < input->stacks->len; i++)
		stacks[i] = add_stack(&merger, &g_array_index(input->stacks, struct stack, i), &to);
	for (guint i = 0; i < input->leaks->len; i++)
		add_leak(&merger, &g_array_index(input->leaks, struct leak, i), &to);
	for (guint i = 0; i < input->stalls->len; i++)
		add_stall(&merger, &g_array_index(input->stalls, struct stall, i), &to);
	for (guint i = 0; i < input->threads->len; i++)
		if (g_array_index(sum->threads, struct task, threads[i]).id)
			timelines_add_slices(timelines, threads[i],
					     &g_array_index(input->threads, struct task, i), input,
					     stacks);
	return any_known;
}

void merge_stacks_finish(struct profile *sum, double input_sec)
{
	GArray *kinds[] = { sum->processes, sum->threads };
	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
		for (guint i = 0; i < kinds[kind]->len; i++)
			figures_settle(&g_array_index(kinds[kind], struct task, i).figures,
				       input_sec);
	for (guint i = 0; i < sum->operations->len; i++)
		figures_settle(&g_array_index(sum->operations, struct operation, i).figures,
			       input_sec);
	profile_sort_leaks(sum);
	stalls_sort(sum->stalls);
}
