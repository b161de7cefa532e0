/* Merges processes, threads, stacks and leaks. */
#include <math.h>

#include "profile/merge_parts.h"
#include "profile/recording.h"

/*
 * Stacks belong to threads. Past either limit new threads share one row, so that the sum stops
 * growing with the number of inputs.
 */
#define MAX_SEPARATE_THREADS 1024
#define MAX_SEPARATE_STACKS 20000
/* Two clocks that differ by this little were started by the same boot. */
#define BOOT_TOLERANCE_SEC 10

/* From the indexes of one input to those of the sum. */
struct renumbering {
	guint *processes, *threads, *frames;
};

static bool is_known(const struct merger *merger, const char *key)
{
	return g_hash_table_contains(merger->places, key);
}

static guint add_task(struct merger *merger, GArray *tasks, char *key, struct task task,
		      double seconds)
{
	guint index = 0;
	struct task *sum = merger_place(merger, tasks, key, &index);
	if (!sum->name)
		*sum = (struct task){ .id = task.id,
				      .process = task.process,
				      .name = g_strdup(task.name) };
	merger_add_figures(&sum->figures, &task.figures, seconds);
	return index;
}

static guint add_further_process(struct merger *merger, struct figures figures, double seconds)
{
	return add_task(merger, merger->sum->processes, g_strdup("process"),
			(struct task){ .name = "(further processes)", .figures = figures },
			seconds);
}

static void add_processes(struct merger *merger, const struct profile *input,
			  struct renumbering *to)
{
	GArray *sum = merger->sum->processes;
	/* A PID means something only on one host. */
	double boot =
		round((input->start_epoch_sec - input->start_monotonic_sec) / BOOT_TOLERANCE_SEC);
	for (guint i = 0; i < input->processes->len; i++) {
		struct task task = g_array_index(input->processes, struct task, i);
		g_autofree char *key =
			merger->kind == MERGE_INTERVALS
				? g_strdup_printf("process %u", task.id)
				: g_strdup_printf("process %.0f %u %s", boot, task.id, task.name);
		merger->follows_a_process |=
			task.id && is_known(merger, key) && merger->input_sec > 0;
		to->processes[i] =
			task.id && (sum->len < MAX_PROCESS_ROWS || is_known(merger, key))
				? add_task(merger, sum, g_steal_pointer(&key), task,
					   input->elapsed_sec)
				: add_further_process(merger, task.figures, input->elapsed_sec);
	}
}

static char *thread_key(const struct task *thread)
{
	return g_strdup_printf("thread %u %u", thread->process, thread->id);
}

static void add_threads(struct merger *merger, const struct profile *input, struct renumbering *to)
{
	struct profile *sum = merger->sum;
	bool has_room =
		merger->kind == MERGE_INTERVALS
			? sum->threads->len < MAX_THREAD_ROWS && sum->stacks->len < MAX_STACKS
			: sum->threads->len < MAX_SEPARATE_THREADS &&
				  sum->stacks->len < MAX_SEPARATE_STACKS;
	for (guint i = 0; i < input->threads->len; i++) {
		struct task task = g_array_index(input->threads, struct task, i);
		task.process = to->processes[task.process];
		g_autofree char *key = thread_key(&task);
		if (!has_room && !is_known(merger, key))
			task = (struct task){ .process = add_further_process(
						      merger, (struct figures){ { 0 } }, 0),
					      .name = "(further threads)",
					      .figures = task.figures };
		to->threads[i] =
			add_task(merger, sum->threads, thread_key(&task), task, input->elapsed_sec);
	}
}

static guint add_frame(struct merger *merger, const struct frame *frame)
{
	const char *file = frame->native ? frame->file : merger_path(merger, frame->file);
	char *key =
		g_strdup_printf("frame %d %u %" G_GUINT64_FORMAT " %zu %s%s", frame->native,
				frame->line, frame->offset, strlen(file), file, frame->function);
	guint index = 0;
	struct frame *sum = merger_place(merger, merger->sum->frames, key, &index);
	if (!sum->file) {
		*sum = *frame;
		sum->file = g_strdup(file);
		sum->function = g_strdup(frame->function);
	}
	return index;
}

static GArray *renumbered(const GArray *frames, const struct renumbering *to)
{
	GArray *copy = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), frames->len);
	for (guint i = 0; i < frames->len; i++)
		g_array_append_val(copy, to->frames[g_array_index(frames, uint32_t, i)]);
	return copy;
}

static guint add_stack(struct merger *merger, const struct stack *stack,
		       const struct renumbering *to)
{
	g_autoptr(GArray) frames = renumbered(stack->frames, to);
	g_autofree char *digits =
		g_base64_encode((const guchar *)frames->data, frames->len * sizeof(uint32_t));
	uint32_t thread = to->threads[stack->thread];
	guint index = 0;
	struct stack *sum = merger_place(merger, merger->sum->stacks,
					 g_strdup_printf("stack %u %s", thread, digits), &index);
	if (!sum->frames)
		*sum = (struct stack){ .thread = thread, .frames = g_steal_pointer(&frames) };
	figures_add(&sum->figures, &stack->figures);
	return index;
}

/* A rate is not a sum: a line keeps its fastest leak. */
static void add_leak(struct merger *merger, const struct leak *leak, const struct renumbering *to)
{
	const char *file = merger_path(merger, leak->file);
	struct leak *sum = merger_place(merger, merger->sum->leaks,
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

void merge_stacks(struct merger *merger, const struct profile *input)
{
	g_autofree guint *processes = g_new(guint, input->processes->len);
	g_autofree guint *threads = g_new(guint, input->threads->len);
	g_autofree guint *frames = g_new(guint, input->frames->len);
	g_autofree guint *stacks = g_new(guint, input->stacks->len);
	struct renumbering to = { processes, threads, frames };

	add_processes(merger, input, &to);
	add_threads(merger, input, &to);
	for (guint i = 0; i < input->frames->len; i++)
		frames[i] = add_frame(merger, profile_frame(input, i));
	for (guint i = 0; i < input->stacks->len; i++)
		stacks[i] = add_stack(merger, &g_array_index(input->stacks, struct stack, i), &to);
	for (guint i = 0; i < input->leaks->len; i++)
		add_leak(merger, &g_array_index(input->leaks, struct leak, i), &to);
	for (guint i = 0; i < input->threads->len; i++)
		if (g_array_index(merger->sum->threads, struct task, threads[i]).id)
			merge_slices(merger, threads[i],
				     &g_array_index(input->threads, struct task, i), input, stacks);
}

void merge_stacks_finish(struct merger *merger)
{
	GArray *kinds[] = { merger->sum->processes, merger->sum->threads };
	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
		for (guint i = 0; i < kinds[kind]->len; i++)
			merger_settle_figures(&g_array_index(kinds[kind], struct task, i).figures,
					      merger->input_sec);
	profile_sort_leaks(merger->sum);
}
