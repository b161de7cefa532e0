#include "profile/stack_sums.h"

GBytes *frames_key(const uint32_t *frames, guint depth)
{
	return g_bytes_new_static(frames, depth * sizeof(*frames));
}

GArray *stack_sums(const struct profile *profile, stack_cut cut, const void *context)
{
	GArray *sums = g_array_new(FALSE, FALSE, sizeof(struct stack_sum));
	g_autoptr(GHashTable) positions = g_hash_table_new_full(
		g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		int depth = cut ? cut(profile, stack, context) : (int)stack->frames->len;
		if (depth < 0)
			continue;
		struct stack_sum sum = { (const uint32_t *)stack->frames->data, (guint)depth,
					 stack->figures };
		g_autoptr(GBytes) key = frames_key(sum.frames, sum.depth);
		guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
		if (position) {
			figures_add(&g_array_index(sums, struct stack_sum, position - 1).figures,
				    &sum.figures);
		} else {
			g_array_append_val(sums, sum);
			g_hash_table_insert(positions, g_steal_pointer(&key),
					    GUINT_TO_POINTER(sums->len));
		}
	}
	return sums;
}
