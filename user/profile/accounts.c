/* The part of a recording that follows figures which are not plain sums. */
#include "profile/recording.h"

/* A function that matters is sampled long before this many others are. */
#define MAX_LEAVES_PER_LINE 1024

static void account_hold(struct account *account, enum source source, int64_t change,
			 int64_t time_ns)
{
	holding_change(&account->all, change, time_ns);
	if (source != HEAP_GROWTH)
		holding_change(&account->measured, change, time_ns);
	if (source == MAPPING || source == PAGES)
		holding_change(&account->mapped, change, time_ns);
	if (source == PAGES && change > 0)
		account->inferred_bytes += (double)change;
}

static void hold_in_stack(struct recording *recording, const struct recorded_stack *stack,
			  enum source source, int64_t change, int64_t time_ns)
{
	if (!stack->in_scope)
		holding_change(&recording->outside, change, time_ns);
	if (stack->line)
		account_hold(&stack->line->account, source, change, time_ns);
	else
		holding_change(&recording->nowhere, change, time_ns);
	if (stack->function)
		account_hold(&stack->function->account, source, change, time_ns);
}

void recording_hold_resident(struct recording *recording, struct recorded_task *process,
			     int64_t change, int64_t time_ns)
{
	time_ns = recording_time(recording, time_ns);
	holding_change(&recording->footprint, change, time_ns);
	holding_change(&process->holding, change, time_ns);
}

void recording_hold(struct recording *recording, const struct claim *claim, int64_t change,
		    int64_t time_ns)
{
	struct tally *tally = claim->owner;
	if (recording->footprint.bytes + change > recording->footprint.peak_bytes &&
	    tally->stack->line)
		recording->peak_setter = tally;
	tally->held[claim->source] += change;
	recording_hold_resident(recording, tally->thread->process, change, time_ns);
	time_ns = recording_time(recording, time_ns);
	holding_change(&tally->thread->holding, change, time_ns);
	hold_in_stack(recording, tally->stack, claim->source, change, time_ns);
}

void recording_move_holdings(struct recording *recording, const struct tally *tally, int sign,
			     int64_t time_ns)
{
	for (int source = 0; source < SOURCES; source++)
		if (tally->held[source])
			hold_in_stack(recording, tally->stack, source, sign * tally->held[source],
				      recording_time(recording, time_ns));
}

void recording_add_native_leaf(const struct tally *tally, struct native_function *leaf,
			       int64_t cpu_ns)
{
	struct recorded_line *line = tally->stack->line;
	if (!line)
		return;
	if (!line->native_leaves)
		line->native_leaves = g_hash_table_new(NULL, NULL);
	intptr_t before_ns = (intptr_t)g_hash_table_lookup(line->native_leaves, leaf);
	if (before_ns || g_hash_table_size(line->native_leaves) < MAX_LEAVES_PER_LINE)
		g_hash_table_insert(line->native_leaves, leaf, (void *)(before_ns + cpu_ns));
}

double tally_held_mb(const struct tally *tally)
{
	int64_t bytes = 0;
	for (int source = 0; source < SOURCES; source++)
		bytes += tally->held[source];
	return tally->figures.of[HELD_MB] + (double)bytes / BYTES_PER_MB;
}

static void move_volume(struct tally *tally, int64_t bytes)
{
	double *of = tally->figures.of;
	double mb = (double)bytes / BYTES_PER_MB;
	double for_python = of[MALLOC_MB] > 0 ? of[PYTHON_MALLOC_MB] / of[MALLOC_MB] : 0;
	of[MALLOC_MB] = MAX(of[MALLOC_MB] + mb, 0);
	of[ESTIMATED_MALLOC_MB] = MAX(of[ESTIMATED_MALLOC_MB] + mb, 0);
	of[PYTHON_MALLOC_MB] = for_python * of[MALLOC_MB];
}

void recording_disown_growth(struct tally *tally, int64_t bytes)
{
	move_volume(tally, -bytes);
	if (tally->stack->line)
		tally->stack->line->account.disowned_growth = true;
	if (tally->stack->function)
		tally->stack->function->account.disowned_growth = true;
}

static void account_adopt(struct account *account, int64_t bytes, struct trend trend)
{
	trend.bytes_per_sec += account->adopted.bytes_per_sec;
	account->adopted = trend;
	account->adopted_bytes += bytes;
	account->disowned_growth = true;
}

void recording_adopt_growth(struct tally *tally, int64_t bytes, struct trend trend)
{
	move_volume(tally, bytes);
	tally->figures.of[HELD_MB] += (double)bytes / BYTES_PER_MB;
	if (tally->stack->line)
		account_adopt(&tally->stack->line->account, bytes, trend);
	if (tally->stack->function)
		account_adopt(&tally->stack->function->account, bytes, trend);
}

bool recording_await(struct tally *tally, struct await_weight weight)
{
	tally->figures.of[AWAIT_SEC] += weight.tasks * weight.seconds;
	struct recorded_line *line = tally->stack->line;
	if (!line)
		return false;
	if (line->awaits.sample_ns != weight.sample_ns) {
		line->awaits.sample_ns = weight.sample_ns;
		line->awaits.tasks = 0;
		line->awaits.names_tried = 0;
		line->awaits.occupied_sec += weight.seconds;
	}
	line->awaits.tasks += weight.tasks;
	line->awaits.peak_tasks = MAX(line->awaits.peak_tasks, line->awaits.tasks);
	return line->awaits.names_tried++ < MAX_TASK_NAMES &&
	       (!line->awaits.names || line->awaits.names->len < MAX_TASK_NAMES);
}

void recording_name_task(const struct tally *tally, char *name)
{
	GPtrArray **names = &tally->stack->line->awaits.names;
	if (!*names)
		*names = g_ptr_array_new_with_free_func(g_free);
	if (name && !g_ptr_array_find_with_equal_func(*names, name, g_str_equal, NULL))
		g_ptr_array_add(*names, name);
	else
		g_free(name);
}
