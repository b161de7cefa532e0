#include "cli/option_table.h"

#define FOR_WRITING (FOR_RECORDING | FOR(VIEW) | FOR(MERGE))

static const char *add_output(struct options *options, const char *value)
{
	if (strcmp(value, "-") != 0 && !format_for(value)) {
		g_autofree char *endings = format_endings();
		g_autofree char *expected =
			g_strdup_printf("a name ending in %s, or - for standard output", endings);
		return g_intern_string(expected);
	}
	g_ptr_array_add(options->outputs, (char *)value);
	return NULL;
}

static const char *set_metric(struct options *options, const char *value)
{
	options->report.style.weight = weight_named(value);
	if (options->report.style.weight.metrics)
		return NULL;
	g_autofree char *names = weight_names();
	g_autofree char *expected =
		g_strdup_printf("one of %s, or the JSON field of a figure that adds up", names);
	return g_intern_string(expected);
}

static const char *set_callers(struct options *options, const char *value)
{
	const char *colon = strrchr(value, ':');
	guint64 line = 0;
	if (!colon || colon == value ||
	    !g_ascii_string_to_unsigned(colon + 1, 10, 1, INT32_MAX, &line, NULL))
		return "a file and a line number, as in app.py:12";
	g_autofree char *file = g_strndup(value, (gsize)(colon - value));
	options->report.style.callers = (struct place){ g_intern_string(file), (uint32_t)line };
	return NULL;
}

const struct option report_option_table[] = {
	{ "outfile", "FILE", FOR_WRITING,
	  "write only this; repeatable (.json .txt .html .folded .speedscope.json .pb.gz or -)",
	  .set = add_output, .letter = 'o' },
	{ "metric", "NAME", FOR_WRITING,
	  "weigh stacks by cpu, wall, wait, await, allocated, held, gpu...", .set = set_metric },
	{ "callers", "FILE:LINE", FOR(VIEW), "view: print the stacks that lead to this line",
	  .set = set_callers },
	{ "open", NULL, FOR_RECORDING | FOR(VIEW), "write the HTML page and open it in a browser",
	  SETS(report.open) },
	{ 0 },
};

const char *first_page(const GPtrArray *paths)
{
	for (guint i = 0; i < paths->len; i++)
		if (format_for(paths->pdata[i]) == format_for(DEFAULT_PAGE))
			return paths->pdata[i];
	return NULL;
}

static void add_default_outputs(struct options *options)
{
	bool recording = FOR_RECORDING >> options->action & 1;
	if (recording)
		g_ptr_array_add(options->outputs, DEFAULT_PROFILE);
	if (options->report.open)
		g_ptr_array_add(options->outputs, DEFAULT_PAGE);
	if (recording || (options->action == ACTION_VIEW && !options->report.open))
		g_ptr_array_add(options->outputs, "-");
}

static bool are_all_text(const struct options *options)
{
	for (guint i = 0; i < options->outputs->len; i++) {
		const char *path = options->outputs->pdata[i];
		if (strcmp(path, "-") == 0)
			path = options->report.style.stdout_ending;
		if (path && format_for(path) != format_for(".txt"))
			return false;
	}
	return true;
}

bool report_options_settle(struct options *options, GError **error)
{
	if (!options->outputs->len)
		add_default_outputs(options);
	if (options->report.open && !first_page(options->outputs))
		return fail(error, "--open needs a page to open; add -o report.html");
	if (options->report.style.callers.file && !are_all_text(options))
		return fail(error,
			    "--callers prints text; leave out -o and --open, or name a .txt file");
	if (options->action == ACTION_VIEW && options->operands->len > 1)
		return fail(error, "view takes one profile; remove \"%s\"",
			    (char *)options->operands->pdata[1]);
	return true;
}

void report_options_init(struct options *options)
{
}

void report_options_clear(struct options *options)
{
}
