#include "recording/live_lines.h"

static struct live_line blank_line(const struct recorded_stack *stack)
{
	struct live_line line = { .key = stack->line, .in_scope = stack->in_scope };
	if (stack->line) {
		const GPtrArray *text = recorded_file_text(stack->line->file);
		line.path = stack->line->file->display_path;
		line.number = stack->line->line;
		line.source = line.number <= text->len ? text->pdata[line.number - 1] : "";
	}
	return line;
}

GArray *live_lines_of(const struct recording *recording)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct live_line));
	g_autoptr(GHashTable) places =
		g_hash_table_new(NULL, NULL); /* key -> its index, plus one */
	const GPtrArray *tallies = recording_sums(recording).tallies;
	for (guint i = 0; i < tallies->len; i++) {
		const struct tally *tally = tallies->pdata[i];
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, tally->stack->line));
		if (!place) {
			struct live_line line = blank_line(tally->stack);
			place = g_array_append_val(lines, line)->len;
			g_hash_table_insert(places, tally->stack->line, GUINT_TO_POINTER(place));
		}
		struct figures *sum = &g_array_index(lines, struct live_line, place - 1).figures;
		figures_add(sum, &tally->figures);
		sum->of[HELD_MB] += (double)tally_held_bytes(tally) / BYTES_PER_MB;
	}
	return lines;
}
