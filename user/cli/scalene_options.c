#include <float.h>

#include "cli/option_table.h"
#include "util/numbers.h"

#define DEFAULT_PAGE "scalene-profile.html"
#define MIN_WIDTH 40
#define MAX_WIDTH 1000
#define FOR_REPORTING (FOR_RECORDING | FOR(VIEW))

static const char *set_python(struct options *options, const char *value)
{
	options->scalene.python = value;
	return value[0] ? NULL : "an interpreter, such as python3.12";
}

static const char *keep_stacks(struct options *options, const char *value)
{
	options->capture.no_stacks = false;
	return NULL;
}

static const char *keep_awaits(struct options *options, const char *value)
{
	options->capture.no_awaits = false;
	return NULL;
}

static const char *set_cpu_threshold(struct options *options, const char *value)
{
	double percent = 0;
	const char *rest = parse_number(value, &percent);
	options->report.style.text.min_percent = MAX(percent, DBL_MIN); /* 0 is the default */
	return rest && (!rest[0] || strcmp(rest, "%") == 0) && percent >= 0
		       ? NULL
		       : "a percentage, such as 5";
}

static const char *set_malloc_threshold(struct options *options, const char *value)
{
	guint64 count = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &count, NULL))
		return "a number of allocations, such as 100";
	options->report.style.text.min_mallocs = (double)count;
	return NULL;
}

static const char *set_window(struct options *options, const char *value)
{
	guint64 bytes = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXUINT64, &bytes, NULL))
		return "a number of bytes, such as 1048576";
	options->report.style.text.min_mb = (double)bytes / BYTES_PER_MB;
	return NULL;
}

static const char *set_width(struct options *options, const char *value)
{
	guint64 width = 0;
	if (!g_ascii_string_to_unsigned(value, 10, MIN_WIDTH, MAX_WIDTH, &width, NULL))
		return "a number of columns from 40 to 1000";
	options->report.style.width = (int)width;
	return NULL;
}

static const char *note_leak_detector(struct options *options, const char *value)
{
	say("--memory-leak-detector has no effect: leaks are looked for whenever memory is "
	    "measured");
	return NULL;
}

static const char *note_tracer(struct options *options, const char *value)
{
	say("--use-legacy-tracer has no effect: no tracer runs inside the program");
	return NULL;
}

static const char *note_callback(struct options *options, const char *value)
{
	say("--use-python-callback has no effect: no callback runs inside the program");
	return NULL;
}

static const char *note_ipython(struct options *options, const char *value)
{
	say("--ipython has no effect: in a notebook, use %%load_ext scalene_bpf");
	return NULL;
}

static const char *note_viewer(struct options *options, const char *value)
{
	say("--viewer has no effect: open a profile with scalene-bpf view --web PROFILE");
	options->scalene.viewer = true;
	return NULL;
}

const struct option scalene_option_table[] = {
	{ "cpu-only", NULL, FOR_RECORDING, "measure time, but not memory, copies or the GPU",
	  SETS(scalene.cpu) },
	{ "cpu", NULL, FOR_RECORDING, "the same", SETS(scalene.cpu) },
	{ "memory", NULL, FOR_RECORDING, "measure time and memory", SETS(scalene.memory) },
	{ "gpu", NULL, FOR_RECORDING, "measure time and the GPU, or say why not",
	  SETS(scalene.gpu) },
	{ "no-memory", NULL, FOR_RECORDING, "measure all but memory", SETS(scalene.no_memory) },
	{ "no-gpu", NULL, FOR_RECORDING, "measure all but the GPU", SETS(scalene.no_gpu) },
	{ "use-virtual-time", NULL, FOR_RECORDING, "count only time on a CPU",
	  SETS(capture.no_waits) },
	{ "stacks", NULL, FOR_RECORDING, "keep whole stacks (the default)", .set = keep_stacks },
	{ "no-stacks", NULL, FOR_RECORDING, "keep only the line that is charged",
	  SETS(capture.no_stacks) },
	{ "async", NULL, FOR_RECORDING, "find where tasks await (the default)",
	  .set = keep_awaits },
	{ "no-async", NULL, FOR_RECORDING, "leave awaits out", SETS(capture.no_awaits) },
	{ "profile-system-libraries", NULL, FOR_RECORDING, "the same as --profile-all",
	  SETS(capture.scope.everything) },
	{ "python", "PATH", FOR_ALL, "the interpreter for a script or a module",
	  .set = set_python },
	{ "hook", NULL, FOR(LAUNCH), "provide @profile and scalene_profiler, used or not",
	  SETS(scalene.hook) },
	{ "no-hook", NULL, FOR(LAUNCH), "never provide them", SETS(scalene.no_hook) },
	{ "disable-jit", NULL, FOR_RECORDING, "launch with PyTorch's and JAX's compilers off",
	  SETS(scalene.disable_jit) },

	{ "cli", NULL, FOR_REPORTING, "print the text report (the default)", SETS(scalene.cli) },
	{ "json", NULL, FOR_REPORTING, "print the profile instead", SETS(scalene.json) },
	{ "html", NULL, FOR_REPORTING, "write " DEFAULT_PAGE, SETS(scalene.html) },
	{ "standalone", NULL, FOR_REPORTING, "the same", SETS(scalene.html) },
	{ "web", NULL, FOR_REPORTING, "write that page and open it", SETS(scalene.web) },
	{ "no-browser", NULL, FOR_REPORTING, "write that page and open nothing",
	  SETS(scalene.no_browser) },
	{ "reduced", NULL, FOR_REPORTING, "list only lines with 1% of the time, or memory",
	  SETS(report.style.text.reduced), .letter = 'r' },
	{ "reduced-profile", NULL, FOR_REPORTING, "the same", SETS(report.style.text.reduced) },
	{ "cpu-percent-threshold", "P", FOR_REPORTING, "list a line for its time from this share",
	  .set = set_cpu_threshold },
	{ "malloc-threshold", "N", FOR_REPORTING, "list a line for its memory from N allocations",
	  .set = set_malloc_threshold },
	{ "allocation-sampling-window", "B", FOR_REPORTING, "show memory figures from B bytes",
	  .set = set_window },
	{ "column-width", "N", FOR_REPORTING, "the width of the text report", .set = set_width },

	{ "memory-leak-detector", NULL, FOR_RECORDING, "no effect", .set = note_leak_detector },
	{ "use-legacy-tracer", NULL, FOR_RECORDING, "no effect", .set = note_tracer },
	{ "use-python-callback", NULL, FOR_RECORDING, "no effect", .set = note_callback },
	{ "ipython", NULL, FOR_RECORDING, "no effect", .set = note_ipython },
	{ "viewer", NULL, FOR_RECORDING, "no effect", .set = note_viewer },
	{ 0 },
};

bool scalene_has_option(const char *name)
{
	static const char *const in_other_tables[] = {
		"outfile",
		"config",
		"on",
		"off",
		"profile-interval",
		"cpu-sampling-rate",
		"program-path",
		"profile-all",
		"profile-only",
		"profile-exclude",
		"help",
		"help-advanced",
		"version",
		NULL,
	};
	static const char *const ours_alone[] = { "python", "hook",       "no-hook", "no-memory",
						  "no-gpu", "standalone", "reduced", NULL };
	for (const struct option *option = scalene_option_table; option->name; option++)
		if (strcmp(option->name, name) == 0)
			return !g_strv_contains(ours_alone, name);
	return g_strv_contains(in_other_tables, name);
}

/* The ending for a name that has none of ours, or NULL if that is the user's mistake. */
static const char *implied_ending(const struct options *options, const GArray *settings)
{
	if (settings_find(settings, "json"))
		return ".json";
	if (settings_find(settings, "html"))
		return ".html";
	if (settings_find(settings, "cli"))
		return ".txt";
	return options->scalene.script->len ? ".json" : NULL;
}

void scalene_options_rename_outputs(struct options *options, GArray *settings)
{
	const char *ending = implied_ending(options, settings);
	bool is_forced = settings_find(settings, "json");
	for (guint i = 0; ending && FOR_REPORTING >> options->action & 1 && i < settings->len;
	     i++) {
		struct setting *setting = &g_array_index(settings, struct setting, i);
		const char *name = setting->value;
		if (!setting->option || strcmp(setting->option->name, "outfile") != 0 || !name ||
		    !name[0] || strcmp(name, "-") == 0 || g_str_has_suffix(name, "/") ||
		    g_file_test(name, G_FILE_TEST_IS_DIR) || g_str_has_suffix(name, ending) ||
		    (format_for(name) && !is_forced))
			continue;
		const char *base = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
		const char *dot = strrchr(base + 1, '.');
		g_autofree char *renamed = g_strdup_printf(
			"%.*s%s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name, ending);
		say("writing %s in place of %s, since the ending names the format", renamed, name);
		setting->value = g_string_chunk_insert(options->strings, renamed);
	}
}

/* With none of the selectors everything is measured; with any, only those and time. */
static void select_measures(struct options *options)
{
	const struct scalene_options *scalene = &options->scalene;
	bool is_selected = scalene->cpu || scalene->memory || scalene->gpu;
	options->capture.memory = (scalene->memory || !is_selected) && !scalene->no_memory;
	if (scalene->no_gpu || (is_selected && !scalene->gpu))
		options->capture.gpu = GPU_UNWANTED;
	else if (scalene->gpu)
		options->capture.gpu = GPU_WANTED;
}

static bool has_page(const GPtrArray *outputs)
{
	for (guint i = 0; i < outputs->len; i++)
		if (format_for(outputs->pdata[i]) == format_for(DEFAULT_PAGE))
			return true;
	return false;
}

static void choose_outputs(struct options *options)
{
	const struct scalene_options *scalene = &options->scalene;
	GPtrArray *outputs = options->outputs;
	bool is_view = options->action == ACTION_VIEW;
	bool prints_page = scalene->html && scalene->cli && !scalene->json && !is_view;
	bool for_web = (scalene->web || scalene->no_browser) && !scalene->cli && !scalene->json;
	bool writes_page = for_web || (scalene->html && !prints_page);
	options->report.open |= for_web && !scalene->no_browser;
	if (scalene->json || prints_page)
		options->report.style.stdout_ending = scalene->json ? ".json" : ".html";
	if (!writes_page || has_page(outputs))
		return;

	/* The page comes beside the usual outputs, unless the user named their own. */
	bool are_named = outputs->len;
	if (!are_named && !is_view)
		g_ptr_array_add(outputs, DEFAULT_PROFILE);
	if (!are_named && (!is_view || scalene->cli || scalene->json))
		g_ptr_array_add(outputs, "-");
	g_ptr_array_add(outputs, DEFAULT_PAGE);
}

void scalene_options_init(struct options *options)
{
	options->scalene.script = g_ptr_array_new();
}

bool scalene_options_settle(struct options *options, GError **error)
{
	const struct scalene_options *scalene = &options->scalene;
	if (scalene->hook && scalene->no_hook)
		return fail(error, "give either --hook or --no-hook, not both");
	if (scalene->disable_jit && options->action == ACTION_ATTACH)
		say("--disable-jit has no effect on a running process; restart it with "
		    "PYTORCH_JIT=0 and JAX_DISABLE_JIT=1");
	select_measures(options);
	if (FOR_REPORTING >> options->action & 1)
		choose_outputs(options);
	return true;
}

void scalene_options_clear(struct options *options)
{
	g_clear_pointer(&options->scalene.script, g_ptr_array_unref);
}
