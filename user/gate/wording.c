#include "gate/wording.h"

#include <math.h>

#include "gate/amounts.h"

#define SHOWN_CALLERS 3
#define MAX_CODE_CHARACTERS 120

const char *const section_titles[SECTIONS] = {
	[SECTION_REGRESSIONS] = "Regressions",  [SECTION_EXCEEDED] = "Budgets exceeded",
	[SECTION_UNSURE] = "Too noisy to tell", [SECTION_UNCHECKED] = "Budgets not proven",
	[SECTION_CHANGES] = "Other changes",    [SECTION_IMPROVEMENTS] = "Improvements",
	[SECTION_MET] = "Budgets met",
};

/* With more digits than a profile's report has, so that a small change shows. */
static char *format_amount(enum measure measure, double amount)
{
	if (measure == MEASURE_LEAKS)
		return g_strdup_printf("%.3g", amount);
	if (!measure_is_time(measure))
		return g_strdup_printf("%.1fMB", amount);
	return amount < 0.9995 ? g_strdup_printf("%.0fms", 1000 * amount)
			       : g_strdup_printf("%.2fs", amount);
}

static char *format_pair(enum measure measure, const double amount[SIDES])
{
	g_autofree char *before = format_amount(measure, amount[BASE]);
	g_autofree char *after = format_amount(measure, amount[NEW]);
	return g_strdup_printf("%s → %s", before, after);
}

static char *format_place(const char *path, uint32_t line)
{
	return line ? g_strdup_printf("%s:%u", path, line) : g_strdup(path ? path : "");
}

static void clue_clear(void *data)
{
	struct clue *clue = data;
	g_free(clue->place);
	g_free(clue->amounts);
	g_free(clue->text);
}

static void item_clear(void *data)
{
	struct item *item = data;
	g_free(item->place);
	g_free(item->amounts);
	g_free(item->remark);
	g_array_unref(item->clues);
}

static struct item item_for(const struct subject *subject, enum measure measure,
			    const GArray *details, bool with_base)
{
	struct item item = { .name = subject->code.function ? subject->code.function : "whole run",
			     .measure = measure_names[measure],
			     .path = subject->code.path,
			     .line = subject->is_on[NEW] ? subject->line : 0,
			     .place = subject->code.operation
					      ? g_strdup(subject->code.operation)
					      : format_place(subject->code.path, subject->line),
			     .clues = g_array_new(FALSE, FALSE, sizeof(struct clue)) };
	g_array_set_clear_func(item.clues, clue_clear);
	for (guint i = 0; details && i < details->len; i++) {
		const struct detail *detail = &g_array_index(details, struct detail, i);
		glong length = g_utf8_strlen(detail->text, -1);
		struct clue clue = { format_place(detail->path, detail->line),
				     with_base ? format_pair(measure, detail->amount)
					       : format_amount(measure, detail->amount[NEW]),
				     g_utf8_substring(detail->text, 0,
						      MIN(length, MAX_CODE_CHARACTERS)) };
		g_array_append_val(item.clues, clue);
		if (i == 0 && item.path && detail->line)
			item.line = detail->line;
	}
	return item;
}

static void add_kinds(GString *remark, const struct verdict *verdict, const struct change *change)
{
	double whole = fabs(change->amount[NEW] - change->amount[BASE]);
	const char *lead = " By kind: ";
	for (int kind = MEASURE_PYTHON; kind <= MEASURE_KERNEL; kind++) {
		double rise = subject_rise(verdict->comparison, change->subject, kind);
		g_autofree char *amount = format_amount(kind, fabs(rise));
		if (fabs(rise) < whole / 10)
			continue;
		g_string_append_printf(remark, "%s%s %c%s", lead, measure_names[kind],
				       rise < 0 ? '-' : '+', amount);
		lead = ", ";
	}
	g_string_append(remark, lead[0] == ',' ? "." : "");
}

static int busiest_first(const void *left, const void *right)
{
	return COMPARE(((const struct named_function *)right)->inclusive_sec,
		       ((const struct named_function *)left)->inclusive_sec);
}

static void add_callers(GString *remark, const struct named_function *function)
{
	g_autoptr(GList) callers =
		g_list_sort(g_hash_table_get_keys(function->callers), busiest_first);
	g_string_append(remark, " Its code is unchanged: look at its input and its libraries");
	unsigned count = 0;
	for (GList *at = callers; at && count < SHOWN_CALLERS; at = at->next)
		g_string_append_printf(remark, "%s%s", count++ ? ", " : ", and at the calls from ",
				       ((const struct named_function *)at->data)->name);
	g_string_append_c(remark, '.');
}

static char *remark_on(const struct verdict *verdict, const struct change *change)
{
	const struct subject *subject = change->subject;
	struct code_name old = subject->old_code;
	GString *remark = g_string_new(NULL);
	if (!subject->is_on[BASE] || !subject->is_on[NEW])
		g_string_append(remark, subject->is_on[NEW] ? " It is new, or did not run before."
							    : " It is gone, or no longer runs.");
	else if (old.function)
		g_string_append_printf(remark, " It was %s in %s.", old.function, old.path);
	if (change->outcome == OUTCOME_CHANGED && subject->is_on[NEW] &&
	    (subject->is_on[BASE] || !subject->code.operation))
		g_string_append(remark, isfinite(change->threshold)
						? " It took over work from other functions."
						: " This metric has no threshold.");
	if (change->relative_share != 0)
		g_string_append_printf(remark, " That is %+.0f%% against the %s.",
				       100 * change->relative_share,
				       subject->code.operation ? "others" : "unedited functions");
	if (change->measure == MEASURE_CPU)
		add_kinds(remark, verdict, change);
	if (change->outcome == OUTCOME_REGRESSED && subject->function[NEW] && !subject->is_edited &&
	    g_hash_table_size(subject->body[NEW]))
		add_callers(remark, subject->function[NEW]);
	return g_strchug(g_string_free(remark, FALSE));
}

static double share_of_whole(const struct verdict *verdict, enum measure measure, double amount)
{
	return amount > 0 ? amount / MAX(subject_mean(verdict->comparison,
						      subject_at(verdict->comparison, 0), measure,
						      NEW),
					 amount)
			  : 0;
}

static struct item change_item(const struct verdict *verdict, const struct change *change)
{
	static const enum section sections[OUTCOMES] = {
		[OUTCOME_REGRESSED] = SECTION_REGRESSIONS,
		[OUTCOME_UNSURE] = SECTION_UNSURE,
		[OUTCOME_CHANGED] = SECTION_CHANGES,
		[OUTCOME_IMPROVED] = SECTION_IMPROVEMENTS,
	};
	struct item item = item_for(change->subject, change->measure, change->details, true);
	g_autofree char *pair = format_pair(change->measure, change->amount);
	double factor = change->amount[BASE] > 0 ? change->amount[NEW] / change->amount[BASE] : 0;
	item.section = sections[change->outcome];
	item.amounts = factor == 0    ? g_strdup(pair)
		       : factor >= 10 ? g_strdup_printf("%s (%.0f times)", pair, factor)
				      : g_strdup_printf("%s (%+.0f%%)", pair, 100 * (factor - 1));
	item.remark = remark_on(verdict, change);
	item.excess = share_of_whole(verdict, change->measure,
				     change->amount[NEW] - change->amount[BASE]);
	return item;
}

static struct item check_item(const struct verdict *verdict, const struct check *check)
{
	static const enum section sections[] = {
		[BUDGET_EXCEEDED] = SECTION_EXCEEDED,
		[BUDGET_UNMEASURED] = SECTION_UNCHECKED,
		[BUDGET_UNPROVEN] = SECTION_UNCHECKED,
		[BUDGET_MET] = SECTION_MET,
	};
	const struct subject none = { .code.function = check->rule->pattern };
	struct item item = item_for(check->subject ? check->subject : &none, check->measure,
				    check->details, false);
	g_autofree char *amount = format_amount(check->measure, check->amount);
	const char *figure = check->outcome == BUDGET_UNMEASURED ? "not measured" : "not seen";
	item.section = sections[check->outcome];
	item.budget = check->rule->text;
	const char *mark = check->is_too_close ? "~" : "≥";
	item.amounts =
		g_strdup_printf("%s%s (budget: %s)",
				check->subject && check->outcome == BUDGET_UNPROVEN ? mark : "",
				check->subject ? amount : figure, check->rule->text);
	item.remark = g_strdup("");
	item.excess = share_of_whole(verdict, check->measure, check->amount - check->rule->value);
	return item;
}

static int by_section(const void *left, const void *right)
{
	return COMPARE(((const struct item *)left)->section, ((const struct item *)right)->section);
}

GArray *items_of(const struct verdict *verdict)
{
	GArray *items = g_array_new(FALSE, FALSE, sizeof(struct item));
	g_array_set_clear_func(items, item_clear);
	for (guint i = 0; i < verdict->changes->len; i++) {
		struct item item =
			change_item(verdict, &g_array_index(verdict->changes, struct change, i));
		g_array_append_val(items, item);
	}
	for (guint i = 0; i < verdict->checks->len; i++) {
		struct item item =
			check_item(verdict, &g_array_index(verdict->checks, struct check, i));
		g_array_append_val(items, item);
	}
	g_array_sort(items, by_section);
	return items;
}

bool item_opens_section(const GArray *items, guint index)
{
	return !index || g_array_index(items, struct item, index).section !=
				 g_array_index(items, struct item, index - 1).section;
}

char *item_summary(const struct item *item)
{
	bool has_place = item->place[0];
	return g_strdup_printf("%s%s%s%s: %s %s", item->name, has_place ? " (" : "", item->place,
			       has_place ? ")" : "", item->measure, item->amounts);
}

static void add_line(GString *paragraph, const char *text)
{
	g_autofree char *safe = printable(text);
	if (safe[0])
		g_string_append_printf(paragraph, "%s%s", paragraph->len ? "\n  " : "", safe);
}

char *item_paragraph(const struct item *item)
{
	GString *paragraph = g_string_new(NULL);
	g_autofree char *summary = item_summary(item);
	add_line(paragraph, summary);
	add_line(paragraph, item->remark);
	for (guint i = 0; i < item->clues->len; i++) {
		const struct clue *clue = &g_array_index(item->clues, struct clue, i);
		g_autofree char *line =
			g_strjoin("  ", clue->amounts, clue->place, clue->text, NULL);
		add_line(paragraph, g_strchomp(line));
	}
	return g_string_free(paragraph, FALSE);
}

static void add_count(GString *text, unsigned count, const char *one, const char *many)
{
	if (count)
		g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", count,
				       count == 1 ? one : many);
}

char *verdict_headline(const struct verdict *verdict)
{
	if (verdict_result(verdict) == RESULT_CANNOT_COMPARE)
		return g_strdup("ERROR: cannot compare");
	if (verdict_result(verdict) == RESULT_PASS)
		return g_strdup(comparison_has_base(verdict->comparison)
					? "PASS: no regression"
					: "PASS: no budget is exceeded");
	unsigned exceeded = 0;
	for (guint i = 0; i < verdict->checks->len; i++)
		exceeded +=
			g_array_index(verdict->checks, struct check, i).outcome == BUDGET_EXCEEDED;
	GString *text = g_string_new(NULL);
	add_count(text, verdict_failures(verdict) - exceeded, "regression", "regressions");
	add_count(text, exceeded, "budget exceeded", "budgets exceeded");
	g_string_prepend(text,
			 verdict->comparison->policy->run.report_only ? "REPORT ONLY: " : "FAIL: ");
	return g_string_free(text, FALSE);
}

char *verdict_context(const struct verdict *verdict)
{
	static const enum measure shown[] = { MEASURE_CPU, MEASURE_WALL, MEASURE_PEAK,
					      MEASURE_RESIDENT, MEASURE_ALLOCATED };
	const struct comparison *comparison = verdict->comparison;
	if (!comparison->subjects->len)
		return g_strdup("");
	bool has_base = comparison_has_base(comparison);
	GString *text = g_string_new(NULL);
	add_count(text, run_set_count(&comparison->sides[BASE]), "base run", "base runs");
	add_count(text, run_set_count(&comparison->sides[NEW]), "new run", "new runs");
	for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
		if (has_base ? !comparison->is_compared[shown[i]]
			     : !run_set_measures(&comparison->sides[NEW], shown[i], false))
			continue;
		double amount[SIDES];
		for (int side = 0; side < SIDES; side++)
			amount[side] = subject_mean(comparison, comparison->subjects->pdata[0],
						    shown[i], side);
		g_autofree char *figure = has_base ? format_pair(shown[i], amount)
						   : format_amount(shown[i], amount[NEW]);
		g_string_append_printf(text, "%s%s %s",
				       i ? ", " : ". On average: ", measure_names[shown[i]],
				       figure);
	}
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}
