/* The two commands that capture: launch and attach. */
#include "cli/commands.h"
#include "cli/hook.h"
#include "cli/sudo.h"

int launch_once(const struct options *options, profile_taker take, void *context)
{
	SCOPED_SESSION session;
	g_autoptr(GError) error = NULL;
	struct launch launch;
	if (options->record.small_objects)
		setenv("PYTHONMALLOC", "malloc", 1);
	if (!session_init(&session, options, &error) ||
	    !launch_prepare(&launch, options->command, session.outputs.user, &error)) {
		say("%s", error->message);
		return EXIT_PROFILER_FAILED;
	}
	session.signals = signals_catch(launch.pid);

	int failure = 0;
	if (sudo_is_needed(options))
		failure = sudo_record(&session, &launch, take, context, &error);
	else if (!(failure = session_launch(&session, &launch, &error)))
		failure = session_record(&session, take, context) ? 0 : EXIT_PROFILER_FAILED;
	if (error) { /* the program never ran */
		say("%s", error->message);
		launch_wait(&launch);
		return failure;
	}

	/* After --duration the program goes on, and its signals must still reach it. */
	while (session.target_fds->len)
		session_wait(&session, NULL, 0, INT64_MAX);
	int status = launch_wait(&launch);
	return status ? status : failure;
}

int command_launch(const struct options *options)
{
	launch_remember_state();
	struct hook *hook = hook_install(options);
	int status =
		options->gate.repeat ? command_repeat(options) : launch_once(options, NULL, NULL);
	hook_remove(&hook);
	return status;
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

int command_attach(const struct options *options)
{
	if (sudo_is_needed(options))
		return sudo_attach(options);
	SCOPED_SESSION session;
	g_autoptr(GError) error = NULL;
	bool ready = session_init(&session, options, &error);
	session.signals = signals_catch(0);
	if (!ready || !session_attach(&session, &error)) {
		say("%s", error->message);
		return EXIT_FAILURE;
	}
	greet(&options->record);
	return session_record(&session, NULL, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
