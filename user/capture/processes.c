/* Follows forks, execs and exits, and watches each new program for an interpreter. */

#include "capture/awaits.h"
#include "capture/session.h"
#include "target/launch.h"

/* A program is searched ever more rarely as it ages, since it may still load libpython. */
#define MIN_SEARCH_PAUSE_NS (NS_PER_MS / 2)
#define MAX_SEARCH_PAUSE_NS NS_PER_SEC
/* A fork of a program that is not Python will most likely exec. */
#define FORK_SEARCH_DELAY_NS (50 * NS_PER_MS)
/* After this long, whatever the dynamic loader has not done it never will. */
#define LOADER_PATIENCE_NS (2 * NS_PER_SEC)
/* Another thread's last events can follow the exit of its process. */
#define ENDED_IMAGE_LIFE_NS (200 * NS_PER_MS)

/* Reading asyncio's tasks may take one part in this many of our time. */
#define AWAITS_COST_FACTOR 25
#define MIN_AWAITS_PAUSE_NS (5 * NS_PER_MS)

static struct image *find_image(const struct capture *capture, uint32_t id)
{
	return g_hash_table_lookup(capture->images, GUINT_TO_POINTER(id));
}

struct image *processes_add(struct capture *capture, uint32_t id, pid_t pid)
{
	struct image *image = find_image(capture, id);
	if (!image) {
		image = image_create(id, pid, capture->recording);
		g_hash_table_insert(capture->images, GUINT_TO_POINTER(id), image);
	}
	return image;
}

void processes_begin_python(struct capture *capture, struct image *image,
			    const struct runtime *runtime)
{
	image_set_runtime(image, runtime);
	describe_interpreter(capture, image);
	if (!capture->recording->start_ns) {
		/* Builds the table of bytecode functions now, so that no sample waits for it. */
		interpreter_runs_bytecode_at(runtime->interpreter, 0);
		probes_attach_now(capture->probes, image);
		capture->recording->start_ns = now_ns();
		capture->profile->start_epoch_sec = (double)g_get_real_time() / G_USEC_PER_SEC;
	}
	kernel_configure(capture->kernel, image->id, &image->config);
	kernel_adopt(capture->kernel, image->pid);
}

static void end_image(struct capture *capture, struct image *image, int64_t time_ns,
		      enum release why)
{
	if (!image || image->ended_ns)
		return;
	probes_release(capture->probes, image, time_ns, why);
	image_end(image, time_ns);
	if (image->codes)
		capture->last_end_ns = MAX(capture->last_end_ns, time_ns);
}

void processes_on_lifecycle(struct capture *capture, const struct event *event)
{
	int64_t time_ns = (int64_t)event->time_ns;
	if (event->kind == EVENT_EXIT) {
		end_image(capture, find_image(capture, event->image), time_ns, RELEASE_AT_EXIT);
		return;
	}
	struct image *previous = find_image(capture, event->process.previous_image);
	if (event->kind == EVENT_EXEC && previous)
		end_image(capture, previous, time_ns,
			  time_ns - previous->born_ns < FORK_SEARCH_DELAY_NS ? RELEASE_UNUSED
									     : RELEASE_RUNNING);
	if (!event->image)
		return;

	struct image *image = processes_add(capture, event->image, (pid_t)event->process.pid);
	if (event->kind != EVENT_FORK || image->codes)
		return;
	if (previous && previous->codes) {
		image_inherit(image, previous);
		image->watched_from_ns = time_ns;
		/* BPF has copied the parent's, unless the fork came before we had published it. */
		kernel_configure(capture->kernel, image->id, &image->config);
	} else {
		image->next_search_ns += FORK_SEARCH_DELAY_NS;
	}
}

static void refuse(struct capture *capture, struct image *image, GError *why)
{
	image->next_search_ns = 0;
	profile_add_note(capture->profile, "A process was not profiled: %s.", why->message);
	if (!capture->refusal)
		capture->refusal = g_error_copy(why);
}

static void search(struct capture *capture, struct image *image, int64_t time_ns)
{
	int64_t age_ns = time_ns - image->born_ns;
	image->next_search_ns =
		time_ns + CLAMP(age_ns / 8, MIN_SEARCH_PAUSE_NS, MAX_SEARCH_PAUSE_NS);

	struct runtime runtime;
	g_autoptr(GError) why = NULL;
	enum runtime_search result =
		runtime_find(capture->finder, image->pid, false, &runtime, &why);
	if (result == RUNTIME_ABSENT || (result == RUNTIME_LOADING && age_ns < LOADER_PATIENCE_NS))
		return;
	/* What we saw may belong to a later exec, whose event is on its way. */
	if (kernel_adopt(capture->kernel, image->pid) != image->id)
		return;
	if (result == RUNTIME_REFUSED) {
		refuse(capture, image, why);
		return;
	}
	/* Only a launch gets here without having started. Its own program is paused already. */
	bool paused = !capture->recording->start_ns && launch_pause(image->pid);
	processes_begin_python(capture, image, &runtime);
	if (paused)
		launch_resume(image->pid);
}

int64_t processes_search(struct capture *capture)
{
	int64_t next_ns = INT64_MAX;
	GHashTableIter iterator;
	struct image *image = NULL;
	g_hash_table_iter_init(&iterator, capture->images);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&image)) {
		if (image->next_search_ns && image->next_search_ns <= now_ns())
			search(capture, image, now_ns());
		if (image->next_search_ns)
			next_ns = MIN(next_ns, image->next_search_ns);
	}
	return next_ns;
}

void processes_sample_awaits(struct capture *capture)
{
	if (now_ns() < capture->next_awaits_ns)
		return;
	/* By our own CPU time, so that being preempted does not thin out the samples. */
	int64_t start_ns = thread_cpu_ns();
	GHashTableIter iterator;
	struct image *image = NULL;
	g_hash_table_iter_init(&iterator, capture->images);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&image))
		capture->sampled_tasks |= awaits_sample(image, capture->finder, capture->random);
	capture->next_awaits_ns = now_ns() + MAX((thread_cpu_ns() - start_ns) * AWAITS_COST_FACTOR,
						 MIN_AWAITS_PAUSE_NS);
}

void processes_tidy(struct capture *capture)
{
	int64_t time_ns = now_ns();
	GHashTableIter iterator;
	struct image *image = NULL;
	g_hash_table_iter_init(&iterator, capture->images);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&image)) {
		if (image->ended_ns && time_ns - image->ended_ns > ENDED_IMAGE_LIFE_NS) {
			kernel_forget(capture->kernel, image->id);
			g_hash_table_iter_remove(&iterator);
		} else if (kernel_losses(capture->kernel, LOST_TASKS) &&
			   proc_parent(image->pid) < 0) {
			end_image(capture, image, time_ns,
				  RELEASE_AT_EXIT); /* its exit was among the lost */
		} else {
			heap_audit_check_blocks(image);
			if (stacks_forget_old_code(image))
				kernel_configure(capture->kernel, image->id, &image->config);
		}
	}
}

void processes_end_all(struct capture *capture, int64_t time_ns)
{
	GHashTableIter iterator;
	struct image *image = NULL;
	g_hash_table_iter_init(&iterator, capture->images);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&image))
		end_image(capture, image, time_ns, RELEASE_RUNNING);
}
