#include "cli/commands/record.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/commands/destinations.h"
#include "record/hook.h"
#include "record/hook_search.h"
#include "record/push/variables.h"
#include "record/runs.h"
#include "record/sudo.h"
#include "target/proc.h"

static bool needs_sudo(const struct options *options)
{
	return options->record.sudo && geteuid() != 0;
}

static struct session_options session_options_from(const struct options *options)
{
	const struct record_options *record = &options->record;
	return (struct session_options){
		.capture = &options->capture,
		.command = options->command,
		.pids = record->pids,
		.arguments = options->arguments,
		/* However short, it must not become 0. */
		.duration_ns =
			(int64_t)(record->duration_sec * NS_PER_SEC) + (record->duration_sec > 0),
		.interval_ns = (int64_t)(record->interval_sec * NS_PER_SEC),
		.off = record->off,
		.live = record->live,
		.no_heap = record->no_heap,
		.open_page = options->report.open,
		.through_sudo = needs_sudo(options),
	};
}

static struct sinks *prepare(const struct options *options, GError **error)
{
	return proc_check(error) ? destinations_open(options, error) : NULL;
}

/* Changes our environment, for the program to inherit. Returns the hook, if it needs one. */
static struct launch_directory *shape_environment(const struct options *options)
{
	const struct scalene_options *scalene = &options->scalene;
	if (options->record.small_objects)
		setenv("PYTHONMALLOC", "malloc", 1);
	if (scalene->disable_jit) {
		setenv("PYTORCH_JIT", "0", 0);
		setenv("JAX_DISABLE_JIT", "1", 0);
	}
	return !scalene->no_hook && (scalene->hook || hook_is_needed(options->command))
		       ? hook_install()
		       : NULL;
}

static int launch(const struct options *options)
{
	signals_catch_for_launch();
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = prepare(options, &error);
	if (!sinks) {
		say("%s", error->message);
		return EXIT_PROFILER_FAILED;
	}
	return options->gate.repeat
		       ? run_repeatedly(session_options_from(options), sinks, options->gate.repeat)
		       : run_once(session_options_from(options), sinks);
}

int command_launch(const struct options *options)
{
	launch_remember_state();
	struct launch_directory *hook = shape_environment(options);
	int status = launch(options);
	launch_directory_remove(hook);
	return status;
}

int command_sudo_helper(int argc, char **argv)
{
	struct sudo_helper *helper = sudo_helper_connect(argv);
	if (!helper)
		return EXIT_PROFILER_FAILED;
	__attribute__((cleanup(options_clear))) struct options options;
	g_autoptr(GError) error = NULL;
	bool understood = options_parse(&options, argc - 1, argv + 1, &error) &&
			  (options.action == ACTION_LAUNCH || fail(&error, "no command to launch"));
	options.capture.require_bpf = true;
	SCOPED_SINKS *sinks = understood ? prepare(&options, &error) : NULL;
	sudo_helper_serve(helper, session_options_from(&options), sinks, error);
	return sinks ? EXIT_SUCCESS : EXIT_PROFILER_FAILED;
}

static void greet(const struct record_options *record)
{
	g_autoptr(GString) pids = g_string_new(NULL);
	for (guint i = 0; i < record->pids->len; i++)
		g_string_append_printf(pids, "%s%d", i ? ", " : "",
				       g_array_index(record->pids, pid_t, i));
	say("profiling process%s %s%s%s", record->pids->len > 1 ? "es" : "", pids->str,
	    record->off ? ", once switched on" : "",
	    record->duration_sec ? "" : "; Ctrl-C ends it");
}

/* sudo logs its arguments, so the URLs are checked first; and it drops the environment. */
static bool may_attach_through_sudo(const struct options *options, GError **error)
{
	if (!has_back_end(options))
		return true;
	g_auto(GStrv) entries = variables_in_environment();
	for (char **entry = entries; *entry && !options->back_ends.credentials; entry++)
		if (g_str_has_prefix(*entry, "OTEL_") || g_str_has_prefix(*entry, "PYROSCOPE_"))
			return fail(error,
				    "sudo would drop %.*s; put such variables in a file, and give "
				    "it with --credentials",
				    (int)strcspn(*entry, "="), *entry);
	SCOPED_SINKS *sinks = destinations_open(options, error);
	return sinks != NULL;
}

static int attach_through_sudo(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	if (may_attach_through_sudo(options, &error))
		return sudo_attach(options->arguments);
	say("%s", error->message);
	return EXIT_FAILURE;
}

int command_attach(const struct options *options)
{
	if (needs_sudo(options))
		return attach_through_sudo(options);
	signals_catch_for_attach();
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = prepare(options, &error);
	SCOPED_SESSION session = session_create(session_options_from(options), sinks);
	if (!sinks || !session_attach(&session, &error)) {
		say("%s", error->message);
		return EXIT_FAILURE;
	}
	greet(&options->record);
	return session_record(&session, NULL, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
