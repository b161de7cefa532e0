#include "cli/commands/heap.h"

#include <signal.h>
#include <stdlib.h>

#include "capture/describe.h"
#include "cli/commands/destinations.h"
#include "heap/heap_profile.h"
#include "heap/targets.h"
#include "record/browser.h"
#include "target/memory_room.h"
#include "target/thread_stats.h"

#define CHECK_PERIOD_NS (100 * NS_PER_MS)

static void describe(struct profile *profile, const struct heap_targets *targets)
{
	g_auto(GStrv) words = proc_read_strings(
		g_array_index(targets->all, struct heap_target, 0).pid, "cmdline");
	/* A process that has changed its title pads it with empty words. */
	guint count = g_strv_length(words);
	while (count && !words[count - 1][0])
		count--;
	for (guint i = 0; i < count; i++)
		g_ptr_array_add(profile->command, g_utf8_make_valid(words[i], -1));
	profile->environment.python = g_strdup(targets->python);
	describe_host(&profile->environment);
}

/* Children come and go, so each look finds them anew. Sets *first to the first process. */
static struct heap *look(const struct options *options, struct profile *profile, pid_t *first,
			 GError **error)
{
	__attribute__((cleanup(heap_targets_clear))) struct heap_targets targets;
	if (!heap_targets_find(options->record.pids, !options->capture.no_children, &targets,
			       error))
		return NULL;
	*first = g_array_index(targets.all, struct heap_target, 0).pid;
	if (!profile->environment.python)
		describe(profile, &targets);
	for (guint i = 0; i < targets.refusals->len; i++)
		profile_add_note(profile, "Left out: %s.", (char *)targets.refusals->pdata[i]);
	return heap_look(targets.all, NULL, error);
}

/* SIGINT ends only this wait. At any other time it ends us, which leaves nothing behind. */
static void wait_until(int64_t until_ns, pid_t pid)
{
	sigset_t interruption;
	sigset_t before;
	sigemptyset(&interruption);
	sigaddset(&interruption, SIGINT);
	sigprocmask(SIG_BLOCK, &interruption, &before);
	int64_t left_ns = until_ns - now_ns();
	if (left_ns >= NS_PER_SEC / 2)
		say("looking again in %.0f seconds; Ctrl-C looks now",
		    (double)left_ns / NS_PER_SEC);
	while (left_ns > 0 && process_incarnation(pid) &&
	       sigtimedwait(&interruption, NULL,
			    &(struct timespec){ 0, MIN(left_ns, CHECK_PERIOD_NS) }) != SIGINT)
		left_ns = until_ns - now_ns();
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static struct heap *look_again(const struct options *options, struct profile *profile,
			       int64_t start_ns, pid_t first)
{
	wait_until(start_ns + (int64_t)(options->record.duration_sec * NS_PER_SEC), first);
	g_autoptr(GError) error = NULL;
	struct heap *heap = look(options, profile, &first, &error);
	if (!heap)
		profile_add_note(profile,
				 "This is the first look, with no growth. The second failed: %s.",
				 error->message);
	return heap;
}

static bool record(const struct options *options, struct profile *profile, GError **error)
{
	int64_t start_ns = now_ns();
	profile->attached = profile->is_heap_only = true;
	profile->start_epoch_sec = (double)g_get_real_time() / G_USEC_PER_SEC;
	profile->start_monotonic_sec = (double)start_ns / NS_PER_SEC;
	pid_t first_pid = 0;
	struct heap *first = look(options, profile, &first_pid, error);
	if (!first)
		return false;
	double start_mb = heap_resident(first).mb;
	struct heap *second = options->record.duration_sec > 0
				      ? look_again(options, profile, start_ns, first_pid)
				      : NULL;
	heap_profile_add(profile, second ? second : first, second ? first : NULL);
	if (second)
		heap_destroy(first);
	double end_mb = heap_resident(profile->heap).mb;
	profile->resident = (struct resident){ start_mb, MAX(start_mb, end_mb), end_mb, 0 };
	profile->elapsed_sec = (double)(now_ns() - start_ns) / NS_PER_SEC;
	return true;
}

int command_heap(const struct options *options)
{
	memory_room_offer_ourselves();
	g_autoptr(GError) error = NULL;
	SCOPED_SINKS *sinks = proc_check(&error) ? destinations_open(options, &error) : NULL;
	struct profile *profile = profile_create();
	bool done = sinks && record(options, profile, &error);
	if (!done)
		say("%s", error->message);
	done = done &&
	       sinks_send(sinks, &(struct document){ .profile = profile }, WHOLE_RUN, ONLY_COPY) &&
	       (!options->report.open || browser_show(sinks_page(sinks)));
	profile_destroy(profile);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
