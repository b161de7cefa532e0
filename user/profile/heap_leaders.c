#include "profile/heap_leaders.h"

#define NOTABLE_SHARE 0.2
#define NOTABLE_GROWTH_MB 1
#define NOTABLE_GROWTH_SHARE 0.002
#define NOTABLE_SHARE_SINCE 0.1
/* What has this much of its holder's amount is the better name for it. */
#define DOMINANT_SHARE 0.7

static double measure(struct heap_amount amount, bool by_growth)
{
	return by_growth ? amount.growth_mb : amount.mb;
}

/* Starts from the largest root, and goes down while one thing in it has nearly all. */
static int leading_holder(const struct heap *heap, bool by_growth)
{
	int leader = NO_HOLDER;
	for (;;) {
		int best = NO_HOLDER;
		double most = 0;
		for (int i = leader + 1; i < (int)heap->holders->len; i++) {
			const struct heap_holder *holder = heap_holder_at(heap, i);
			/* One that is new at its position may only have taken another's place. */
			bool is_new = holder->has_position &&
				      holder->amount.growth_mb >= holder->amount.mb;
			if (holder->parent < leader)
				break;
			if (holder->parent == leader && !(by_growth && is_new) &&
			    measure(holder->amount, by_growth) > most) {
				best = i;
				most = measure(holder->amount, by_growth);
			}
		}
		if (best == NO_HOLDER)
			return leader;
		const struct heap_holder *above =
			leader == NO_HOLDER ? NULL : heap_holder_at(heap, leader);
		/* A module is no answer, if any one of its variables will do. */
		if (above &&
		    most < (strcmp(above->type, "module") == 0 ? NOTABLE_SHARE : DOMINANT_SHARE) *
				    measure(above->amount, by_growth))
			return leader;
		leader = best;
	}
}

bool heap_is_notable_growth(const struct heap *heap, double mb)
{
	return mb >= MAX(NOTABLE_GROWTH_MB, NOTABLE_GROWTH_SHARE * heap_resident(heap).mb);
}

bool heap_is_outdated(const struct heap *heap, double resident_mb)
{
	double mb = heap_resident(heap).mb;
	return ABS(resident_mb - mb) > NOTABLE_SHARE_SINCE * mb;
}

double heap_live_growth_mb(const struct heap *heap)
{
	return heap->parts[PART_OBJECTS].growth_mb + heap->parts[PART_C_BLOCKS].growth_mb;
}

int heap_growing_holder(const struct heap *heap)
{
	int index = heap->growth_sec > 0 ? leading_holder(heap, true) : NO_HOLDER;
	if (index == NO_HOLDER)
		return NO_HOLDER;
	double mb = heap_holder_at(heap, index)->amount.growth_mb;
	/* Objects that only passed from one holder to another, or filled free space, are no growth.
	 */
	return heap_is_notable_growth(heap, mb) &&
			       heap_is_notable_growth(heap, heap_live_growth_mb(heap)) &&
			       heap_is_notable_growth(heap, heap_resident(heap).growth_mb) &&
			       heap_resident(heap).growth_mb >= NOTABLE_SHARE * mb &&
			       mb >= NOTABLE_SHARE * heap_live_growth_mb(heap)
		       ? index
		       : NO_HOLDER;
}

int heap_largest_holder(const struct heap *heap)
{
	return leading_holder(heap, false);
}
