#include "capture/sources/sample_probes.h"

#include "capture/preloaded.h"
#include "capture/probe_load.h"
#include "capture/sources/earlier_memory.h"
#include "capture/sources/owned_memory.h"
#include "capture/sources/source.h"

static uint32_t *last_window_of(struct process *process)
{
	static const struct state_type type = { .size = sizeof(uint32_t) };
	return states_get(&process->states, &type);
}

/* Their frees will not be seen, or may have been missed. What is still there is unattributed. */
static void let_go_of_blocks_in(struct ledger *ledger)
{
	uint64_t address = 0;
	for (const struct range *range = NULL; (range = ledger_next(ledger, address));) {
		address = range->span.end;
		if (range->claim.evidence == HEAP_BLOCK || range->claim.evidence == HEAP_GROWTH ||
		    is_cell(range->claim.evidence) ||
		    (range->claim.evidence == MAPPING && range->claim.window == SAMPLED_BY_PROBES))
			ledger_release(ledger, range->span);
	}
}

static void let_go_of_blocks(struct process *process)
{
	let_go_of_blocks_in(owned_memory_ledger(process));
	let_go_of_blocks_in(earlier_memory_ledger(process));
}

static void notice_gap(struct process *process)
{
	uint32_t window = probe_windows_of(process)->open[GROUP_SAMPLES];
	if (*last_window_of(process) && window != *last_window_of(process))
		let_go_of_blocks(process);
	*last_window_of(process) = window;
}

bool sample_probes_admit(struct process *process, const struct event *event)
{
	const struct preloaded_process *library = preloaded_process(process);
	if (library->is_heard && !library->is_by_probes)
		return true;
	probe_load_add_event(process, GROUP_SAMPLES);
	if (event->kind == EVENT_SAMPLED_END)
		return library->is_heard;
	if (!event->block.size || event->block.size > event->block.weight ||
	    MAX(event->block.weight, event->block.growth) > MAX_SAMPLED_BYTES)
		return false;
	/* An allocator may have the probes and take no samples, so only a sample decides. */
	if (!library->is_heard) {
		preloaded_hear_probes(process);
		context_expect_library(process->context);
		let_go_of_blocks(process);
	}
	notice_gap(process);
	return *last_window_of(process) ||
	       probe_windows_of(process)->traps_until_ns[GROUP_SAMPLES] == INT64_MAX;
}

const struct source sample_probes_source = { .after_gap = notice_gap, .tidy = notice_gap };
