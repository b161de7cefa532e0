#include "report/text/heap_tables.h"

#include <math.h>

#include "profile/heap_leaders.h"
#include "report/heap_findings.h"

#define SHOWN_HOLDERS 20
#define SHOWN_ITEMS 3
#define BRIEF_SHARE 0.1
#define SHOWN_TYPES 10
#define SHOWN_SIZES 5
#define NOTABLE_SHARE 0.01
#define NOTABLE_GROWTH_MB 0.1
#define NOTABLE_SHARE_OF_GROWTH 0.05
#define AMOUNT_WIDTH 8
#define SHARE_WIDTH 6
#define COUNT_WIDTH 12
#define MAX_INDENT 8
#define MIN_LABEL_WIDTH 12

struct table {
	struct terminal *terminal;
	const struct heap *heap;
	double resident_mb;
	double least_growth_mb;
};

static void put_heading(const struct table *table, const char *count, const char *title)
{
	struct terminal *terminal = table->terminal;
	terminal_end_line(terminal);
	terminal_put(terminal, INK_BOLD, title);
	terminal_end_line(terminal);
	terminal_put_right(terminal, INK_MEMORY, "size", AMOUNT_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, "share", SHARE_WIDTH);
	if (table->heap->growth_sec > 0)
		terminal_put_right(terminal, INK_HOT, "growth", AMOUNT_WIDTH);
	if (count)
		terminal_put_right(terminal, INK_PLAIN, count, COUNT_WIDTH);
	terminal_end_line(terminal);
}

static void put_amount(const struct table *table, struct heap_amount amount, bool has_count)
{
	struct terminal *terminal = table->terminal;
	g_autofree char *size = format_size(amount.mb);
	g_autofree char *share = g_strdup_printf(
		"%.0f%%",
		table->resident_mb > 0 ? MIN(100 * amount.mb / table->resident_mb, 100) : 0);
	g_autofree char *growth = format_growth(amount.growth_mb);
	g_autofree char *count = format_count(amount.count);
	terminal_put_right(terminal, INK_MEMORY, size, AMOUNT_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, share, SHARE_WIDTH);
	if (table->heap->growth_sec > 0)
		terminal_put_right(terminal,
				   amount.growth_mb >= table->least_growth_mb ? INK_HOT : INK_FAINT,
				   growth, AMOUNT_WIDTH);
	if (has_count)
		terminal_put_right(terminal, INK_PLAIN, count, COUNT_WIDTH);
	terminal_pad(terminal, 2);
}

/* How many times over it is worth a row, by its size or its growth. */
static double notability(const struct table *table, struct heap_amount amount)
{
	return fmax(amount.mb / fmax(NOTABLE_SHARE * table->resident_mb, 1e-6),
		    fabs(amount.growth_mb) / table->least_growth_mb);
}

static void put_parts(const struct table *table)
{
	put_heading(table, NULL, "What is in RAM");
	for (int part = 0; part < HEAP_PARTS; part++) {
		put_amount(table, table->heap->parts[part], false);
		terminal_put(table->terminal, INK_PLAIN, heap_part_words[part].label);
		terminal_end_line(table->terminal);
	}
	put_amount(table, heap_resident(table->heap), false);
	terminal_put(table->terminal, INK_BOLD, "All anonymous memory");
	terminal_end_line(table->terminal);
}

struct ranked {
	int index;
	double weight;
};

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE(((const struct ranked *)right)->weight,
		       ((const struct ranked *)left)->weight);
}

/* The weightiest, with the holders above them. The caller frees the flags. */
static bool *choose_holders(const struct table *table)
{
	const struct heap *heap = table->heap;
	g_autoptr(GArray) ranking = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	for (int i = 0; i < (int)heap->holders->len; i++) {
		struct ranked ranked = { i, notability(table, heap_holder_at(heap, i)->amount) };
		if (ranked.weight >= 1)
			g_array_append_val(ranking, ranked);
	}
	g_array_sort(ranking, heaviest_first);
	bool *is_shown = g_new0(bool, heap->holders->len);
	g_autofree unsigned *positions = g_new0(unsigned, heap->holders->len);
	unsigned shown = 0;
	for (guint i = 0; i < ranking->len && shown < SHOWN_HOLDERS; i++) {
		int index = g_array_index(ranking, struct ranked, i).index;
		const struct heap_holder *holder = heap_holder_at(heap, index);
		/* The items of one container are much alike. */
		if (holder->has_position && holder->parent != NO_HOLDER &&
		    positions[holder->parent]++ >= SHOWN_ITEMS)
			continue;
		for (; index != NO_HOLDER && !is_shown[index]; shown++) {
			is_shown[index] = true;
			index = heap_holder_at(heap, index)->parent;
		}
	}
	return is_shown;
}

static void put_holder(const struct table *table, const struct heap_holder *holder, int depth)
{
	struct terminal *terminal = table->terminal;
	put_amount(table, holder->amount, true);
	terminal_pad(terminal, 2 * MIN(depth, MAX_INDENT));
	g_autofree char *path = printable(holder->path);
	int room = MAX(terminal->style.width - terminal->column, MIN_LABEL_WIDTH);
	terminal_put_tail(terminal, INK_PLAIN, path, MIN(text_width(path), room));
	g_autofree char *remark =
		g_strconcat("  ", holder->type, holder->is_shared ? ", shared" : "",
			    !holder->also       ? ""
			    : holder->is_shared ? " with "
						: ", also in ",
			    holder->also, NULL);
	if (holder->type[0] && room - text_width(path) >= MIN_LABEL_WIDTH / 2)
		terminal_put(terminal, INK_FAINT, remark);
	terminal_end_line(terminal);
}

static void put_holders(const struct table *table)
{
	const struct heap *heap = table->heap;
	g_autofree bool *is_shown = choose_holders(table);
	g_autofree int *depths = g_new0(int, heap->holders->len);
	struct heap_amount rest = { .mb = heap->parts[PART_OBJECTS].mb +
					  heap->parts[PART_C_BLOCKS].mb,
				    .growth_mb = heap_live_growth_mb(heap) };
	bool has_heading = false;
	for (int i = 0; i < (int)heap->holders->len; i++) {
		const struct heap_holder *holder = heap_holder_at(heap, i);
		depths[i] = holder->parent == NO_HOLDER ? 0 : depths[holder->parent] + 1;
		if (!is_shown[i])
			continue;
		if (!has_heading)
			put_heading(table, "objects",
				    "Holders, with all that only they keep alive");
		has_heading = true;
		put_holder(table, holder, depths[i]);
		if (holder->parent == NO_HOLDER) {
			rest.mb -= holder->amount.mb;
			rest.growth_mb -= holder->amount.growth_mb;
		}
	}
	if (!has_heading || rest.mb < NOTABLE_SHARE * table->resident_mb)
		return;
	put_amount(table, rest, false);
	terminal_pad(table->terminal, COUNT_WIDTH);
	terminal_put(table->terminal, INK_FAINT,
		     "smaller holders, what they share, and C's blocks");
	terminal_end_line(table->terminal);
}

static void put_rows(const struct table *table, const GArray *rows, guint limit, const char *count,
		     const char *title)
{
	guint shown = 0;
	for (guint i = 0; i < rows->len && shown < 2 * limit; i++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
		if (notability(table, row->amount) < 1 ||
		    (shown >= limit && row->amount.growth_mb < table->least_growth_mb))
			continue;
		if (!shown++)
			put_heading(table, count, title);
		g_autofree char *bytes = format_count((double)row->block_bytes);
		g_autofree char *size = g_strconcat(bytes, " bytes each", NULL);
		put_amount(table, row->amount, true);
		terminal_put(table->terminal, INK_PLAIN,
			     row->name          ? row->name
			     : row->block_bytes ? size
						: "other sizes");
		terminal_end_line(table->terminal);
	}
}

void text_put_heap(struct terminal *terminal, const struct heap *heap, bool is_brief)
{
	struct heap_amount resident = heap_resident(heap);
	struct table table = { terminal, heap, resident.mb,
			       fmax(NOTABLE_GROWTH_MB,
				    NOTABLE_SHARE_OF_GROWTH * fabs(resident.growth_mb)) };
	put_holders(&table);
	if (!is_brief)
		put_rows(&table, heap->types, SHOWN_TYPES, "objects", "Objects by type");
	struct heap_amount of_c = heap->parts[PART_C_BLOCKS];
	if (!is_brief || of_c.mb >= BRIEF_SHARE * resident.mb ||
	    of_c.growth_mb > MAX(BRIEF_SHARE * resident.growth_mb, NOTABLE_GROWTH_MB))
		put_rows(&table, heap->sizes, SHOWN_SIZES, "blocks", "C blocks by size");
	if (!is_brief)
		put_parts(&table);
}
