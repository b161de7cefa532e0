#include "profile/glance.h"

GArray *recording_glance(const struct recording *recording)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct glance_row));
	g_autoptr(GHashTable) counts =
		g_hash_table_new(NULL, NULL); /* line -> its index, plus one */
	for (guint i = 0; i < recording->tallies->len; i++) {
		const struct tally *tally = recording->tallies->pdata[i];
		struct glance_row row = { tally->stack->line, tally->stack->in_scope,
					  tally->figures };
		row.figures.of[HELD_MB] = tally_held_mb(tally) - row.figures.of[HELD_MB];
		guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, row.line));
		if (count) {
			figures_add(&g_array_index(rows, struct glance_row, count - 1).figures,
				    &row.figures);
		} else {
			g_array_append_val(rows, row);
			g_hash_table_insert(counts, (void *)row.line, GUINT_TO_POINTER(rows->len));
		}
	}
	return rows;
}
