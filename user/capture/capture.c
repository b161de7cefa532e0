#include <sys/resource.h>

#include "capture/kernel.h"
#include "capture/session.h"
#include "profile/glance.h"
#include "profile/summarize.h"

/* A period a little off the round number does not lock on to a program's own 1 or 10 ms cycle. */
#define PERIOD_SKEW 0.983
#define MAX_CHOSEN_FUNCTIONS 10000

static struct recording *new_recording(const struct capture *capture)
{
	struct recording *recording = recording_create(&capture->options->scope);
	recording->chosen = &capture->chosen;
	recording->no_stacks = capture->options->no_stacks;
	return recording;
}

struct capture *capture_create(const struct capture_options *options)
{
	/* Perf events for each CPU, and links or files of /proc for each task. */
	struct rlimit descriptors;
	if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	struct capture *capture = g_new0(struct capture, 1);
	capture->options = options;
	capture->wanted_on = true;
	capture->period_ns = (int64_t)(options->period_sec * PERIOD_SKEW * NS_PER_SEC + 0.5);
	capture->finder = runtime_finder_create();
	capture->images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)image_destroy);
	capture->recording = new_recording(capture);
	capture->random = g_rand_new_with_seed(1);
	capture->profile = profile_create();
	capture->profile->has_memory = options->memory;
	capture->gpu = gpu_create(options->gpu, capture->profile);
	return capture;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	gpu_destroy(capture->gpu);
	if (capture->method) {
		processes_end_all(capture, now_ns());
		capture->method->destroy(capture);
	}
	g_hash_table_unref(capture->images);
	recording_destroy(capture->recording);
	g_clear_pointer(&capture->chosen.chosen, g_ptr_array_unref);
	runtime_finder_destroy(capture->finder);
	profile_destroy(capture->profile);
	g_rand_free(capture->random);
	g_clear_error(&capture->refusal);
	g_free(capture);
}

void capture_observe(struct capture *capture, interpreter_observer observer, void *context)
{
	capture->observer = observer;
	capture->observer_context = context;
}

bool capture_follows(const struct capture *capture, pid_t pid)
{
	FOR_EACH_IMAGE (image, capture->images)
		if (image->pid == pid && !image->ended_ns)
			return true;
	return false;
}

int capture_fd(const struct capture *capture)
{
	return capture->kernel ? kernel_ring_fd(capture->kernel) : -1;
}

int64_t capture_step(struct capture *capture)
{
	int64_t next_ns = capture->method->step(capture);
	int64_t next_search_ns = processes_search(capture);
	if (capture_is_on(capture)) {
		int64_t next_awaits_ns = processes_sample_awaits(capture);
		next_ns = MIN(next_ns, next_awaits_ns);
		gpu_step(capture->gpu, capture->images);
	}
	return MIN(next_ns, next_search_ns);
}

bool capture_is_on(const struct capture *capture)
{
	return capture->began_ns && !capture->recording->paused_ns;
}

static void start_clock(struct capture *capture, int64_t time_ns, bool paused)
{
	capture->recording->start_ns = time_ns;
	capture->recording->paused_ns = paused ? time_ns : 0;
	capture->profile->start_monotonic_sec = (double)time_ns / NS_PER_SEC;
	capture->profile->start_epoch_sec = (double)g_get_real_time() / G_USEC_PER_SEC;
}

void capture_begin(struct capture *capture)
{
	/* This cannot fail: `start` has left attached all that could. */
	if (capture->wanted_on)
		capture->method->prepare(capture, NULL);
	capture->began_ns = now_ns();
	capture->was_off = !capture->wanted_on;
	start_clock(capture, capture->began_ns, capture->was_off);
	if (capture->wanted_on)
		capture->method->switch_on(capture);
	else
		capture->method->switch_off(capture, capture->began_ns);
}

bool capture_switch(struct capture *capture, bool on, GError **error)
{
	struct recording *recording = capture->recording;
	if (capture->began_ns && !on && capture_is_on(capture)) {
		int64_t time_ns = now_ns();
		capture->method->switch_off(capture, time_ns);
		gpu_settle(capture->gpu);
		recording->paused_ns = time_ns;
		capture->was_off = true;
	} else if (capture->began_ns && on && !capture_is_on(capture)) {
		capture->counts.missed_frees |= recording->footprint.bytes > 0;
		FOR_EACH_IMAGE (image, capture->images)
			image_resume(image, now_ns());
		if (!capture->method->prepare(capture, error))
			return false;
		recording->off_ns += now_ns() - recording->paused_ns;
		recording->paused_ns = 0;
		capture->method->switch_on(capture);
	}
	capture->wanted_on = on;
	return true;
}

bool capture_choose(struct capture *capture, const char *function, GError **error)
{
	const GPtrArray *chosen = capture->chosen.chosen;
	if (!strchr(function, ':'))
		return fail(error, "a function is named as FILE:FUNCTION");
	guint before = chosen ? chosen->len : 0;
	if (before == MAX_CHOSEN_FUNCTIONS)
		return fail(error, "at most %d functions can be marked; use --profile-only",
			    MAX_CHOSEN_FUNCTIONS);
	scope_choose(&capture->chosen, function);
	if (capture->chosen.chosen->len > before)
		recording_judge_again(capture->recording, now_ns());
	return true;
}

struct capture_progress capture_progress(const struct capture *capture)
{
	struct capture_progress progress = {
		.elapsed_ns = capture->began_ns ? now_ns() - capture->began_ns : 0,
		.counted_from_ns = capture->recording->start_ns,
		.on = capture->wanted_on,
		.has_memory = capture->profile->has_memory,
		.samples = capture->counts.samples,
		.footprint_mb = (double)capture->recording->footprint.bytes / BYTES_PER_MB,
	};
	FOR_EACH_IMAGE (image, capture->images) {
		progress.processes += image->codes && !image->ended_ns;
		progress.threads += g_hash_table_size(image->threads);
	}
	return progress;
}

GArray *capture_glance(struct capture *capture)
{
	if (capture_is_on(capture))
		capture->method->flush(capture);
	return recording_glance(capture->recording);
}

static bool has_begun(const struct capture *capture, bool ended, GError **error)
{
	if (capture->began_ns)
		return true;
	if (capture->refusal)
		return fail(error, "%s", capture->refusal->message);
	if (!ended)
		return fail(error, "the command has not started Python yet; try again when it has");
	return fail(error, "the command ran no Python code that could be profiled; give a command "
			   "that starts CPython, as in scalene-bpf -- python3 SCRIPT");
}

static struct profile *summarize(struct capture *capture, int64_t end_ns)
{
	struct profile *profile = describe_run(capture);
	capture->method->describe_coverage(capture, profile);
	recording_summarize(capture->recording, end_ns, profile);
	describe_trust(capture, profile);
	return profile;
}

static void conclude_living(struct capture *capture, int64_t time_ns)
{
	FOR_EACH_IMAGE (image, capture->images) {
		if (image->codes && !image->ended_ns) {
			image->clock_ns = time_ns;
			heap_audit_conclude(image, false);
			describe_libraries(capture, image);
		}
	}
}

struct profile *capture_snapshot(struct capture *capture, GError **error)
{
	if (!has_begun(capture, false, error))
		return NULL;
	capture->method->flush(capture);
	int64_t time_ns = now_ns();
	/* An audit may need this tally, and one that is made after the checkpoint is not restored.
	 */
	FOR_EACH_IMAGE (image, capture->images) {
		image->clock_ns = time_ns;
		if (image->row && !image->ended_ns)
			image_frameless_tally(image);
	}
	GByteArray *checkpoint = recording_checkpoint(capture->recording);
	conclude_living(capture, time_ns);
	struct profile *profile = summarize(capture, time_ns);
	recording_roll_back(checkpoint);
	return profile;
}

struct profile *capture_rotate(struct capture *capture, GError **error)
{
	if (!has_begun(capture, false, error))
		return NULL;
	capture->method->flush(capture);
	gpu_settle(capture->gpu);
	int64_t time_ns = now_ns();
	conclude_living(capture, time_ns);
	struct profile *profile = summarize(capture, time_ns);

	struct recording *old = capture->recording;
	capture->recording = new_recording(capture);
	start_clock(capture, time_ns, old->paused_ns);
	FOR_EACH_IMAGE (image, capture->images)
		image_move(image, capture->recording);
	memset(&capture->counts, 0, sizeof(capture->counts));
	capture->method->restart(capture);
	recording_destroy(old);
	return profile;
}

struct profile *capture_finish(struct capture *capture, GError **error)
{
	int64_t stop_ns = now_ns();
	capture->method->finish(capture);
	gpu_settle(capture->gpu);
	processes_end_all(capture, stop_ns);
	return has_begun(capture, true, error) ? summarize(capture, capture->last_end_ns) : NULL;
}
