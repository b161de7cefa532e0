#include "cli/option_table.h"

static const char *add_output(struct options *options, const char *value)
{
	if (strcmp(value, "-") != 0 && !format_for(value)) {
		g_autofree char *endings = format_endings();
		g_autofree char *expected = g_strdup_printf(
			"a name ending in %s (not .speedscope.json), or - for standard output",
			endings);
		return g_intern_string(expected);
	}
	g_ptr_array_add(options->outputs, (char *)value);
	return NULL;
}

const struct option report_option_table[] = {
	{ "outfile", "FILE", FOR_RECORDING | FOR(VIEW) | FOR(MERGE),
	  "write only this (.json, .txt or -); repeatable", .set = add_output, .letter = 'o' },
	{ 0 },
};

void report_options_init(struct options *options)
{
}

bool report_options_settle(struct options *options, GError **error)
{
	if (!options->outputs->len && options->action == ACTION_VIEW) {
		g_ptr_array_add(options->outputs, "-");
	} else if (!options->outputs->len && FOR_RECORDING >> options->action & 1) {
		g_ptr_array_add(options->outputs, DEFAULT_PROFILE);
		g_ptr_array_add(options->outputs, "-");
	}
	if (options->action == ACTION_VIEW && options->operands->len > 1)
		return fail(error, "view takes one profile; remove \"%s\"",
			    (char *)options->operands->pdata[1]);
	return true;
}

void report_options_clear(struct options *options)
{
}
