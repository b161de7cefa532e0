#include "cli/options/report_options.h"

#include "cli/options/options.h"

const char *report_add_output(struct options *options, const char *value)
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

const char *report_set_metric(struct options *options, const char *value)
{
	options->report.style.weight = weight_named(value);
	if (options->report.style.weight.metrics)
		return NULL;
	g_autofree char *names = weight_names();
	g_autofree char *expected =
		g_strdup_printf("one of %s, or the JSON field of a figure that adds up", names);
	return g_intern_string(expected);
}

const char *report_set_callers(struct options *options, const char *value)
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

bool names_profile(const char *path)
{
	const struct format *format = format_for(path);
	return format && (format == format_for(DEFAULT_PROFILE) || format == format_for(".sbpf"));
}

const char *first_page(const GPtrArray *paths)
{
	for (guint i = 0; i < paths->len; i++)
		if (format_for(paths->pdata[i]) == format_for(DEFAULT_PAGE))
			return paths->pdata[i];
	return NULL;
}

static void add_default_outputs(struct options *options)
{
	/* A back end stands in for the files, whose sum of intervals would grow for ever. */
	if (has_back_end(options)) {
		if (options->report.open)
			g_ptr_array_add(options->outputs, DEFAULT_PAGE);
		if (options->scalene.cli || options->scalene.json)
			g_ptr_array_add(options->outputs, "-");
		return;
	}
	bool recording = (FOR_RECORDING | FOR(HEAP)) >> options->action & 1;
	if (recording && !(options->action == ACTION_HEAP && options->scalene.json))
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

static const char *first_of_stacks(const GPtrArray *paths)
{
	for (guint i = 0; i < paths->len; i++) {
		const struct format *format = format_for(paths->pdata[i]);
		if (format && !names_profile(paths->pdata[i]) && format != format_for(".txt") &&
		    format != format_for(DEFAULT_PAGE))
			return paths->pdata[i];
	}
	return NULL;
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
	if (options->action == ACTION_HEAP && first_of_stacks(options->outputs))
		return fail(error,
			    "a heap has no stacks to write to %s; name a .json, .sbpf, .txt or "
			    ".html file",
			    first_of_stacks(options->outputs));
	if (options->action == ACTION_VIEW && options->operands->len > 1)
		return fail(error, "view takes one profile; remove \"%s\"",
			    (char *)options->operands->pdata[1]);
	return true;
}
