/* How far the figures from BPF can be trusted. */
#include <math.h>

#include "capture/tracer.h"

/* Below this share of all allocation, estimated parts do not make the totals estimates. */
#define NEGLIGIBLE_SHARE 0.01

static uint64_t lost(const struct capture *capture, enum kernel_loss cause)
{
	return kernel_losses(capture->kernel, cause) - capture->earlier_losses[cause];
}

static void describe_losses(const struct capture *capture, struct profile *profile)
{
	static const char *const causes[KERNEL_LOSSES] = {
		[LOST_TICKS] = "cpu_samples",
		[LOST_WAITS] = "waits",
		[LOST_MEMORY_EVENTS] = "memory_events",
		[LOST_COPIES] = "copies",
		[LOST_TASKS] = "process_events",
		[LOST_INTERPRETER_EVENTS] = "gc_and_import_events",
		[LOST_C_STACKS] = "native_stacks",
	};
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		profile_add_loss(profile, causes[cause], lost(capture, cause));
	profile_add_loss(profile, "events_skipped_by_kernel",
			 kernel_skipped_events(capture->kernel) - capture->earlier_skips);
	profile_add_loss(profile, "blocks_untracked", capture->counts.untracked_blocks);
	if (kernel_reused_mapping_stacks(capture->kernel))
		profile_add_note(profile, "Memory was mapped too often to read each stack. Every "
					  "mapping was counted, but some of up to 1 MB went to a "
					  "recent stack with the same six innermost frames.");
	if (kernel_reused_wait_stacks(capture->kernel))
		profile_add_note(profile,
				 "Threads switched too often to read each stack. Every wait was "
				 "timed, but some went to a recent stack with the same six "
				 "innermost frames.");
}

static double coverage(const struct capture *capture, enum probe_group group)
{
	return floor(probes_coverage(capture->probes, group) * 1e6) / 1e6;
}

void tracer_describe_coverage(struct capture *capture, struct profile *profile)
{
	struct trust *trust = &profile->trust;
	trust->allocation_coverage = coverage(capture, GROUP_ALLOCATIONS);
	trust->copy_coverage = coverage(capture, GROUP_COPIES);
	double collector = coverage(capture, GROUP_COLLECTOR);
	trust->gc_source = g_strdup(collector >= 1  ? "usdt"
				    : collector > 0 ? "usdt and state"
						    : "state");
	trust->is_estimate[GC_SEC] = trust->is_estimate[GC_COUNT] =
		trust->is_estimate[GC_MAX_PAUSE_SEC] = collector < 1;
	trust->import_source = g_strdup(coverage(capture, GROUP_IMPORTS) >= 1 ? "usdt" : "stacks");
}

static void describe_memory_trust(const struct capture *capture, struct profile *profile)
{
	struct trust *trust = &profile->trust;
	probes_explain(capture->probes, profile);

	bool missed_blocks = trust->allocation_coverage < 1 || capture->touch_only ||
			     lost(capture, LOST_MEMORY_EVENTS);
	bool inferred = profile->totals.of[ESTIMATED_MALLOC_MB] >
			NEGLIGIBLE_SHARE * profile->totals.of[MALLOC_MB];
	trust->is_lower_bound[MALLOC_MB] = trust->is_lower_bound[MALLOCS] = missed_blocks;
	trust->is_lower_bound[COPY_MB] = trust->copy_coverage < 1 || lost(capture, LOST_COPIES);
	trust->is_estimate[MALLOC_MB] = inferred;
	trust->is_estimate[PEAK_MB] = trust->is_estimate[AVERAGE_MB] = trust->is_estimate[HELD_MB] =
		missed_blocks || inferred || capture->counts.missed_frees ||
		capture->counts.untracked_blocks;
	trust->is_estimate[RESIDENT_MB] = true;
}

void tracer_describe_trust(struct capture *capture, struct profile *profile)
{
	describe_losses(capture, profile);
	if (capture->options->memory)
		describe_memory_trust(capture, profile);
}

void tracer_restart_trust(struct capture *capture)
{
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		capture->earlier_losses[cause] = kernel_losses(capture->kernel, cause);
	capture->earlier_skips = kernel_skipped_events(capture->kernel);
	probes_reset_coverage(capture->probes);
}
