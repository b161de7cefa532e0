#include "recording/thinning.h"

#include "recording/interning.h"

#define REFINEMENTS 8

/* Light ranges of one kind, of which one will stay. */
struct group {
	struct range chosen;
	double bytes;
};

static guint group_hash(const void *key)
{
	const struct claim *claim = &((const struct group *)key)->chosen.claim;
	return hash_pair(claim->owner, claim->evidence);
}

static gboolean group_equal(const void *left, const void *right)
{
	const struct claim *a = &((const struct group *)left)->chosen.claim;
	const struct claim *b = &((const struct group *)right)->chosen.claim;
	return a->owner == b->owner && a->evidence == b->evidence && a->reuse == b->reuse;
}

/* Each round leaves out the heavy ranges, which stay as they are, and is a safe answer. */
static double group_bytes_for(const GArray *ranges, guint most)
{
	double limit = G_MAXDOUBLE;
	for (int round = 0; round < REFINEMENTS; round++) {
		double light_bytes = 0;
		guint heavy = 0;
		for (guint i = 0; i < ranges->len; i++) {
			double bytes = range_weight(&g_array_index(ranges, struct range, i));
			heavy += bytes >= limit;
			light_bytes += bytes < limit ? bytes : 0;
		}
		if (heavy >= most)
			break;
		limit = light_bytes / (most - heavy);
	}
	return limit;
}

static struct range close_group(struct group *group)
{
	struct range range = group->chosen;
	range.claim.scale = (float)(group->bytes / (double)(range.span.end - range.span.start));
	group->bytes = 0;
	return range;
}

void thin_ranges(GArray *ranges, guint most, GRand *random)
{
	if (ranges->len <= most)
		return;
	double limit = group_bytes_for(ranges, most);
	g_autoptr(GHashTable) groups = g_hash_table_new_full(group_hash, group_equal, g_free, NULL);
	struct range *all = (struct range *)ranges->data;
	guint kept = 0;
	for (guint i = 0; i < ranges->len; i++) {
		double bytes = range_weight(&all[i]);
		if (bytes >= limit) {
			all[kept++] = all[i];
			continue;
		}
		struct group *group = intern(groups, &(struct group){ all[i], 0 }, sizeof(*group));
		group->bytes += bytes;
		if (g_rand_double(random) * group->bytes < bytes)
			group->chosen = all[i];
		if (group->bytes >= limit)
			all[kept++] = close_group(group);
	}
	FOR_EACH_VALUE (struct group, group, groups)
		if (group->bytes > 0)
			all[kept++] = close_group(group);
	g_array_set_size(ranges, kept);
}
