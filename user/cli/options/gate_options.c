#include "cli/options/gate_options.h"

#include <sys/stat.h>

#include "cli/options/options.h"
#include "gate/formats.h"
#include "gate/policy_text.h"

/* A flag, and the line of a budget file that it stands for. */
struct flag_rule {
	const char *flag, *value;
	const char *prefix;
};

const char *gate_set_repeat(struct options *options, const char *value)
{
	guint64 count = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 1, MAX_RUNS, &count, NULL))
		return "a number of runs from 1 to " G_STRINGIFY(MAX_RUNS);
	options->gate.repeat = (unsigned)count;
	options->capture.clock_slows = false; /* a comparison needs the samples */
	return NULL;
}

const char *gate_end_base(struct options *options, const char *value)
{
	options->gate.separators++;
	options->gate.base_count = options->operands->len;
	return NULL;
}

const char *gate_add_output(struct options *options, const char *value)
{
	if (strcmp(value, "-") != 0 && !verdict_writer_for(value))
		return "a name ending in .txt, .json, .md, .xml or .html, or - for standard output";
	g_ptr_array_add(options->outputs, (char *)value);
	return NULL;
}

const char *gate_set_format(struct options *options, const char *value)
{
	options->gate.format = value;
	return verdict_writer_named(value) ? NULL : "text, json, markdown, junit, github or html";
}

const char *gate_add_budget_file(struct options *options, const char *value)
{
	g_ptr_array_add(options->gate.budget_files, (char *)value);
	return NULL;
}

static const char *add_rule(struct options *options, struct flag_rule rule)
{
	g_array_append_val(options->gate.rules, rule);
	return NULL;
}

const char *gate_add_budget(struct options *options, const char *value)
{
	return add_rule(options, (struct flag_rule){ "budget", value, "" });
}

const char *gate_add_threshold(struct options *options, const char *value)
{
	const char *prefix = strchr(value, '=') ? "threshold " : "threshold = ";
	return add_rule(options, (struct flag_rule){ "threshold", value, prefix });
}

const char *gate_add_floor(struct options *options, const char *value)
{
	const char *prefix = strchr(value, '=') ? "floor " : "floor = ";
	return add_rule(options, (struct flag_rule){ "floor", value, prefix });
}

const char *gate_add_ignored(struct options *options, const char *value)
{
	return add_rule(options, (struct flag_rule){ "ignore", value, "ignore = " });
}

const char *gate_set_noise(struct options *options, const char *value)
{
	return add_rule(options, (struct flag_rule){ "noise", value, "noise = " });
}

const char *gate_set_basis(struct options *options, const char *value)
{
	return add_rule(options, (struct flag_rule){ "compare", value, "compare = " });
}

const char *gate_set_report_only(struct options *options, const char *value)
{
	return add_rule(options, (struct flag_rule){ "report-only", "", "report-only" });
}

void gate_options_init(struct options *options)
{
	options->gate = (struct gate_options){
		.budget_files = g_ptr_array_new(),
		.rules = g_array_new(FALSE, FALSE, sizeof(struct flag_rule)),
		.policy = policy_create(),
	};
}

static bool read_policy(struct gate_options *gate, GError **error)
{
	for (guint i = 0; i < gate->budget_files->len; i++)
		if (!policy_add_file(gate->policy, gate->budget_files->pdata[i], error))
			return false;
	for (guint i = 0; i < gate->rules->len; i++) {
		struct flag_rule rule = g_array_index(gate->rules, struct flag_rule, i);
		g_autofree char *line = g_strconcat(rule.prefix, rule.value, NULL);
		if (policy_add_line(gate->policy, line, error))
			continue;
		if (!rule.prefix[0] && g_file_test(rule.value, G_FILE_TEST_IS_REGULAR)) {
			g_clear_error(error);
			return fail(error,
				    "--budget takes a rule; for a file, write --budget-file %s",
				    rule.value);
		}
		g_prefix_error(error, "--%s \"%s\": ", rule.flag, rule.value);
		return false;
	}
	return true;
}

static bool is_same_file(const char *first, const char *second)
{
	struct stat a;
	struct stat b;
	return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool check_inputs_are_kept(const struct options *options, const GPtrArray *inputs,
				  GError **error)
{
	for (guint i = 0; i < options->outputs->len; i++)
		for (guint j = 0; j < inputs->len; j++)
			if (is_same_file(options->outputs->pdata[i], inputs->pdata[j]))
				return fail(error,
					    "-o %s would overwrite an input; choose another name",
					    (char *)options->outputs->pdata[i]);
	return true;
}

static bool settle_diff(struct options *options, GError **error)
{
	struct gate_options *gate = &options->gate;
	guint count = options->operands->len;
	if (gate->separators > 1 || (gate->separators && gate->base_count == count))
		return fail(error, "give --vs once, with the new profiles after it");
	if (!gate->separators && (count < 1 || count > 2))
		return fail(error, "diff takes BASE NEW, or for several runs BASE... --vs NEW...");
	if (!gate->separators)
		gate->base_count = count - 1;
	if (!read_policy(gate, error))
		return false;
	if (!gate->base_count && !policy_has_budgets(gate->policy))
		return fail(error,
			    "there is no base to compare with, and no budget to check; write diff "
			    "BASE NEW, or add one such as --budget 'peak <= 200MB'");
	if ((!options->outputs->len || gate->format) &&
	    !g_ptr_array_find_with_equal_func(options->outputs, "-", g_str_equal, NULL))
		g_ptr_array_add(options->outputs, "-");
	gate->format = gate->format ? gate->format : "text";
	return check_inputs_are_kept(options, options->operands, error) &&
	       check_inputs_are_kept(options, gate->budget_files, error);
}

bool gate_options_settle(struct options *options, GError **error)
{
	const struct record_options *record = &options->record;
	if (options->gate.repeat && (record->off || record->live || record->interval_sec))
		return fail(error, "--repeat records whole runs; remove --%s",
			    record->off    ? "off"
			    : record->live ? "live"
					   : "profile-interval");
	if (options->action == ACTION_MERGE && (!options->operands->len || !options->outputs->len))
		return fail(
			error,
			"merge needs profiles and an output: scalene-bpf merge PROFILE... -o FILE");
	return options->action != ACTION_DIFF || settle_diff(options, error);
}

void gate_options_clear(struct options *options)
{
	g_clear_pointer(&options->gate.budget_files, g_ptr_array_unref);
	g_clear_pointer(&options->gate.rules, g_array_unref);
	g_clear_pointer(&options->gate.policy, policy_destroy);
}
