#include "report/heap_findings.h"

#include <math.h>

#include "profile/heap_leaders.h"
#include "report/terminal.h"

/* A holder or a part is worth a sentence from this share of the memory, and this size. */
#define NOTABLE_SHARE 0.2
#define NOTABLE_MB 8
#define MAX_TIMES_GROWTH 2
/* A line and a holder that each have this much of the growth have most of it in common. */
#define MOST_OF_GROWTH 0.75

char *format_count(double count)
{
	g_autofree char *digits = g_strdup_printf("%.0f", fabs(count));
	GString *text = g_string_new(digits);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, FALSE);
}

char *format_growth(double mb)
{
	g_autofree char *size = format_size(fabs(mb));
	return fabs(mb) < 1.0 / 1024 ? g_strdup("") : g_strconcat(mb < 0 ? "-" : "+", size, NULL);
}

static char *describe(const struct heap_holder *holder)
{
	if (!holder->type[0])
		return g_strdup("C code, or something that was not seen,");
	if (holder->also && holder->is_shared)
		return g_strdup_printf("%s, shared with %s,", holder->path, holder->also);
	return g_strdup_printf("%s (%s)", holder->path,
			       holder->is_shared ? "shared" : holder->type);
}

static const struct heap_row *fastest_row(const GArray *rows)
{
	const struct heap_row *fastest = NULL;
	for (guint i = 0; i < rows->len; i++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, i);
		if (!fastest || row->amount.growth_mb > fastest->amount.growth_mb)
			fastest = row;
	}
	return fastest;
}

static void add_growth_by_part(GPtrArray *findings, const struct heap *heap)
{
	enum heap_part most = PART_OBJECTS;
	for (int part = 0; part < HEAP_PARTS; part++)
		if (heap->parts[part].growth_mb > heap->parts[most].growth_mb)
			most = part;
	/* Memory that only passed from one part to another says nothing of why there is more. */
	if (heap->parts[most].growth_mb > MAX_TIMES_GROWTH * heap_resident(heap).growth_mb)
		return;
	g_autofree char *all = format_size(heap_resident(heap).growth_mb);
	g_autofree char *time = format_seconds(heap->growth_sec);
	g_autofree char *in_part = format_growth(heap->parts[most].growth_mb);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Memory grew by %s in %s, under no one holder. The most: \"%s\", %s",
			all, time, heap_part_words[most].label, in_part);
	const struct heap_row *row = most == PART_OBJECTS    ? fastest_row(heap->types)
				     : most == PART_C_BLOCKS ? fastest_row(heap->sizes)
							     : NULL;
	if (row && row->amount.growth_count >= 1 && (row->name || row->block_bytes)) {
		g_autofree char *count = format_count(row->amount.growth_count);
		g_autofree char *bytes = format_count((double)row->block_bytes);
		g_string_append_printf(text, ", with %s more %s %s%s", count,
				       row->name ? "objects of type" : "blocks of",
				       row->name ? row->name : bytes, row->name ? "" : " bytes");
	}
	g_ptr_array_add(findings, g_string_free(g_string_append_c(text, '.'), FALSE));
}

static bool is_most_of_growth(const struct heap *heap, double mb)
{
	double share = mb / heap_live_growth_mb(heap);
	return share >= MOST_OF_GROWTH && share <= 1 / MOST_OF_GROWTH;
}

static void add_growth(GPtrArray *findings, const struct heap *heap, struct leaking_line line)
{
	int index = heap_growing_holder(heap);
	if (index == NO_HOLDER) {
		if (heap_is_notable_growth(heap, heap_resident(heap).growth_mb))
			add_growth_by_part(findings, heap);
		return;
	}
	const struct heap_holder *holder = heap_holder_at(heap, index);
	g_autofree char *name = describe(holder);
	g_autofree char *size = format_size(holder->amount.growth_mb);
	g_autofree char *time = format_seconds(heap->growth_sec);
	g_autofree char *rate = format_size(holder->amount.growth_mb / heap->growth_sec);
	g_autofree char *all = format_size(heap_resident(heap).growth_mb);
	GString *text = g_string_new(NULL);
	g_string_printf(text,
			"%s is what grows: by %s in %s (%sB/s), while memory in RAM grew by %s.",
			name, size, time, rate, all);
	if (line.place && is_most_of_growth(heap, holder->amount.growth_mb) &&
	    is_most_of_growth(heap, line.mb_per_sec * heap->growth_sec))
		g_string_append_printf(text, " That is the leak from %s.", line.place);
	g_ptr_array_add(findings, g_string_free(text, FALSE));
}

static bool is_notable(const struct heap *heap, double mb)
{
	return mb >= MAX(NOTABLE_MB, NOTABLE_SHARE * heap_resident(heap).mb);
}

static void add_largest(GPtrArray *findings, const struct heap *heap)
{
	int index = heap_largest_holder(heap);
	if (index == NO_HOLDER || !is_notable(heap, heap_holder_at(heap, index)->amount.mb))
		return;
	const struct heap_holder *holder = heap_holder_at(heap, index);
	g_autofree char *name = describe(holder);
	g_autofree char *size = format_size(holder->amount.mb);
	g_autofree char *count = format_count(holder->amount.count);
	double share = holder->amount.mb / heap_resident(heap).mb;
	g_ptr_array_add(
		findings,
		g_strdup_printf("%s holds %s: %s, or %.0f%% of what is in RAM, in %s object%s.",
				name, share > 0.5 ? "most of the memory" : "the most", size,
				100 * MIN(share, 1), count, strcmp(count, "1") != 0 ? "s" : ""));
}

static void add_part(GPtrArray *findings, const struct heap *heap, double mb, const char *words)
{
	g_autofree char *size = format_size(mb);
	if (is_notable(heap, mb))
		g_ptr_array_add(findings, g_strdup_printf("%s %s", size, words));
}

void heap_findings_add(GPtrArray *findings, const struct heap *heap, struct leaking_line line)
{
	const struct heap_amount *parts = heap->parts;
	add_growth(findings, heap, line);
	add_largest(findings, heap);
	add_part(
		findings, heap, parts[PART_FREE_IN_PYTHON].mb + parts[PART_FREE_IN_C].mb,
		"is free, but kept by the allocators. That is no leak: it is left from a peak, and "
		"will be used again.");
	add_part(findings, heap, parts[PART_GARBAGE].mb,
		 "is garbage in cycles, which only the collector can free; gc.collect() would.");
	add_part(findings, heap, parts[PART_UNEXPLAINED].mb,
		 "is unexplained: mapped directly, or by an allocator other than Python's and "
		 "glibc's.");
}
