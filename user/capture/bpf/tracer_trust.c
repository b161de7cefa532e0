#include "capture/bpf/tracer_trust.h"

#include <math.h>

static void describe_losses(const struct kernel_counts *now, const struct kernel_counts *earlier,
			    struct profile *profile)
{
	static const char *const causes[KERNEL_LOSSES] = {
#define LOSS(constant, name) name,
		EACH_KERNEL_LOSS
#undef LOSS
	};
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		profile_add_loss(profile, causes[cause],
				 now->losses[cause] - earlier->losses[cause]);
	profile_add_loss(profile, "events_skipped_by_kernel", now->skipped - earlier->skipped);
	profile_add_loss(profile, "page_touches", now->lost_touches - earlier->lost_touches);
	if (now->reused_wait_stacks > earlier->reused_wait_stacks)
		profile_add_note(profile,
				 "Threads switched too often to read each stack. Every wait was "
				 "timed, but some went to a recent stack with the same six "
				 "innermost frames.");
}

static double coverage(const struct probes *probes, enum probe_group group)
{
	return floor(probes_coverage(probes, group) * 1e6) / 1e6;
}

static void describe_coverage(const struct probes *probes, struct profile *profile)
{
	struct trust *trust = &profile->trust;
	trust->allocation_coverage = coverage(probes, GROUP_ALLOCATIONS);
	trust->copy_coverage = coverage(probes, GROUP_COPIES);
	double collector = coverage(probes, GROUP_COLLECTOR);
	trust->gc_source = g_strdup(collector >= 1  ? "usdt"
				    : collector > 0 ? "usdt and state"
						    : "state");
	trust->is_estimate[GC_SEC] = trust->is_estimate[GC_COUNT] =
		trust->is_estimate[GC_MAX_PAUSE_SEC] = collector < 1;
	trust->import_source = g_strdup(coverage(probes, GROUP_IMPORTS) >= 1 ? "usdt" : "stacks");
}

void tracer_trust_describe(const struct kernel *kernel, const struct kernel_counts *earlier,
			   const struct probes *probes, struct profile *profile)
{
	struct kernel_counts now = kernel_counts(kernel);
	describe_coverage(probes, profile);
	describe_losses(&now, earlier, profile);
	if (!profile->has_memory)
		return;
	probes_explain(probes, profile);
	struct trust *trust = &profile->trust;
	if (trust->allocation_source != ALLOCATIONS_PRELOAD)
		trust->allocation_source =
			allocation_source_by_coverage(trust->allocation_coverage);
	trust->is_lower_bound[MALLOC_MB] |=
		trust->allocation_coverage < 1 ||
		now.losses[LOST_MEMORY_EVENTS] > earlier->losses[LOST_MEMORY_EVENTS];
	trust->is_lower_bound[COPY_MB] =
		trust->copy_coverage < 1 || now.losses[LOST_COPIES] > earlier->losses[LOST_COPIES];
}
