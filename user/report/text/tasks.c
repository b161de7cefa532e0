#include "report/text/tasks.h"

#include "profile/outside.h"
#include "report/findings.h"
#include "report/text/columns.h"

#define SHOWN_TASKS 8
#define NOTABLE_THREAD_PERCENT 5
#define ID_WIDTH 11
#define CELL_WIDTH 7
#define MAX_PLACE_WIDTH 32

static double busyness(const struct figures *figures)
{
	/* By CPU time, and among those that have none by waiting. */
	return figures_cpu_sec(figures) + figures->of[WAIT_SEC] * 1e-9;
}

static int busiest_first(const void *left, const void *right)
{
	return COMPARE(busyness(&(*(struct task *const *)right)->figures),
		       busyness(&(*(struct task *const *)left)->figures));
}

/* The innermost frame that is in one of the report's files, or NULL. */
static const struct frame *listed_frame(const struct profile *profile, GHashTable *listed,
					const struct stack *stack)
{
	for (guint i = stack->frames->len; i-- > 0;) {
		const struct frame *frame = &g_array_index(
			profile->frames, struct frame, g_array_index(stack->frames, uint32_t, i));
		if (g_hash_table_contains(listed, frame->file))
			return frame;
	}
	return NULL;
}

static bool belongs_to(const struct profile *profile, const struct stack *stack,
		       const struct task *task)
{
	const struct task *thread = &g_array_index(profile->threads, struct task, stack->thread);
	return thread == task ||
	       &g_array_index(profile->processes, struct task, thread->process) == task;
}

/* `outside` is from outside_frames(). */
static char *main_place(const struct profile *profile, GHashTable *listed, const int64_t *outside,
			const struct task *task)
{
	/* A task that hardly ran is better described by where it waited. */
	bool idle = figures_cpu_sec(&task->figures) < 0.01 * task->figures.of[WAIT_SEC] &&
		    profile_cpu_percent(profile, figures_cpu_sec(&task->figures)) <
			    NOTABLE_THREAD_PERCENT;
	g_autoptr(GHashTable) weights = g_hash_table_new(NULL, NULL); /* frame -> microseconds */
	const struct frame *best = NULL;
	uintptr_t most = 0;
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (!belongs_to(profile, stack, task))
			continue;
		const struct frame *frame = outside[i] >= 0
						    ? profile_frame(profile, (uint32_t)outside[i])
						    : listed_frame(profile, listed, stack);
		if (!frame)
			continue;
		double seconds =
			idle ? stack->figures.of[WAIT_SEC] : figures_cpu_sec(&stack->figures);
		uintptr_t weight = (uintptr_t)g_hash_table_lookup(weights, frame) +
				   (uintptr_t)MIN(seconds * 1e6, 1e15);
		g_hash_table_insert(weights, (void *)frame, (void *)weight);
		if (weight > most) {
			most = weight;
			best = frame;
		}
	}
	return best ? format_place(profile, best->file, best->line) : g_strdup("");
}

static void put_seconds(struct terminal *terminal, double seconds)
{
	g_autofree char *text = seconds >= 0.0005 ? format_seconds(seconds) : g_strdup("");
	terminal_put_right(terminal, INK_PLAIN, text, CELL_WIDTH);
}

/* Without its directory, the interpreter leaves room for the arguments that tell processes apart.
 */
static const char *short_name(const char *name)
{
	const char *slash = name[0] == '/' ? memrchr(name, '/', strcspn(name, " ")) : NULL;
	return slash ? slash + 1 : name;
}

static void put_name(struct terminal *terminal, const struct task *task)
{
	g_autofree char *ending =
		task->termination.number ? termination_phrase(task->termination) : NULL;
	if (task->role) {
		terminal_put(terminal, INK_PLAIN, task->role);
		terminal_put(terminal, INK_PLAIN, ending ? ", " : "");
	}
	terminal_put(terminal, INK_WARNING, ending ? ending : "");
	terminal_put(terminal, INK_FAINT, task->role || ending ? ": " : "");
	terminal_put(terminal, INK_FAINT, short_name(task->name));
}

static void put_table(struct terminal *terminal, const struct profile *profile, GHashTable *listed,
		      const GArray *tasks, const bool *wanted)
{
	bool of_threads = tasks == profile->threads;
	bool has_peak = profile->totals.of[PEAK_MB] > 0 && (profile->has_memory || !of_threads);
	g_autoptr(GPtrArray) ranked = g_ptr_array_new();
	for (guint i = 0; i < tasks->len; i++)
		if (!wanted || wanted[i])
			g_ptr_array_add(ranked, &g_array_index(tasks, struct task, i));
	g_ptr_array_sort(ranked, busiest_first);
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	g_autofree int64_t *outside = outside_frames(profile);
	int place_width = (int)strlen("mostly at");
	for (guint i = 0; i < MIN(ranked->len, SHOWN_TASKS); i++) {
		g_ptr_array_add(places, main_place(profile, listed, outside, ranked->pdata[i]));
		place_width = CLAMP(text_width(places->pdata[i]), place_width, MAX_PLACE_WIDTH);
	}

	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, of_threads ? "Threads" : "Processes", ID_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, "CPU", CELL_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, "wait", CELL_WIDTH);
	if (has_peak)
		terminal_put_right(terminal, INK_MEMORY, "peak", CELL_WIDTH);
	terminal_put(terminal, INK_PLAIN, "  mostly at");
	terminal_end_line(terminal);
	for (guint i = 0; i < places->len; i++) {
		const struct task *task = ranked->pdata[i];
		g_autofree char *id = task->id ? g_strdup_printf("  %u", task->id) : g_strdup("");
		g_autofree char *peak = format_marked_size(profile, &task->figures, PEAK_MB);
		uint32_t pid =
			of_threads
				? g_array_index(profile->processes, struct task, task->process).id
				: 0;
		g_autofree char *owner = g_strdup_printf(" in %u", pid);
		terminal_put_tail(terminal, INK_PLAIN, id, ID_WIDTH);
		put_seconds(terminal, figures_cpu_sec(&task->figures));
		put_seconds(terminal, task->figures.of[WAIT_SEC]);
		if (has_peak)
			terminal_put_right(terminal, INK_MEMORY,
					   task->figures.of[PEAK_MB] >= NOTABLE_MB ? peak : "",
					   CELL_WIDTH);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, places->pdata[i], place_width);
		terminal_pad(terminal, 2);
		put_name(terminal, task);
		if (pid && profile->processes->len > 1)
			terminal_put(terminal, INK_FAINT, owner);
		terminal_end_line(terminal);
	}
	if (ranked->len > SHOWN_TASKS)
		terminal_paragraph(terminal, INK_FAINT,
				   "%u more are in the JSON profile and the page.",
				   tasks->len - SHOWN_TASKS);
}

/* Those that ran the program's code, or did notable work elsewhere: a library's idle ones are
 * noise. */
static guint mark_notable_threads(const struct profile *profile, GHashTable *listed, bool *seen)
{
	guint count = 0;
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		const struct task *thread =
			&g_array_index(profile->threads, struct task, stack->thread);
		if (!seen[stack->thread] &&
		    (profile_cpu_percent(profile, figures_cpu_sec(&thread->figures)) >=
			     NOTABLE_THREAD_PERCENT ||
		     (!stack->figures.of[INFERRED_SEC] && listed_frame(profile, listed, stack)))) {
			seen[stack->thread] = true;
			count++;
		}
	}
	return count;
}

void text_put_tasks(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < profile->files->len; i++)
		g_hash_table_add(listed, ((struct source_file *)profile->files->pdata[i])->path);
	if (profile->processes->len > 1)
		put_table(terminal, profile, listed, profile->processes, NULL);
	g_autofree bool *notable = g_new0(bool, profile->threads->len + 1);
	if (mark_notable_threads(profile, listed, notable) > profile->processes->len)
		put_table(terminal, profile, listed, profile->threads,
			  terminal->style.text.full ? NULL : notable);
}
