#include "report/text/compiled.h"

#define SHOWN_FUNCTIONS 8
/* Of all CPU time: what they must have together, and each. */
#define NOTABLE_SHARE 0.05
#define NOTABLE_FUNCTION_SHARE 0.005
#define CELL_WIDTH 7
#define MAX_NAME_WIDTH 60

struct entry {
	const struct frame *frame;
	double own_sec, total_sec;
	const struct stack *counted; /* last, so that a recursion counts once */
};

static struct entry *entry_for(GHashTable *entries, const struct frame *frame)
{
	g_autofree char *key = g_strconcat(frame->function, " ", frame->file, NULL);
	struct entry *entry = g_hash_table_lookup(entries, key);
	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->frame = frame;
		g_hash_table_insert(entries, g_steal_pointer(&key), entry);
	}
	return entry;
}

/* As a line does, the innermost has the time of the C functions that it calls. Returns that time.
 */
static double add_stack(struct entry *const *by_frame, const struct stack *stack)
{
	double cpu_sec = figures_cpu_sec(&stack->figures);
	struct entry *innermost = NULL;
	for (guint i = 0; i < stack->frames->len; i++) {
		struct entry *entry = by_frame[g_array_index(stack->frames, uint32_t, i)];
		if (!entry)
			continue;
		entry->total_sec += entry->counted == stack ? 0 : cpu_sec;
		entry->counted = stack;
		innermost = entry;
	}
	if (innermost)
		innermost->own_sec += cpu_sec;
	return innermost ? cpu_sec : 0;
}

static int busiest_first(const void *left, const void *right)
{
	const struct entry *a = *(struct entry *const *)left;
	const struct entry *b = *(struct entry *const *)right;
	return a->own_sec != b->own_sec ? COMPARE(b->own_sec, a->own_sec)
					: strcmp(a->frame->function, b->frame->function);
}

static void put_rows(struct terminal *terminal, const GPtrArray *ranked)
{
	static const char title[] = "Compiled functions";
	int width = (int)strlen(title) - 2;
	for (guint i = 0; i < ranked->len; i++)
		width = CLAMP(text_width(((const struct entry *)ranked->pdata[i])->frame->function),
			      width, MAX_NAME_WIDTH);
	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, title, width + 2);
	terminal_put_right(terminal, INK_NATIVE, "own", CELL_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, "total", CELL_WIDTH);
	terminal_end_line(terminal);
	for (guint i = 0; i < ranked->len; i++) {
		const struct entry *entry = ranked->pdata[i];
		g_autofree char *own = format_seconds(entry->own_sec);
		g_autofree char *total = format_seconds(entry->total_sec);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, entry->frame->function, width);
		terminal_put_right(terminal, INK_NATIVE, own, CELL_WIDTH);
		terminal_put_right(terminal, INK_PLAIN, total, CELL_WIDTH);
		terminal_end_line(terminal);
	}
}

void text_put_compiled(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GHashTable) entries =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree struct entry **by_frame = g_new0(struct entry *, profile->frames->len);
	for (guint i = 0; i < profile->frames->len; i++)
		if (profile_frame(profile, i)->compiled)
			by_frame[i] = entry_for(entries, profile_frame(profile, i));
	double compiled_sec = 0;
	for (guint i = 0; g_hash_table_size(entries) && i < profile->stacks->len; i++)
		compiled_sec +=
			add_stack(by_frame, &g_array_index(profile->stacks, struct stack, i));

	double cpu_sec = figures_cpu_sec(&profile->totals);
	g_autoptr(GPtrArray) ranked = g_ptr_array_new();
	FOR_EACH_VALUE (struct entry, entry, entries)
		if (entry->own_sec > NOTABLE_FUNCTION_SHARE * cpu_sec)
			g_ptr_array_add(ranked, entry);
	g_ptr_array_sort(ranked, busiest_first);
	g_ptr_array_set_size(ranked, (gint)MIN(ranked->len, SHOWN_FUNCTIONS));
	if (ranked->len && compiled_sec >= NOTABLE_SHARE * cpu_sec)
		put_rows(terminal, ranked);
}
