#include "heap/heap_profile.h"

#include <inttypes.h>

#include "heap/sums.h"
#include "profile/heap_leaders.h"

#define NOTABLE_SWAPPED_MB 1
#define NOTABLE_SHARE_CHANGED 0.01

static double object_count(const struct heap *heap)
{
	double count = 1;
	for (guint i = 0; i < heap->types->len; i++)
		count += g_array_index(heap->types, struct heap_row, i).amount.count;
	return count;
}

/*
 * A new arena goes to whichever line needs room next, which is mostly one with many temporaries. So
 * once the holder is known, a line that has only that against it is no suspect.
 */
static void clear_lines_without_evidence(struct profile *profile, double growth_mb)
{
	double mb_per_sec = 0;
	for (guint i = profile->leaks->len; i-- > 0;) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		if (!leak_is_of_blocks(leak)) {
			mb_per_sec += leak->mb_per_sec;
			g_array_remove_index(profile->leaks, i);
		}
	}
	profile->growth.mb_per_sec = MAX(profile->growth.mb_per_sec, mb_per_sec);
	g_array_set_size(profile->growth.candidates, 0);
	if (profile->totals.of[ESTIMATED_MALLOC_MB] >= growth_mb / 2 &&
	    profile->unattributed.of[HELD_MB] < MIN_UNATTRIBUTED_GROWTH_MB)
		profile_add_note(
			profile,
			"The memory of small objects is on the lines that needed more room, "
			"which may not be those that keep it. The holders show what does.");
}

void heap_profile_add(struct profile *profile, struct heap *heap, const struct heap *before)
{
	if (before)
		heap_sums_compare(heap, before);
	heap_finish(heap);
	profile->heap = heap;
	int growing = heap_growing_holder(heap);
	if (growing != NO_HOLDER && profile->trust.allocation_source != ALLOCATIONS_PRELOAD)
		clear_lines_without_evidence(profile,
					     heap_holder_at(heap, growing)->amount.growth_mb);
	if (heap->swapped_mb >= NOTABLE_SWAPPED_MB)
		profile_add_note(
			profile,
			"%.0f MB is in swap and was left there. What it refers to is under "
			"\"<C code>\".",
			heap->swapped_mb);
	if (heap->unread)
		profile_add_note(profile,
				 "%" PRIu64
				 " of the heap's objects and blocks changed as they were "
				 "read. What they refer to may be under \"<C code>\".",
				 heap->unread);
	if ((double)heap->changed >= NOTABLE_SHARE_CHANGED * object_count(heap))
		profile_add_note(profile,
				 "The heap changes fast: %" PRIu64
				 " references led to objects that were "
				 "made or freed during the look. Holders of those seem smaller "
				 "than they are.",
				 heap->changed);
	if (!profile->is_heap_only && heap_is_outdated(heap, profile->resident.end_mb))
		profile_add_note(
			profile,
			"The heap was last seen with %.0f MB in RAM, and the capture ended with "
			"%.0f MB. Its holders are as they were then.",
			heap_resident(heap).mb, profile->resident.end_mb);
	if (before && before->processes != heap->processes)
		profile_add_note(
			profile,
			"The number of processes went from %u to %u between the looks at the heap.",
			before->processes, heap->processes);
}
