/*
 * What the preloaded library's blocks and mappings mean for the ledger.
 *
 * Under heavy churn one sample stands for megabytes, though the line may never hold two such blocks
 * at once. So a heavy sample is held at its full weight only once it has lived for a while.
 */
#include <math.h>

#include "capture/preloaded.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/object_budget.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/reused_objects.h"
#include "capture/sources/sample_probes.h"
#include "capture/sources/source.h"
#include "capture/sources/stacks.h"
#include "capture/sources/workers.h"

#define LIGHT_BYTES (128 << 10)
#define YOUTH_NS NS_PER_MS
#define MAX_YOUNG_BLOCKS 256

struct young_block {
	struct span span; /* empty once it is freed */
	struct claim claim;
	int64_t born_ns;
};

struct young_blocks {
	struct young_block queue[MAX_YOUNG_BLOCKS];
	unsigned first, end; /* they wrap around */
};

static struct young_blocks *young_blocks_of(struct process *process)
{
	static const struct state_type type = { sizeof(struct young_blocks), NULL, AT_ROTATION };
	return states_get(&process->states, &type);
}

static void add_claim(struct process *process, struct span span, struct claim claim)
{
	if (!owned_memory_claim(process, span, claim))
		preloaded_add_losses(process->context,
				     (struct preloaded_losses){ .untracked_blocks = 1 });
}

static void age_blocks(struct process *process)
{
	struct young_blocks *young = young_blocks_of(process);
	for (; young->first != young->end; young->first++) {
		const struct young_block *block = &young->queue[young->first % MAX_YOUNG_BLOCKS];
		if (process->clock_ns - block->born_ns < YOUTH_NS &&
		    young->end - young->first < MAX_YOUNG_BLOCKS)
			return;
		if (!block->span.end)
			continue;
		add_claim(process, block->span, block->claim);
		reused_objects_suspect(process, block->span);
	}
}

static void hold(struct process *process, struct span span, struct claim claim)
{
	struct young_blocks *young = young_blocks_of(process);
	float light_scale = MAX((float)LIGHT_BYTES / (float)(span.end - span.start), 1);
	if (claim.scale > light_scale) {
		young->queue[young->end++ % MAX_YOUNG_BLOCKS] =
			(struct young_block){ span, claim, process->clock_ns };
		claim.scale = light_scale;
	} else {
		reused_objects_suspect(process, span);
	}
	add_claim(process, span, claim);
}

static void add_volume(struct process *process, const struct event *event, struct claim claim)
{
	struct tally *tally = claim.owner;
	double mb = (double)event->block.growth * claim.scale / BYTES_PER_MB;
	tally_add(tally, MALLOC_MB, mb);
	tally_add(tally, MALLOC_ERROR_MB, mb * sqrt(1 - 1 / (double)claim.scale));
	/* Rounding at random keeps a count both whole and unbiased. */
	tally_add(tally, MALLOCS, floor(claim.scale + g_rand_double(process->context->random)));
	if (runtime_is_interpreter(&process->runtime, event->user.ip))
		tally_add(tally, PYTHON_MALLOC_MB, mb);
	/* A worker's line is inferred. */
	if (claim.evidence == PAGES || (!event->depth && tally->stack->depth))
		tally_add(tally, ESTIMATED_MALLOC_MB, mb);
}

static void take_block(struct process *process, const struct event *event, struct tally *tally)
{
	struct claim claim = {
		.owner = tally,
		.evidence = event->flags & FLAG_RESERVATION ? PAGES : MAPPING,
		.window = preloaded_process(process)->is_by_probes ? SAMPLED_BY_PROBES : 0,
		.born_ms = (uint32_t)(process_run_ns(process) / NS_PER_MS),
		.scale = (float)((double)event->block.weight / (double)event->block.size),
	};
	age_blocks(process);
	add_volume(process, event, claim);
	if (event->block.address)
		hold(process, span_of(event->block.address, event->block.size), claim);
}

static void on_block(struct process *process, const struct event *event)
{
	if (process->ended_ns || !sample_probes_admit(process, event))
		return;
	object_budget_charge(process, event);
	workers_hand_over(process, span_of(event->block.old_address, event->block.old_size));
	age_blocks(process);
	/* A mapping that has moved may well be a file's. */
	if (event->block.old_address &&
	    !owned_memory_release(
		    process, pages_of(event->block.old_address, event->block.old_size), CAUSE_GONE))
		return;
	if (context_is_on(process->context) && !workers_defer_block(process, event, take_block))
		take_block(process, event, stacks_resolve(process, event));
}

static void on_end(struct process *process, const struct event *event)
{
	if (process->ended_ns || !sample_probes_admit(process, event))
		return;
	workers_hand_over(process, span_of(event->block.address, MAX(event->block.size, 1)));
	age_blocks(process);
	struct ledger *ledger = owned_memory_ledger(process);
	uint64_t address = event->block.address;
	if (event->block.size) {
		owned_memory_release(process, pages_of(address, event->block.size), CAUSE_GONE);
		return;
	}
	earlier_memory_free(process, address);
	struct young_blocks *young = young_blocks_of(process);
	for (unsigned at = young->first; at != young->end; at++)
		if (young->queue[at % MAX_YOUNG_BLOCKS].span.start == address)
			young->queue[at % MAX_YOUNG_BLOCKS].span.end = 0;
	const struct range *found = ledger_find(ledger, address);
	if (found && found->span.start == address)
		ledger_release_for(ledger, found->span, CAUSE_FREED);
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	const struct context *context = process->context;
	const struct preloaded_process *library = preloaded_process(process);
	if (library->is_heard && library->object_view == OBJECTS_IN_ARENAS)
		profile_add_note(
			remarks,
			"Python's allocator has debug hooks or is the program's own, so small "
			"objects are seen only an arena at a time.");
	if (!preloaded_launch(process->context)->is_wanted ||
	    (library->is_heard || process->clock_ns - process->born_ns < EXEC_DELAY_NS))
		return;
	remarks->trust.is_lower_bound[MALLOC_MB] |= context->from_user_space && context->has_memory;
	profile_add_note(
		remarks,
		"%s ran without the preloaded library, so %s. The library stays out of static, "
		"musl, "
		"setuid and sandboxed programs, and os.system() and some wrappers drop it.",
		preloaded_launch(process->context)->was_heard ? "A process" : "The program",
		context->from_user_space ? "its memory is on no line"
					 : "its memory comes from the probes");
}

static void describe(struct context *context, struct profile *profile)
{
	if (!context->has_memory || !preloaded_launch(context)->was_heard)
		return;
	const struct preloaded_losses *losses = preloaded_losses(context);
	struct trust *trust = &profile->trust;
	trust->allocation_source = ALLOCATIONS_PRELOAD;
	profile_add_loss(profile, "sampled_blocks", losses->events);
	profile_add_loss(profile, "sampled_blocks_untracked", losses->untracked_blocks);
	profile_add_loss(profile, "processes_too_brief", losses->processes);
	if (context->options->exact)
		profile_add_note(profile, "--exact needs BPF, so blocks under 1 MB were sampled.");
	trust->is_lower_bound[MALLOC_MB] |= losses->events || losses->processes;
}

const struct source sampled_blocks_source = {
	.on = { [EVENT_SAMPLED_BLOCK] = on_block, [EVENT_SAMPLED_END] = on_end },
	.tidy = age_blocks,
	.conclude = conclude,
	.end = age_blocks,
	.describe = describe,
};
