/* Explains a function's figure by its lines, and the whole run's by its functions. */
#include "gate/steps.h"

#define MAX_DETAILS 3
/* Of the largest one. */
#define MIN_DETAIL_SHARE 0.25

static void detail_clear(void *detail)
{
	g_free(((struct detail *)detail)->text);
}

static double line_amount(const struct verdict *verdict, enum side_name side,
			  const struct named_function *function, const struct row *row,
			  enum measure measure)
{
	if (measure != MEASURE_LEAKS)
		return amounts_of(&row->figures).of[measure] * side_scale(verdict, side, measure);
	const GArray *leaks = verdict->sides[side].sum->leaks;
	for (guint i = 0; i < leaks->len; i++) {
		const struct leak *leak = &g_array_index(leaks, struct leak, i);
		if (leak->line == row->line && strcmp(leak->file, function->file->path) == 0)
			return 1;
	}
	return 0;
}

/* A line that both sides have is known by its code, and any other by its place in the function. */
static char *line_key(const struct subject *subject, enum side_name side, uint32_t line)
{
	const struct named_function *function = subject->function[side];
	g_autofree char *code = source_code_at(function->file, line);
	return subject->body[!side] && g_hash_table_contains(subject->body[!side], code)
		       ? g_steal_pointer(&code)
		       : g_strdup_printf("#%u", line - function->line);
}

static void add_lines(const struct verdict *verdict, const struct subject *subject,
		      enum measure measure, enum side_name side, GArray *details,
		      GHashTable *places)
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
			line_amount(verdict, side, function, row, measure);
	}
}

static void add_functions(const struct verdict *verdict, enum measure measure, bool with_base,
			  GArray *details)
{
	for (guint i = 1; i < verdict->subjects->len; i++) {
		const struct subject *subject = verdict->subjects->pdata[i];
		if (subject->is_ignored && (with_base || measure == MEASURE_LEAKS))
			continue;
		struct detail detail = { subject->code.path,
					 subject->line,
					 g_strdup(subject->code.function),
					 { with_base ? subject_mean(verdict, subject, measure, BASE)
						     : 0,
					   subject_mean(verdict, subject, measure, NEW) } };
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

GArray *details_of(const struct verdict *verdict, const struct subject *subject,
		   enum measure measure, bool with_base, bool rising)
{
	GArray *details = g_array_new(FALSE, FALSE, sizeof(struct detail));
	g_array_set_clear_func(details, detail_clear);
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!subject->code.function)
		add_functions(verdict, measure, with_base, details);
	add_lines(verdict, subject, measure, NEW, details, places);
	if (with_base)
		add_lines(verdict, subject, measure, BASE, details, places);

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
