#include "cli/options/scalene_options.h"

#include <float.h>

#include "cli/options/options.h"
#include "cli/options/settings.h"
#include "util/numbers.h"

#define MIN_WIDTH 40
#define MAX_WIDTH 1000
#define FOR_REPORTING (FOR_RECORDING | FOR(VIEW) | FOR(HEAP))

const char *scalene_set_python(struct options *options, const char *value)
{
	options->scalene.python = value;
	return value[0] ? NULL : "an interpreter, such as python3.12";
}

const char *scalene_keep_stacks(struct options *options, const char *value)
{
	options->capture.no_stacks = false;
	return NULL;
}

const char *scalene_keep_awaits(struct options *options, const char *value)
{
	options->capture.no_awaits = false;
	return NULL;
}

const char *scalene_set_cpu_threshold(struct options *options, const char *value)
{
	double percent = 0;
	const char *rest = parse_number(value, &percent);
	options->report.style.text.min_percent = MAX(percent, DBL_MIN); /* 0 is the default */
	return rest && (!rest[0] || strcmp(rest, "%") == 0) && percent >= 0
		       ? NULL
		       : "a percentage, such as 5";
}

const char *scalene_set_malloc_threshold(struct options *options, const char *value)
{
	guint64 count = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &count, NULL))
		return "a number of allocations, such as 100";
	options->report.style.text.min_mallocs = (double)count;
	return NULL;
}

const char *scalene_set_window(struct options *options, const char *value)
{
	guint64 bytes = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXUINT64, &bytes, NULL))
		return "a number of bytes, such as 1048576";
	options->report.style.text.min_mb = (double)bytes / BYTES_PER_MB;
	return NULL;
}

const char *scalene_set_width(struct options *options, const char *value)
{
	guint64 width = 0;
	if (!g_ascii_string_to_unsigned(value, 10, MIN_WIDTH, MAX_WIDTH, &width, NULL))
		return "a number of columns from 40 to 1000";
	options->report.style.width = (int)width;
	return NULL;
}

const char *scalene_note_leak_detector(struct options *options, const char *value)
{
	say("--memory-leak-detector has no effect: leaks are looked for whenever memory is "
	    "measured");
	return NULL;
}

const char *scalene_note_tracer(struct options *options, const char *value)
{
	say("--use-legacy-tracer has no effect: no tracer runs inside the program");
	return NULL;
}

const char *scalene_note_callback(struct options *options, const char *value)
{
	say("--use-python-callback has no effect: no callback runs inside the program");
	return NULL;
}

const char *scalene_note_ipython(struct options *options, const char *value)
{
	say("--ipython has no effect: in a notebook, use %%load_ext scalene_bpf");
	return NULL;
}

const char *scalene_note_viewer(struct options *options, const char *value)
{
	say("--viewer has no effect: open a profile with scalene-bpf view --web PROFILE");
	options->scalene.viewer = true;
	return NULL;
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
	if (!writes_page || first_page(outputs))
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
