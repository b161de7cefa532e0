#include "cli/options/record_options.h"

#include "cli/options/options.h"
#include "cli/options/program_path.h"
#include "util/numbers.h"

#define DEFAULT_PERIOD_SEC 0.001
#define MIN_PERIOD_SEC 0.0001
#define MAX_PERIOD_SEC 1.0
#define MAX_DURATION_SEC (3650 * 86400.0)
#define MIN_INTERVAL_SEC 0.1
#define MAX_PIDS 1024

const char *record_add_pid(struct options *options, const char *value)
{
	GArray *pids = options->record.pids;
	guint64 number = 0;
	if (!g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, &number, NULL))
		return "a process id, such as 1234";
	pid_t pid = (pid_t)number;
	for (guint i = 0; i < pids->len; i++)
		if (g_array_index(pids, pid_t, i) == pid)
			return NULL;
	if (pids->len == MAX_PIDS)
		return "at most " G_STRINGIFY(MAX_PIDS) " processes; give their parent";
	g_array_append_val(pids, pid);
	return NULL;
}

const char *record_set_duration(struct options *options, const char *value)
{
	double *seconds = &options->record.duration_sec;
	return parse_seconds(value, seconds) && *seconds > 0 && *seconds <= MAX_DURATION_SEC
		       ? NULL
		       : "a time above zero and up to ten years, such as 30, 500ms, 5m or 2h";
}

const char *record_set_period(struct options *options, const char *value)
{
	double *seconds = &options->capture.period_sec;
	options->capture.clock_slows = false;
	return parse_seconds(value, seconds) && *seconds >= MIN_PERIOD_SEC * 0.999 &&
			       *seconds <= MAX_PERIOD_SEC
		       ? NULL
		       : "the seconds between samples, from 0.0001 to 1";
}

const char *record_set_overhead(struct options *options, const char *value)
{
	double *percent = &options->capture.overhead_percent;
	const char *rest = parse_number(value, percent);
	options->capture.bounds_small_objects = true;
	return rest && (!rest[0] || strcmp(rest, "%") == 0) && *percent >= 0 && *percent <= 100
		       ? NULL
		       : "a percentage from 0 to 100";
}

const char *record_set_interval(struct options *options, const char *value)
{
	double *seconds = &options->record.interval_sec;
	if (g_ascii_strcasecmp(value, "inf") == 0) { /* Scalene's default */
		*seconds = 0;
		return NULL;
	}
	return parse_seconds(value, seconds) && *seconds >= MIN_INTERVAL_SEC * 0.999 &&
			       *seconds <= MAX_DURATION_SEC
		       ? NULL
		       : "a time from 0.1 seconds to ten years, such as 60, 5m or 1h";
}

const char *record_set_program_path(struct options *options, const char *value)
{
	options->record.program_path = value;
	return value[0] ? NULL : "a directory";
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

const char *record_add_only(struct options *options, const char *value)
{
	return add_patterns(&options->capture.scope.only, value);
}

const char *record_add_exclude(struct options *options, const char *value)
{
	return add_patterns(&options->capture.scope.exclude, value);
}

void record_options_init(struct options *options)
{
	options->record.pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	options->capture = (struct capture_options){ .period_sec = DEFAULT_PERIOD_SEC,
						     .clock_slows = true,
						     .memory = true,
						     .overhead_percent = USUAL_OVERHEAD_PERCENT };
}

bool record_options_settle(struct options *options, GError **error)
{
	const struct record_options *record = &options->record;
	if (options->action == ACTION_LAUNCH && record->pids->len)
		return fail(error, "give either -p PID or a command after --, not both");
	if (record->small_objects && (options->action != ACTION_LAUNCH || !options->capture.memory))
		return fail(error, "--small-objects works only on a launch that measures memory; "
				   "for a service, restart it with PYTHONMALLOC=malloc");
	if (record->on && record->off)
		return fail(error, "give either --on or --off, not both");
	if (options->action == ACTION_CONTROL &&
	    !(record->pids->len && (record->on || record->off || record->save)))
		return fail(error, "ctl needs a request and a process: scalene-bpf ctl "
				   "--on|--off|--save --pid PID");
	if (options->action == ACTION_DUMP && !record->pids->len)
		return fail(error, "dump needs a process: scalene-bpf dump -p PID");
	if (options->action == ACTION_HEAP && !record->pids->len)
		return fail(error, "heap needs a process: scalene-bpf heap -p PID");
	if (options->capture.no_bpf && options->capture.native)
		return fail(error, "--native needs BPF; remove it or --no-bpf");
	if (options->capture.no_bpf && (options->capture.require_bpf || record->sudo))
		return fail(error, "--no-bpf contradicts --%s; remove one of them",
			    record->sudo ? "sudo" : "require-bpf");
	struct scope *scope = &options->capture.scope;
	if (record->program_path && options->action == ACTION_VIEW) {
		program_path_for_view(record->program_path, &scope->program_path,
				      &scope->program_alias);
		return true;
	}
	return !record->program_path ||
	       program_path_resolve(record->program_path, record->pids, &scope->program_path,
				    &scope->program_alias, error);
}

void record_options_clear(struct options *options)
{
	struct scope *scope = &options->capture.scope;
	g_clear_pointer(&options->record.pids, g_array_unref);
	g_clear_pointer(&scope->only, g_ptr_array_unref);
	g_clear_pointer(&scope->exclude, g_ptr_array_unref);
	g_clear_pointer(&scope->program_path, g_free);
	g_clear_pointer(&scope->program_alias, g_free);
}
