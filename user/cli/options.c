#include "cli/options.h"

#include <math.h>
#include <stdlib.h>

#include "report/formats.h"

#define DEFAULT_PERIOD_SEC 0.001
#define MIN_PERIOD_SEC 0.0001
#define MAX_PERIOD_SEC 1.0
#define DEFAULT_OVERHEAD_PERCENT 3
#define MAX_DURATION_SEC (3650 * 86400.0)

/* A setter that rejects its value returns what it expects instead. */
typedef const char *(*option_setter)(struct options *options, const char *value);

/* Reads a plain decimal number, and returns the text after it; NULL if there is none. */
static const char *parse_number(const char *text, double *number)
{
	char *end = NULL;
	*number = g_ascii_strtod(text, &end);
	size_t plain = strspn(text, "0123456789.eE+-");
	if (end == text || end > text + plain || !isfinite(*number))
		return NULL;
	return end + strspn(end, " ");
}

static bool parse_seconds(const char *text, double *seconds)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 },  { "us", 1e-6 }, { "ms", 1e-3 },
		      { "s", 1 }, { "m", 60 },    { "h", 3600 } };
	const char *unit = parse_number(text, seconds);
	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
		if (g_ascii_strcasecmp(unit, units[i].name) == 0) {
			*seconds *= units[i].seconds;
			return true;
		}
	}
	return false;
}

static const char *set_pid(struct options *options, const char *value)
{
	guint64 pid = 0;
	if (options->pid)
		return "to be given only once";
	if (!g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, &pid, NULL))
		return "a process id, such as 1234";
	options->pid = (pid_t)pid;
	return NULL;
}

static const char *set_duration(struct options *options, const char *value)
{
	double *seconds = &options->duration_sec;
	return parse_seconds(value, seconds) && *seconds > 0 && *seconds <= MAX_DURATION_SEC
		       ? NULL
		       : "a time above zero and up to ten years, such as 30, 500ms, 5m or 2h";
}

static const char *set_period(struct options *options, const char *value)
{
	double *seconds = &options->capture.period_sec;
	return parse_seconds(value, seconds) && *seconds >= MIN_PERIOD_SEC * 0.999 &&
			       *seconds <= MAX_PERIOD_SEC
		       ? NULL
		       : "the seconds between samples, from 0.0001 to 1";
}

static const char *set_overhead(struct options *options, const char *value)
{
	double *percent = &options->capture.overhead_percent;
	const char *rest = parse_number(value, percent);
	return rest && (!rest[0] || strcmp(rest, "%") == 0) && *percent >= 0 && *percent <= 100
		       ? NULL
		       : "a percentage from 0 to 100";
}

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

static const char *set_program_path(struct options *options, const char *value)
{
	if (!value[0])
		return "a directory";
	/* It is not checked: the path is the target's, which may live in another root. */
	g_free(options->capture.scope.program_path);
	options->capture.scope.program_path = g_canonicalize_filename(value, NULL);
	return NULL;
}

static const char *add_patterns(GPtrArray **patterns, const char *value)
{
	g_auto(GStrv) parts = g_strsplit(value, ",", -1);
	bool any = false;
	for (char **part = parts; *part; part++) {
		if (!g_strstrip(*part)[0])
			continue;
		if (!*patterns)
			*patterns = g_ptr_array_new_with_free_func(g_free);
		g_ptr_array_add(*patterns, g_strdup(*part));
		any = true;
	}
	return any ? NULL : "parts of paths or FILE:FUNCTION, separated by commas";
}

static const char *add_only(struct options *options, const char *value)
{
	return add_patterns(&options->capture.scope.only, value);
}

static const char *add_exclude(struct options *options, const char *value)
{
	return add_patterns(&options->capture.scope.exclude, value);
}

static const char *set_cpu_only(struct options *options, const char *value)
{
	options->capture.memory = false;
	return NULL;
}

static const char *set_exact(struct options *options, const char *value)
{
	options->capture.exact = true;
	return NULL;
}

static const char *set_profile_all(struct options *options, const char *value)
{
	options->capture.scope.everything = true;
	return NULL;
}

static const char *set_small_objects(struct options *options, const char *value)
{
	options->small_objects = true;
	return NULL;
}

static const char *set_as_root(struct options *options, const char *value)
{
	options->as_root = true;
	return NULL;
}

static const char *ask_help(struct options *options, const char *value)
{
	options->action = ACTION_HELP;
	return NULL;
}

static const char *ask_version(struct options *options, const char *value)
{
	options->action = ACTION_VERSION;
	return NULL;
}

static const struct option {
	char letter;
	bool for_view_too;
	const char *name;
	const char *value_name; /* NULL if it takes none */
	option_setter set;
	const char *help;
} table[] = {
	{ 'p', false, "pid", "PID", set_pid, "attach to this process and its children" },
	{ 0, false, "duration", "TIME", set_duration, "stop after 30, 500ms, 5m, 2h, ..." },
	{ 'o', true, "outfile", "FILE", add_output,
	  "write only this (.json, .txt or -); repeatable" },
	{ 0, false, "cpu-only", NULL, set_cpu_only, "measure time, but not memory or copies" },
	{ 0, false, "overhead", "PERCENT", set_overhead,
	  "time that the memory probes may take (3)" },
	{ 0, false, "exact", NULL, set_exact, "keep the memory probes on, whatever they cost" },
	{ 0, false, "small-objects", NULL, set_small_objects,
	  "launch with PYTHONMALLOC=malloc, to see each one" },
	{ 0, false, "cpu-sampling-rate", "SEC", set_period, "seconds between CPU samples (0.001)" },
	{ 0, false, "program-path", "DIR", set_program_path,
	  "show only code under this directory" },
	{ 0, false, "profile-all", NULL, set_profile_all,
	  "show the standard library and packages too" },
	{ 0, false, "profile-only", "A,B", add_only,
	  "show only paths with these parts, or FILE:FUNC" },
	{ 0, false, "profile-exclude", "A,B", add_exclude, "charge such code to its callers" },
	{ 0, true, "as-root", NULL, set_as_root, "under sudo, run and write as root" },
	{ 'h', true, "help", NULL, ask_help, "show this help" },
	{ 0, true, "version", NULL, ask_version, "show the version" },
};

void options_print_table(FILE *out)
{
	for (const struct option *option = table; option < table + G_N_ELEMENTS(table); option++) {
		g_autofree char *usage = g_strdup_printf(
			"%c%c%c --%s %s", option->letter ? '-' : ' ',
			option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
			option->name, option->value_name ? option->value_name : "");
		fprintf(out, "  %-29s%s\n", usage, option->help);
	}
}

/* Sets *value if the word holds one too, as in "--duration=5" or "-p123". */
static const struct option *find_option(const char *word, const char **value)
{
	*value = NULL;
	for (const struct option *option = table; option < table + G_N_ELEMENTS(table); option++) {
		size_t length = strlen(option->name);
		if (word[1] == option->letter) {
			*value = word[2] ? word + 2 : NULL;
			return option;
		}
		if (word[1] == '-' && strncmp(word + 2, option->name, length) == 0 &&
		    (!word[2 + length] || word[2 + length] == '=')) {
			*value = word[2 + length] ? word + 3 + length : NULL;
			return option;
		}
	}
	return NULL;
}

/* Takes the option at *cursor, and its value. */
static bool take_option(struct options *options, char ***cursor, GError **error)
{
	const char *word = *(*cursor)++;
	const char *value = NULL;
	const struct option *option = find_option(word, &value);
	if (!option)
		return fail(error, "unknown option %s; see scalene-bpf --help", word);
	if (options->action == ACTION_VIEW && !option->for_view_too)
		return fail(error, "--%s applies when recording, not to view; record again with it",
			    option->name);
	if (value && !option->value_name)
		return fail(error, "--%s takes no value; remove \"%s\"", option->name, value);
	if (!value && option->value_name) {
		if (!**cursor || strcmp(**cursor, "--") == 0)
			return fail(error, "--%s needs a value: --%s %s", option->name,
				    option->name, option->value_name);
		value = *(*cursor)++;
	}
	const char *expected = option->set(options, value);
	return !expected ||
	       fail(error, "--%s expects %s, not \"%s\"", option->name, expected, value);
}

static bool take_operand(struct options *options, const char *word, GError **error)
{
	if (options->action != ACTION_VIEW)
		return fail(error,
			    "unexpected argument \"%s\"; a command goes after --, as in "
			    "scalene-bpf -- python3 SCRIPT",
			    word);
	if (options->profile_path)
		return fail(error, "view takes one profile; remove \"%s\"", word);
	options->profile_path = word;
	return true;
}

static bool settle(struct options *options, GError **error)
{
	if (options->action == ACTION_LAUNCH && options->pid)
		return fail(error, "give either -p PID or a command after --, not both");
	if (options->action == ACTION_LAUNCH && !options->command[0])
		return fail(error, "no command after --; try scalene-bpf -- python3 SCRIPT");
	if (options->action == ACTION_NONE && !options->pid)
		return fail(error, "nothing to profile; try scalene-bpf -- python3 SCRIPT, "
				   "scalene-bpf -p PID or scalene-bpf --help");
	if (options->small_objects &&
	    (options->action != ACTION_LAUNCH || !options->capture.memory))
		return fail(error, "--small-objects works only on a launch that measures memory; "
				   "for a service, restart it with PYTHONMALLOC=malloc");

	if (options->action == ACTION_NONE)
		options->action = ACTION_ATTACH;
	if (!options->profile_path)
		options->profile_path = DEFAULT_PROFILE;
	if (!options->outputs->len) {
		if (options->action != ACTION_VIEW)
			g_ptr_array_add(options->outputs, DEFAULT_PROFILE);
		g_ptr_array_add(options->outputs, "-");
	}
	return true;
}

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	*options = (struct options){
		.outputs = g_ptr_array_new(),
		.capture = { .period_sec = DEFAULT_PERIOD_SEC,
			     .memory = true,
			     .overhead_percent = DEFAULT_OVERHEAD_PERCENT },
	};
	char **cursor = argv + (argc > 0);
	if (g_strcmp0(*cursor, "view") == 0) {
		options->action = ACTION_VIEW;
		cursor++;
	}
	for (char **word = cursor; *word && options->action == ACTION_NONE; word++) {
		if (strcmp(*word, "--") == 0) {
			options->action = ACTION_LAUNCH;
			options->command = word + 1;
		}
	}

	while (*cursor && cursor + 1 != options->command) {
		bool is_option = (*cursor)[0] == '-' && (*cursor)[1];
		if (is_option ? !take_option(options, &cursor, error)
			      : !take_operand(options, *cursor++, error))
			return false;
		if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
			return true;
	}
	return settle(options, error);
}

void options_clear(struct options *options)
{
	struct scope *scope = &options->capture.scope;
	g_clear_pointer(&options->outputs, g_ptr_array_unref);
	g_clear_pointer(&scope->only, g_ptr_array_unref);
	g_clear_pointer(&scope->exclude, g_ptr_array_unref);
	g_clear_pointer(&scope->program_path, g_free);
}
