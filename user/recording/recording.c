#include "recording/recording.h"

#include "recording/balance.h"
#include "recording/imports.h"
#include "recording/interning.h"

struct recording {
	bool no_stacks;
	struct recorded_code *code;
	struct recorded_stacks *stacks;
	struct recorded_tasks *tasks;
	struct recorded_operations *operations;
	GPtrArray *tallies;
	GHashTable *tally_set;
	uint64_t shortened_stacks;
	struct holding footprint, outside, nowhere;
	struct holding resident;
	bool counts_unattributed, is_complete, infers_idle_time;
	struct balance balance;
	int64_t shared_bytes; /* of the footprint. The count that it is set against leaves them out
			       */
	struct holding unattributed; /* a part of the footprint */
	int64_t unattributed_at_peak_bytes;
	uint64_t peak_number;
	const struct tally *peak_setter;
	GHashTable *probed_imports;
	struct recorded_stalls *stalls;
};

static guint tally_hash(const void *key)
{
	const struct tally *tally = key;
	return hash_pair(tally->stack, (uintptr_t)tally->thread);
}

static gboolean tally_equal(const void *left, const void *right)
{
	const struct tally *a = left;
	const struct tally *b = right;
	return a->stack == b->stack && a->thread == b->thread;
}

struct recording *recording_create(const struct scope *scope, const struct scope *chosen,
				   bool no_stacks)
{
	struct recording *recording = g_new0(struct recording, 1);
	recording->no_stacks = no_stacks;
	recording->code = recorded_code_create(scope, chosen);
	recording->stacks = recorded_stacks_create();
	recording->tasks = recorded_tasks_create();
	recording->operations = recorded_operations_create();
	recording->tallies = g_ptr_array_new_with_free_func(g_free);
	recording->tally_set = g_hash_table_new(tally_hash, tally_equal);
	recording->probed_imports = imports_create();
	recording->stalls = recorded_stalls_create();
	return recording;
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	recorded_code_destroy(recording->code);
	recorded_stacks_destroy(recording->stacks);
	recorded_tasks_destroy(recording->tasks);
	recorded_operations_destroy(recording->operations);
	g_hash_table_unref(recording->tally_set);
	g_ptr_array_unref(recording->tallies);
	g_hash_table_unref(recording->probed_imports);
	recorded_stalls_destroy(recording->stalls);
	holding_clear(&recording->footprint);
	holding_clear(&recording->resident);
	holding_clear(&recording->unattributed);
	holding_clear(&recording->outside);
	holding_clear(&recording->nowhere);
	g_free(recording);
}

struct recorded_stalls *recording_stalls(struct recording *recording)
{
	return recording->stalls;
}

struct recorded_code *recording_code(struct recording *recording)
{
	return recording->code;
}

struct recorded_tasks *recording_tasks(struct recording *recording)
{
	return recording->tasks;
}

struct recorded_operations *recording_operations(struct recording *recording)
{
	return recording->operations;
}

static struct tally *find_tally(const struct recording *recording, struct recorded_task *thread,
				struct recorded_operation *operation, struct location **locations,
				guint depth)
{
	struct tally key = { .stack = recorded_stacks_find(recording->stacks, operation, locations,
							   depth),
			     .thread = thread };
	return key.stack ? g_hash_table_lookup(recording->tally_set, &key) : NULL;
}

struct tally *recording_tally(struct recording *recording, struct recorded_task *thread,
			      struct location **locations, guint depth)
{
	return recording_tally_for(recording, thread, NULL, locations, depth);
}

struct tally *recording_tally_for(struct recording *recording, struct recorded_task *thread,
				  struct recorded_operation *operation, struct location **locations,
				  guint depth)
{
	struct tally *tally = recording->no_stacks
				      ? NULL
				      : find_tally(recording, thread, operation, locations, depth);
	bool full = recording->tallies->len >= MAX_STACKS ||
		    recorded_stacks_frames(recording->stacks) >= MAX_STACK_FRAMES_IN_ALL;
	if (recording->no_stacks || (!tally && depth > 1 && full)) {
		recording->shortened_stacks += !recording->no_stacks;
		depth = stack_shorten(&locations, depth);
		tally = find_tally(recording, thread, operation, locations, depth);
	}
	if (tally)
		return tally;

	tally = tally_create(recorded_stacks_add(recording->stacks, operation, locations, depth),
			     thread, recording->tallies->len);
	g_hash_table_add(recording->tally_set, tally);
	g_ptr_array_add(recording->tallies, tally);
	return tally;
}

struct tally *recording_add_native(struct recording *recording, struct tally *tally,
				   struct native_function *const *frames, guint depth)
{
	const struct recorded_stack *stack = tally->stack;
	struct location *locations[MAX_NATIVE_FRAMES + 1 + MAX_FRAMES];
	for (guint i = 0; i < depth; i++)
		locations[i] = recorded_code_native(recording->code, frames[i]);
	for (guint i = 0; i < stack->depth; i++)
		locations[depth + i] = stack->locations[i];
	return recording_tally_for(recording, tally->thread, stack->operation, locations,
				   depth + stack->depth);
}

struct tally *recording_carry(struct recording *recording, struct recorded_task *thread,
			      const struct recorded_stack *stack)
{
	g_autofree struct location **locations = g_new(struct location *, stack->depth);
	for (guint i = 0; i < stack->depth; i++)
		locations[i] = recorded_code_carry(recording->code, stack->locations[i]);
	struct recorded_operation *operation =
		stack->operation
			? recorded_operation_of(recording->operations, stack->operation->kind,
						stack->operation->name)
			: NULL;
	return recording_tally_for(recording, thread, operation, locations, stack->depth);
}

void recording_add_activity(struct recording *recording, const struct tally *tally,
			    enum thread_activity what, int64_t run_ns, int64_t duration_ns)
{
	struct activity *timeline = recorded_tasks_timeline(recording->tasks, tally->thread);
	if (timeline)
		activity_add(timeline, what, tally->index, run_ns, duration_ns);
}

static void hold_in_stack(struct recording *recording, const struct recorded_stack *stack,
			  enum evidence evidence, int64_t change, int64_t run_ns)
{
	if (!stack->in_scope)
		holding_change(&recording->outside, change, run_ns);
	if (stack->line)
		account_hold(&stack->line->account, evidence, change, run_ns);
	else
		holding_change(&recording->nowhere, change, run_ns);
	if (stack->function)
		account_hold(&stack->function->account, evidence, change, run_ns);
}

void recording_hold_in_process(struct recording *recording, struct recorded_task *process,
			       int64_t change, int64_t run_ns)
{
	holding_change(&recording->footprint, change, run_ns);
	holding_change(&process->holding, change, run_ns);
}

/* Returns whether a change that is about to be made takes the footprint to a new peak. */
static bool note_peak(struct recording *recording, int64_t change)
{
	if (recording->footprint.bytes + change <= recording->footprint.peak_bytes)
		return false;
	recording->peak_number++;
	recording->unattributed_at_peak_bytes = recording->unattributed.bytes;
	return true;
}

static void update_balance(struct recording *recording)
{
	const struct holding *footprint = &recording->footprint;
	balance_set_attributed(&recording->balance, footprint->bytes - footprint->untouched_bytes -
							    recording->unattributed.bytes -
							    recording->shared_bytes);
}

void recording_hold(struct recording *recording, const struct claim *claim, int64_t change,
		    int64_t run_ns)
{
	struct tally *tally = claim->owner;
	tally_hold(tally, claim->evidence, change, recording->peak_number);
	if (note_peak(recording, change) && tally->stack->line)
		recording->peak_setter = tally;
	recording_hold_in_process(recording, tally->thread->process, change, run_ns);
	recording->shared_bytes += claim->evidence == SHARED_PAGES ? change : 0;
	update_balance(recording);
	holding_change(&tally->thread->holding, change, run_ns);
	if (tally->stack->operation)
		account_hold(&tally->stack->operation->account, claim->evidence, change, run_ns);
	hold_in_stack(recording, tally->stack, claim->evidence, change, run_ns);
}

void recording_revise(struct recording *recording, struct tally *tally, struct revision revision)
{
	const struct recorded_stack *stack = tally->stack;
	holding_revise(&recording->footprint, revision);
	holding_revise(&tally->thread->process->holding, revision);
	holding_revise(&tally->thread->holding, revision);
	if (stack->operation)
		account_revise(&stack->operation->account, revision);
	if (!stack->in_scope)
		holding_revise(&recording->outside, revision);
	if (stack->line)
		account_revise(&stack->line->account, revision);
	else
		holding_revise(&recording->nowhere, revision);
	if (stack->function)
		account_revise(&stack->function->account, revision);
	if (!revision.is_leaving)
		update_balance(recording);
}

/* Takes what the tallies hold out of their stacks' accounts (-1), or puts it in (+1). */
static void move_holdings(struct recording *recording, int sign, int64_t run_ns)
{
	for (guint i = 0; i < recording->tallies->len; i++) {
		const struct tally *tally = recording->tallies->pdata[i];
		for (int evidence = 0; evidence < EVIDENCE_KINDS; evidence++)
			if (tally->held[evidence])
				hold_in_stack(recording, tally->stack, evidence,
					      sign * tally->held[evidence], run_ns);
	}
}

void recording_judge_again(struct recording *recording, int64_t run_ns)
{
	recorded_code_judge_again(recording->code);
	move_holdings(recording, -1, run_ns);
	recorded_stacks_charge_again(recording->stacks);
	move_holdings(recording, 1, run_ns);
}

void recording_change_resident(struct recording *recording, int64_t change, int64_t run_ns)
{
	holding_change(&recording->resident, change, run_ns);
}

void recording_infer_idle_time(struct recording *recording)
{
	recording->infers_idle_time = true;
}

void recording_mark_complete(struct recording *recording)
{
	recording->is_complete = true;
}

void recording_count_unattributed(struct recording *recording)
{
	recording->counts_unattributed = true;
}

void recording_reconcile(struct recording *recording, int64_t grown_bytes, int64_t run_ns)
{
	if (!recording->counts_unattributed)
		return;
	int64_t change =
		balance_strike(&recording->balance, grown_bytes) - recording->unattributed.bytes;
	holding_change(&recording->unattributed, change, run_ns);
	note_peak(recording, change);
	holding_change(&recording->footprint, change, run_ns);
}

void recording_add_import(struct recording *recording, const char *module, double total_sec,
			  double self_sec)
{
	imports_add(recording->probed_imports, module, total_sec, self_sec);
}

struct recorded_sums recording_sums(const struct recording *recording)
{
	return (struct recorded_sums){
		.code = recording->code,
		.tasks = recording->tasks,
		.tallies = recording->tallies,
		.stalls = recording->stalls,
		.footprint = &recording->footprint,
		.outside = &recording->outside,
		.nowhere = &recording->nowhere,
		.resident = &recording->resident,
		.unattributed = &recording->unattributed,
		.unattributed_at_peak_bytes = recording->unattributed_at_peak_bytes,
		.peak_number = recording->peak_number,
		.peak_setter = recording->peak_setter,
		.probed_imports = recording->probed_imports,
		.shortened_stacks = recording->shortened_stacks,
		.is_complete = recording->is_complete,
		.infers_idle_time = recording->infers_idle_time,
	};
}
