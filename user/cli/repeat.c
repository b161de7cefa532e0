/* A launch with --repeat. */
#include <signal.h>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/signals.h"
#include "profile/merge.h"

static volatile sig_atomic_t signal_between_runs;

static void note_signal(int number)
{
	signal_between_runs = number;
}

/* Each launch takes these itself. In the gaps they would end us, and lose the runs so far. */
static void catch_signals_between_runs(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction catching = { .sa_handler = note_signal, .sa_flags = SA_RESTART };
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction inherited;
		if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(numbers[i], &catching, NULL);
	}
}

static bool keep_profile(void *place, struct profile *profile)
{
	profile_destroy(*(struct profile **)place);
	*(struct profile **)place = profile;
	return true;
}

/* Returns the status of the last run, and sets *kept to how many were added. */
static int run_all(const struct options *options, struct merger *merger, unsigned *kept)
{
	int status = 0;
	while (!status && *kept < options->gate.repeat) {
		if (signal_between_runs)
			return 128 + signal_between_runs;
		struct profile *profile = NULL;
		status = launch_once(options, keep_profile, &profile);
		/* A program may catch the signal, and end early with status 0. */
		if (!status && launch_was_interrupted())
			status = 128 + SIGINT;
		/* A run that was cut short did other work. It is kept only for want of any other.
		 */
		if (profile && (!status || !*kept))
			*kept += merger_add(merger, profile, status, NULL);
		profile_destroy(profile);
	}
	return status;
}

int command_repeat(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	__attribute__((cleanup(outputs_clear))) struct outputs outputs;
	if (!outputs_prepare(&outputs, options, &error)) {
		say("%s", error->message);
		return EXIT_PROFILER_FAILED;
	}
	catch_signals_between_runs();
	struct merger *merger = merger_create(MERGE_RUNS);
	unsigned kept = 0;
	int status = run_all(options, merger, &kept);
	struct profile *sum = kept ? merger_finish(merger) : NULL;
	merger_destroy(merger);
	if (!sum)
		return status;

	if (status) {
		profile_add_note(sum,
				 "The runs stopped with status %d. This profile has %u of the %u "
				 "that were asked for.",
				 status, kept, options->gate.repeat);
		say("the runs stopped with status %d; keeping %u of %u", status, kept,
		    options->gate.repeat);
	}
	bool written = outputs_write(&outputs, sum, true);
	profile_destroy(sum);
	return status || written ? status : EXIT_PROFILER_FAILED;
}
