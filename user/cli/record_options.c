#include "cli/option_table.h"
#include "util/numbers.h"

#define DEFAULT_PERIOD_SEC 0.001
#define MIN_PERIOD_SEC 0.0001
#define MAX_PERIOD_SEC 1.0
#define DEFAULT_OVERHEAD_PERCENT 3
#define MAX_DURATION_SEC (3650 * 86400.0)
#define MIN_INTERVAL_SEC 0.1
#define MAX_PIDS 1024

static const char *add_pid(struct options *options, const char *value)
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

static const char *set_duration(struct options *options, const char *value)
{
	double *seconds = &options->record.duration_sec;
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

static const char *set_interval(struct options *options, const char *value)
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

const struct option record_option_table[] = {
	{ "pid", "PID", FOR_RECORDING | FOR(CONTROL) | FOR(DOCTOR),
	  "attach to this process and its children; repeatable", .set = add_pid, .letter = 'p' },
	{ "no-children", NULL, FOR_RECORDING, "leave child processes out",
	  SETS(capture.no_children) },
	{ "duration", "TIME", FOR_RECORDING, "stop after 30, 500ms, 5m, 2h, ...",
	  .set = set_duration },
	{ "profile-interval", "TIME", FOR_RECORDING, "also write the files this often",
	  .set = set_interval },
	{ "off", NULL, FOR_RECORDING | FOR(CONTROL), "start switched off; with ctl, switch off",
	  SETS(record.off) },
	{ "on", NULL, FOR_RECORDING | FOR(CONTROL), "start switched on; with ctl, switch on",
	  SETS(record.on) },
	{ "save", NULL, FOR(CONTROL), "with ctl, write the files now", SETS(record.save) },
	{ "live", NULL, FOR_RECORDING, "show the hottest lines while capturing",
	  SETS(record.live) },
	{ "native", NULL, FOR_RECORDING, "add C frames to the stacks", SETS(capture.native) },
	{ "overhead", "PERCENT", FOR_RECORDING, "time that the memory probes may take (3)",
	  .set = set_overhead },
	{ "exact", NULL, FOR_RECORDING, "keep the memory probes on, whatever they cost",
	  SETS(capture.exact) },
	{ "small-objects", NULL, FOR_RECORDING, "launch with PYTHONMALLOC=malloc, to see each one",
	  SETS(record.small_objects) },
	{ "cpu-sampling-rate", "SEC", FOR_RECORDING, "seconds between CPU samples (0.001)",
	  .set = set_period },
	{ "program-path", "DIR", FOR_RECORDING, "show only code under this directory",
	  .set = set_program_path },
	{ "profile-all", NULL, FOR_RECORDING, "show the standard library and packages too",
	  SETS(capture.scope.everything) },
	{ "profile-only", "A,B", FOR_RECORDING, "show only paths with these parts, or FILE:FUNC",
	  .set = add_only },
	{ "profile-exclude", "A,B", FOR_RECORDING, "charge such code to its callers",
	  .set = add_exclude },
	{ "sudo", NULL, FOR_RECORDING, "run the capture, but not the program, with sudo",
	  SETS(record.sudo) },
	{ "require-bpf", NULL, FOR_RECORDING, "fail rather than sample from user space",
	  SETS(capture.require_bpf) },
	{ "no-bpf", NULL, FOR_RECORDING, "sample from user space even if BPF is allowed",
	  SETS(capture.no_bpf) },
	{ 0 },
};

void record_options_init(struct options *options)
{
	options->record.pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	options->capture = (struct capture_options){ .period_sec = DEFAULT_PERIOD_SEC,
						     .memory = true,
						     .overhead_percent = DEFAULT_OVERHEAD_PERCENT };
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
	if (options->capture.no_bpf && options->capture.native)
		return fail(error, "--native needs BPF; remove it or --no-bpf");
	if (options->capture.no_bpf && (options->capture.require_bpf || record->sudo))
		return fail(error, "--no-bpf contradicts --%s; remove one of them",
			    record->sudo ? "sudo" : "require-bpf");
	return true;
}

void record_options_clear(struct options *options)
{
	struct scope *scope = &options->capture.scope;
	g_clear_pointer(&options->record.pids, g_array_unref);
	g_clear_pointer(&scope->only, g_ptr_array_unref);
	g_clear_pointer(&scope->exclude, g_ptr_array_unref);
	g_clear_pointer(&scope->program_path, g_free);
}
