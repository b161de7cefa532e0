#include "gate/details.h"

#include "gate/amounts.h"
#include "gate/operations.h"

#define MAX_DETAILS 3
/* Of the largest one. */
#define MIN_DETAIL_SHARE 0.25

static void detail_clear(void *detail)
{
	g_free(((struct detail *)detail)->text);
}

static double line_amount(const struct comparison *comparison, enum side side,
			  const struct named_function *function, const struct row *row,
			  enum measure measure)
{
	if (measure != MEASURE_LEAKS)
		return amounts_of(&row->figures).of[measure] *
		       summed_figure_scale(comparison, side, measure);
	const GArray *leaks = comparison->sides[side].sum->leaks;
	for (guint i = 0; i < leaks->len; i++) {
		const struct leak *leak = &g_array_index(leaks, struct leak, i);
		if (leak->line == row->line && strcmp(leak->file, function->file->path) == 0)
			return 1;
	}
	return 0;
}

/* A line that both sides have is known by its code, and any other by its place in the function. */
static char *line_key(const struct subject *subject, enum side side, uint32_t line)
{
	const struct named_function *function = subject->function[side];
	g_autofree char *code = source_code_at(function->file, line);
	return subject->body[!side] && g_hash_table_contains(subject->body[!side], code)
		       ? g_steal_pointer(&code)
		       : g_strdup_printf("#%u", line - function->line);
}

static void add_lines(const struct comparison *comparison, const struct subject *subject,
		      enum measure measure, enum side side, GArray *details, GHashTable *places)
{
	const struct named_function *function = subject->function[side];
	for (guint i = 0; function && i < function->lines->len; i++) {
		const struct row *row = function->lines->pdata[i];
		char *key = line_key(subject, side, row->line);
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
		if (!place) {
			/* A line that is gone has no number in the new file. */
			struct detail detail = { .path = subject->code.path,
						 .line = side == NEW ? row->line : 0,
						 .text = source_code_at(function->file,
									row->line) };
			place = g_array_append_val(details, detail)->len;
		}
		g_hash_table_insert(places, key, GUINT_TO_POINTER(place));
		g_array_index(details, struct detail, place - 1).amount[side] +=
			line_amount(comparison, side, function, row, measure);
	}
}

static void add_functions(const struct comparison *comparison, enum measure measure, bool with_base,
			  GArray *details)
{
	for (guint i = 1; i < comparison->subjects->len; i++) {
		const struct subject *subject = comparison->subjects->pdata[i];
		if (subject->is_ignored && (with_base || measure == MEASURE_LEAKS))
			continue;
		struct detail detail = {
			subject->code.path,
			subject->line,
			g_strdup(subject->code.function),
			{ with_base ? subject_mean(comparison, subject, measure, BASE) : 0,
			  subject_mean(comparison, subject, measure, NEW) }
		};
		g_array_append_val(details, detail);
	}
}

static void add_parts(const struct comparison *comparison, const struct operation_parts *parts,
		      enum measure measure, bool with_base, GArray *details)
{
	FOR_EACH_VALUE (const struct operation_part, part, parts->by_function) {
		const struct subject *function = part->function;
		struct detail detail = { 0 };
		if (function)
			detail = (struct detail){ .path = function->code.path,
						  .line = function->line,
						  .text = g_strdup(function->code.function) };
		else if (part->frame)
			detail = (struct detail){ .path = part->frame->file,
						  .text = g_strdup(part->frame->function) };
		else
			continue;
		for (int side = with_base ? BASE : NEW; side < SIDES; side++)
			detail.amount[side] = part->amounts[side].of[measure] *
					      summed_figure_scale(comparison, side, measure);
		g_array_append_val(details, detail);
	}
}

static double part_of(const struct detail *detail, bool rising)
{
	return (rising ? 1 : -1) * (detail->amount[NEW] - detail->amount[BASE]);
}

static int largest_part_first(const void *left, const void *right, void *rising)
{
	return COMPARE(part_of(right, *(bool *)rising), part_of(left, *(bool *)rising));
}

GArray *details_of(const struct comparison *comparison, const struct subject *subject,
		   enum measure measure, bool with_base, bool rising)
{
	GArray *details = g_array_new(FALSE, FALSE, sizeof(struct detail));
	g_array_set_clear_func(details, detail_clear);
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!subject->code.function)
		add_functions(comparison, measure, with_base, details);
	if (subject->parts)
		add_parts(comparison, subject->parts, measure, with_base, details);
	add_lines(comparison, subject, measure, NEW, details, places);
	if (with_base)
		add_lines(comparison, subject, measure, BASE, details, places);

	g_array_sort_with_data(details, largest_part_first, &rising);
	guint kept = 0;
	for (double least = 0; kept < MIN(details->len, MAX_DETAILS); kept++) {
		double part = part_of(&g_array_index(details, struct detail, kept), rising);
		if (part <= least)
			break;
		least = MAX(least, MIN_DETAIL_SHARE * part);
	}
	return g_array_set_size(details, kept);
}
