#include "record/runs.h"

#include "profile/merge/merge.h"
#include "record/sudo.h"

/* Returns 0 or the status of our own failure. Sets *error only if the program never ran. */
static int capture_program(struct session *session, struct launch *launch, profile_taker take,
			   void *context, GError **error)
{
	const struct session_options *options = &session->options;
	if (!signals_forward_to(launch->pid, options->command, options->arguments, error))
		return EXIT_PROFILER_FAILED;
	if (options->through_sudo)
		return sudo_record(session, launch, take, context, error);
	int failure = session_launch(session, launch, error);
	return failure || session_record(session, take, context) ? failure : EXIT_PROFILER_FAILED;
}

static int run(struct session_options options, struct sinks *sinks, profile_taker take,
	       void *context)
{
	SCOPED_SESSION session = session_create(options, sinks);
	g_autoptr(GError) error = NULL;
	struct launch launch;
	if (!launch_prepare(&launch, options.command, sinks_user(sinks), &error)) {
		say("%s", error->message);
		return EXIT_PROFILER_FAILED;
	}
	int failure = capture_program(&session, &launch, take, context, &error);
	if (error)
		say("%s", error->message);
	/* After --duration the program goes on, and its signals must still reach it. */
	while (!error && session.target_fds->len)
		session_wait(&session, NULL, 0, INT64_MAX);
	signals_stop_forwarding();
	int status = launch_wait(&launch);
	return status && !error ? status : failure;
}

int run_once(struct session_options options, struct sinks *sinks)
{
	return run(options, sinks, NULL, NULL);
}

static bool keep_profile(void *place, struct profile *profile)
{
	profile_destroy(*(struct profile **)place);
	*(struct profile **)place = profile;
	return true;
}

/* Returns the status of the last run, and sets *kept to how many were added. */
static int run_all(struct session_options options, struct sinks *sinks, unsigned count,
		   struct merger *merger, unsigned *kept)
{
	int status = 0;
	while (!status && *kept < count) {
		if (signals_interruption())
			return 128 + signals_interruption();
		struct profile *profile = NULL;
		status = run(options, sinks, keep_profile, &profile);
		/* A program may catch the signal, and end early with status 0. */
		if (!status && signals_interruption())
			status = 128 + SIGINT;
		/* A run that was cut short did other work. It is kept only for want of any other.
		 */
		if (profile && (!status || !*kept))
			*kept += merger_add(merger, profile, status, NULL);
		profile_destroy(profile);
	}
	return status;
}

int run_repeatedly(struct session_options options, struct sinks *sinks, unsigned count)
{
	options.no_heap = true; /* A sum has no heap, and a look would disturb the times. */
	struct merger *merger = merger_create(MERGE_RUNS);
	unsigned kept = 0;
	int status = run_all(options, sinks, count, merger, &kept);
	struct profile *sum = kept ? merger_finish(merger) : NULL;
	merger_destroy(merger);
	if (!sum)
		return status;

	if (status) {
		profile_add_note(sum,
				 "The runs stopped with status %d. This profile has %u of the %u "
				 "that were asked for.",
				 status, kept, count);
		say("the runs stopped with status %d; keeping %u of %u", status, kept, count);
	}
	bool written =
		sinks_send(sinks, &(struct document){ .profile = sum }, WHOLE_RUN, ONLY_COPY);
	profile_destroy(sum);
	return status || written ? status : EXIT_PROFILER_FAILED;
}
