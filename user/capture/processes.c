/* Follows forks, execs and exits, and watches each new program for an interpreter. */

#include "capture/awaits.h"
#include "capture/marks.h"
#include "capture/session.h"
#include "target/launch.h"

/* A program is searched ever more rarely as it ages, since it may still load libpython. */
#define MIN_SEARCH_PAUSE_NS (NS_PER_MS / 2)
#define MAX_SEARCH_PAUSE_NS NS_PER_SEC
/* After this long, whatever the dynamic loader has not done it never will. */
#define LOADER_PATIENCE_NS (2 * NS_PER_SEC)
/* Another thread's last events can follow the exit of its process. */
#define ENDED_IMAGE_LIFE_NS (200 * NS_PER_MS)

/*
 * Reading asyncio's tasks may take one part in this many of our time: at first, when a short
 * program needs every sample, and once that has used up the burst.
 */
#define EAGER_AWAITS_COST_FACTOR 25
#define AWAITS_COST_FACTOR 80
#define AWAITS_BURST_NS (100 * NS_PER_MS)
#define MIN_AWAITS_PAUSE_NS (7 * NS_PER_MS)

struct image *processes_find(const struct capture *capture, uint32_t id)
{
	return g_hash_table_lookup(capture->images, GUINT_TO_POINTER(id));
}

struct image *processes_add(struct capture *capture, uint32_t id, pid_t pid)
{
	struct image *image = processes_find(capture, id);
	if (!image) {
		image = image_create(id, pid, capture->recording);
		g_hash_table_insert(capture->images, GUINT_TO_POINTER(id), image);
	}
	return image;
}

void processes_begin_python(struct capture *capture, struct image *image,
			    const struct runtime *runtime)
{
	image_set_runtime(image, capture->finder, runtime);
	describe_interpreter(capture, image);
	capture->method->begin(capture, image);
	g_autoptr(GPtrArray) marked = marks_read(image);
	for (guint i = 0; i < marked->len; i++)
		capture_choose(capture, marked->pdata[i], NULL);
	if (capture->observer)
		capture->observer(capture->observer_context, image->pid);
}

void processes_end(struct capture *capture, struct image *image, int64_t time_ns, enum release why)
{
	if (!image || image->ended_ns)
		return;
	describe_libraries(capture, image);
	capture->method->end(capture, image, time_ns, why);
	image_end(image, time_ns);
	if (image->codes)
		capture->last_end_ns = MAX(capture->last_end_ns, time_ns);
}

void processes_end_by_exec(struct capture *capture, struct image *image, int64_t time_ns)
{
	bool brief = image && time_ns - image->born_ns < EXEC_DELAY_NS;
	processes_end(capture, image, time_ns, brief ? RELEASE_UNUSED : RELEASE_RUNNING);
	/* The moment between a fork and its exec is the parent's doing, and no process of its own.
	 */
	struct image *parent = brief ? processes_find(capture, image->parent) : NULL;
	if (parent && image->row && image->row->task.id)
		image->row->folded_into = image_thread(parent, (uint32_t)parent->pid)->row;
}

void processes_end_all(struct capture *capture, int64_t time_ns)
{
	FOR_EACH_IMAGE (image, capture->images)
		processes_end(capture, image, time_ns, RELEASE_RUNNING);
}

bool processes_is_stale(const struct image *image, int64_t time_ns)
{
	return image->ended_ns && time_ns - image->ended_ns > ENDED_IMAGE_LIFE_NS;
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
	if (capture->method->adopt(capture, image->pid) != image)
		return;
	if (result == RUNTIME_REFUSED) {
		refuse(capture, image, why);
		return;
	}
	/* The launched program itself is paused already. */
	bool paused = !capture->began_ns && !capture->profile->attached && launch_pause(image->pid);
	processes_begin_python(capture, image, &runtime);
	if (!capture->began_ns)
		capture_begin(capture);
	if (paused)
		launch_resume(image->pid);
}

int64_t processes_search(struct capture *capture)
{
	int64_t next_ns = INT64_MAX;
	/* A list, because a search may come upon a new image. */
	g_autoptr(GSList) pending = NULL;
	FOR_EACH_IMAGE (image, capture->images)
		if (image->next_search_ns)
			pending = g_slist_prepend(pending, image);
	for (const GSList *at = pending; at; at = at->next) {
		struct image *image = at->data;
		if (image->next_search_ns && image->next_search_ns <= now_ns())
			search(capture, image, now_ns());
		if (image->next_search_ns)
			next_ns = MIN(next_ns, image->next_search_ns);
	}
	return next_ns;
}

static bool has_awaits(const struct capture *capture)
{
	FOR_EACH_IMAGE (image, capture->images)
		if (image->uses_asyncio && !image->ended_ns)
			return !capture->options->no_awaits;
	return false;
}

int64_t processes_sample_awaits(struct capture *capture)
{
	if (!has_awaits(capture))
		return INT64_MAX;
	if (now_ns() < capture->next_awaits_ns)
		return capture->next_awaits_ns;
	/* By our own CPU time, so that being preempted does not thin out the samples. */
	int64_t start_ns = thread_cpu_ns();
	FOR_EACH_IMAGE (image, capture->images)
		capture->counts.sampled_tasks |=
			awaits_sample(image, capture->finder, capture->random);
	int64_t cost_ns = thread_cpu_ns() - start_ns;
	capture->awaits_cost_ns += cost_ns;
	int64_t factor = capture->awaits_cost_ns < AWAITS_BURST_NS ? EAGER_AWAITS_COST_FACTOR
								   : AWAITS_COST_FACTOR;
	capture->next_awaits_ns = now_ns() + MAX(cost_ns * factor, MIN_AWAITS_PAUSE_NS);
	return capture->next_awaits_ns;
}
