#include "gate/write/json.h"

#include <math.h>

#include "gate/amounts.h"
#include "profile/json/stream.h"

#define VERDICT_FORMAT 1

static json_t *finite_json(double value)
{
	return isfinite(value) ? figure_json(value) : json_null();
}

static json_t *with_amounts(json_t *object, const double amount[SIDES], bool has_base)
{
	if (has_base)
		set_figure(object, "base", amount[BASE]);
	set_figure(object, "new", amount[NEW]);
	return object;
}

static json_t *place_json(const char *path, uint32_t line)
{
	return json_pack("{ss? so?}", "file", path, "line", line ? json_integer(line) : NULL);
}

static json_t *row_json(const struct subject *subject, enum measure measure, const char *outcome,
			const GArray *details, bool has_base)
{
	json_t *array = json_array();
	for (guint i = 0; details && i < details->len; i++) {
		const struct detail *detail = &g_array_index(details, struct detail, i);
		json_t *object = place_json(detail->path, detail->line);
		json_object_set_new(object, "text", json_string(detail->text));
		json_array_append_new(array, with_amounts(object, detail->amount, has_base));
	}
	json_t *row = json_pack("{ss ss ss?}", "outcome", outcome, "metric", measure_names[measure],
				"function", subject->code.function);
	json_object_update_new(row, place_json(subject->code.path, subject->line));
	if (subject->code.operation)
		json_object_set_new(row, "operation", json_string(subject->code.operation));
	json_object_set_new(row, "details", array);
	return row;
}

static json_t *means_json(const struct verdict *verdict, const struct subject *subject, int first,
			  int last)
{
	const struct comparison *comparison = verdict->comparison;
	bool has_base = comparison_has_base(comparison);
	json_t *object = json_object();
	for (int measure = first; measure <= last; measure++) {
		double amount[SIDES] = { subject_mean(comparison, subject, measure, BASE),
					 subject_mean(comparison, subject, measure, NEW) };
		if (has_base ? comparison->is_compared[measure]
			     : run_set_measures(&comparison->sides[NEW], measure, false))
			json_object_set_new(object, measure_names[measure],
					    with_amounts(json_object(), amount, has_base));
	}
	return object;
}

static json_t *change_json(const struct verdict *verdict, const struct change *change)
{
	static const char *const outcomes[OUTCOMES] = { "regressed", "unsure", "changed",
							"improved" };
	const struct subject *subject = change->subject;
	const char *history = !subject->is_on[BASE]        ? "added"
			      : !subject->is_on[NEW]       ? "removed"
			      : subject->old_code.function ? "renamed"
							   : "kept";
	json_t *row = row_json(subject, change->measure, outcomes[change->outcome], change->details,
			       true);
	json_object_update_new(
		with_amounts(row, change->amount, true),
		json_pack("{so so so ss ss?}", "change",
			  finite_json(change->amount[NEW] / change->amount[BASE] - 1), "threshold",
			  finite_json(change->threshold), "p_value", finite_json(change->p_value),
			  "history", history, "base_function", subject->old_code.function));
	if (change->relative_share != 0)
		set_figure(row, "relative_change", change->relative_share);
	if (change->measure == MEASURE_CPU)
		json_object_set_new(row, "kinds",
				    means_json(verdict, subject, MEASURE_PYTHON, MEASURE_KERNEL));
	return row;
}

static json_t *check_json(const struct check *check)
{
	static const char *const outcomes[] = { "exceeded", "unmeasured", "unproven", "met" };
	const struct subject none = { 0 };
	json_t *row = row_json(check->subject ? check->subject : &none, check->measure,
			       outcomes[check->outcome], check->details, false);
	json_object_update_new(row, json_pack("{ss so so}", "rule", check->rule->text, "limit",
					      figure_json(check->rule->value), "new",
					      finite_json(check->subject ? check->amount : NAN)));
	return row;
}

void verdict_write_json(const struct verdict *verdict, const struct report_style *style, FILE *out)
{
	static const char *const results[] = { "pass", "regression", "cannot compare" };
	const struct comparison *comparison = verdict->comparison;
	put_members(out, "{",
		    json_pack("{si ss si sb s{si si} sb so}", "format", VERDICT_FORMAT, "result",
			      results[verdict_result(verdict)], "exit_status",
			      verdict_exit_status(verdict), "report_only",
			      comparison->policy->run.report_only, "runs", "base",
			      (int)run_set_count(&comparison->sides[BASE]), "new",
			      (int)run_set_count(&comparison->sides[NEW]), "interleaved",
			      comparison->interleaved, "rate_sec",
			      finite_json(comparison->rate_sec > 0 ? comparison->rate_sec : NAN)));
	put_json(out, ",\n\"errors\":", strings_json(verdict->errors, 0));
	put_json(out, ",\n\"warnings\":", strings_json(verdict->warnings, 0));
	put_json(out, ",\n\"totals\":",
		 comparison->subjects->len
			 ? means_json(verdict, comparison->subjects->pdata[0], 0, MEASURES - 1)
			 : json_object());
	fputs(",\n\"changes\":[", out);
	for (guint i = 0; i < verdict->changes->len; i++)
		put_json(out, separator(i),
			 change_json(verdict, &g_array_index(verdict->changes, struct change, i)));
	fputs("],\n\"budgets\":[", out);
	for (guint i = 0; i < verdict->checks->len; i++)
		put_json(out, separator(i),
			 check_json(&g_array_index(verdict->checks, struct check, i)));
	fputs("]}\n", out);
}
