#include "capture/probes.h"

#include <errno.h>
#include <unistd.h>

#include "capture/governor.h"
#include "capture/uprobes.h"

#define WORKER_THREADS 24
#define MAX_PROBED_PROCESSES 128
#define MAX_PROBED_PROCESSES_PERF 8 /* each has up to twenty links that are slow to close */
/* Most forks exec or exit within this time, and would only waste an attachment. */
#define FORK_GRACE_NS (5 * NS_PER_MS)
#define LEADER_GRACE_NS (100 * NS_PER_MS)
/* What it costs a process to get all its probes and lose them again; forks wait for that too. */
#define ATTACH_COST_NS (2.0 * NS_PER_MS)
/* The clock measures what traps cost. This floor holds even if it samples them badly. */
#define MIN_EVENT_COST_NS 500
/* The governors must look often once traps take one part in this many of the time. */
#define BUSY_TRAP_PARTS 10
#define BUSY_AFTERMATH_NS (20 * NS_PER_MS)

static const struct {
	double part_of_overhead;
	int64_t burst_ns;
	enum kernel_loss loss;
} budgets[PROBE_GROUPS] = {
	[GROUP_ALLOCATIONS] = { 0.7, 150 * NS_PER_MS, LOST_MEMORY_EVENTS },
	[GROUP_COPIES] = { 0.15, 30 * NS_PER_MS, LOST_COPIES },
	[GROUP_COLLECTOR] = { 0.1, 15 * NS_PER_MS, LOST_INTERPRETER_EVENTS },
	[GROUP_IMPORTS] = { 0.05, 20 * NS_PER_MS, LOST_INTERPRETER_EVENTS },
};

struct group {
	struct governor governor;
	int64_t trap_ns, events, charged_ns;
	uint64_t lost_events;
	struct {
		int64_t watched_ns, on_ns, trap_ns;
	} coverage;
};

struct probes {
	struct probe_options options;
	struct kernel *kernel;
	GHashTable *images;
	GThreadPool *workers;
	GAsyncQueue *finished; /* struct job */
	unsigned attaching;
	struct group groups[PROBE_GROUPS];
	int64_t governed_ns, cpu_ns;
	int64_t busy_until_ns;
	int64_t step_blocks, step_net_bytes; /* since the last step */
	struct allocator_tariff tariff;
	bool paused;
	uint32_t last_gc_window;
	int refusal; /* an errno */
	bool had_too_many;
	bool handed_off; /* only once, since nothing reaps the child until we have gone */
};

/* With no requests, a job closes `doomed_fd`. */
struct job {
	int doomed_fd;
	uint32_t image;
	struct elf_file *file; /* held, since the image may go before the job is done */
	enum probe_group group;
	unsigned request_count;
	struct uprobe_request requests[2];
	GArray *fds;
	int failure;
};

static void run_job(void *data, void *finished)
{
	struct job *job = data;
	if (!job->request_count) {
		close(job->doomed_fd);
		g_free(job);
		return;
	}
	for (unsigned i = 0; i < job->request_count && !job->failure; i++)
		job->failure = uprobes_attach(&job->requests[i], job->fds);
	g_async_queue_push(finished, job);
}

struct probes *probes_create(const struct probe_options *options, struct kernel *kernel,
			     GHashTable *images)
{
	struct probes *probes = g_new0(struct probes, 1);
	probes->options = *options;
	probes->kernel = kernel;
	probes->images = images;
	probes->finished = g_async_queue_new();
	probes->workers = g_thread_pool_new(run_job, probes->finished, WORKER_THREADS, FALSE, NULL);
	probes->governed_ns = now_ns();
	probes->paused = true;
	for (int group = 0; group < PROBE_GROUPS; group++)
		probes->groups[group].governor =
			governor_start(options->overhead_share * budgets[group].part_of_overhead,
				       budgets[group].burst_ns, options->exact);
	return probes;
}

/* One job for each, because most of the time goes into waiting for the kernel. */
static void close_all(struct probes *probes, GArray *fds)
{
	for (guint i = 0; i < fds->len; i++) {
		struct job *job = g_new0(struct job, 1);
		job->doomed_fd = g_array_index(fds, int, i);
		g_thread_pool_push(probes->workers, job, NULL);
	}
	g_array_unref(fds);
}

static void set_window(struct probes *probes, struct image *image, enum probe_group group,
		       bool open)
{
	if (group == GROUP_ALLOCATIONS && open)
		image->last_window = image->last_window == UINT16_MAX ? FIRST_WINDOW + 1
								      : image->last_window + 1;
	if (group == GROUP_ALLOCATIONS)
		image->config.alloc_window = open ? image->last_window : 0;
	else if (group == GROUP_COPIES)
		image->config.copy_window = open;
	else if (group == GROUP_COLLECTOR)
		image->config.gc_window = open ? ++probes->last_gc_window : 0;
	kernel_configure(probes->kernel, image->id, &image->config);
}

static bool is_watched(const struct image *image)
{
	return image && image->codes && !image->watched_until_ns;
}

static void finish_attaching(struct probes *probes, struct job *job)
{
	struct image *image = g_hash_table_lookup(probes->images, GUINT_TO_POINTER(job->image));
	probes->attaching--;
	elf_file_unref(job->file);
	if (job->failure && job->failure != ESRCH)
		probes->refusal = job->failure;
	if (is_watched(image) && !job->failure && !probes->paused) {
		struct attachment *attachment = &image->attachments[job->group];
		attachment->state = PROBES_ON;
		attachment->fds = job->fds;
		attachment->changed_ns = now_ns();
		set_window(probes, image, job->group, true);
	} else {
		if (image)
			image->attachments[job->group].state =
				job->failure ? PROBES_REFUSED : PROBES_OFF;
		close_all(probes, job->fds);
	}
	g_free(job);
}

static void wait_for_attaching(struct probes *probes)
{
	while (probes->attaching)
		finish_attaching(probes, g_async_queue_pop(probes->finished));
}

void probes_destroy(struct probes *probes)
{
	if (!probes)
		return;
	wait_for_attaching(probes);
	g_thread_pool_free(probes->workers, FALSE, TRUE);
	g_async_queue_unref(probes->finished);
	g_free(probes);
}

static void add_request(struct probes *probes, struct job *job, const struct image *image,
			enum probe_program program)
{
	struct uprobe_request *request = &job->requests[job->request_count++];
	*request = (struct uprobe_request){
		.multi = probes->options.multi,
		.on_return = program == PROGRAM_ALLOCATOR_RETURN,
		.program_fd = kernel_probe_program_fd(probes->kernel, program),
		.file_fd = elf_file_fd(job->file),
		.pid = image->pid,
		.probes = *image_probes(image, job->group),
	};
	if (request->on_return && request->probes.cookies[request->probes.count - 1] == CALL_FREE)
		request->probes.count--;
}

static void attach(struct probes *probes, struct image *image, enum probe_group group)
{
	struct attachment *attachment = &image->attachments[group];
	if (attachment->state != PROBES_OFF)
		return;
	if (!probes->options.enabled[group] || !image_probes(image, group)->count) {
		attachment->state = PROBES_REFUSED;
		return;
	}
	struct job *job = g_new0(struct job, 1);
	job->image = image->id;
	job->group = group;
	job->file = elf_file_ref(image_probed_module(image, group)->file);
	job->fds = g_array_new(FALSE, FALSE, sizeof(int));
	if (group != GROUP_ALLOCATIONS) {
		add_request(probes, job, image,
			    group == GROUP_COPIES ? PROGRAM_COPY : PROGRAM_INTERPRETER);
	} else {
		add_request(probes, job, image, PROGRAM_ALLOCATOR_ENTRY);
		add_request(probes, job, image, PROGRAM_ALLOCATOR_RETURN);
	}
	probes->groups[group].governor.balance_ns -=
		(int64_t)(ATTACH_COST_NS * budgets[group].part_of_overhead);
	attachment->state = PROBES_ATTACHING;
	probes->attaching++;
	g_thread_pool_push(probes->workers, job, NULL);
}

/* How long the probes have been on, that is not yet in attachment->on_ns. */
static int64_t time_on(const struct image *image, const struct attachment *attachment,
		       int64_t time_ns)
{
	int64_t since_ns = MAX(attachment->changed_ns, image->watched_from_ns);
	return attachment->state == PROBES_ON ? MAX(time_ns - since_ns, 0) : 0;
}

/* Adds the image's watch so far to the coverage. */
static void count_watch(struct probes *probes, struct image *image, int64_t time_ns)
{
	if (probes->paused || time_ns < image->watched_from_ns)
		return;
	for (int group = 0; group < PROBE_GROUPS; group++) {
		struct attachment *attachment = &image->attachments[group];
		probes->groups[group].coverage.watched_ns += time_ns - image->watched_from_ns;
		probes->groups[group].coverage.on_ns +=
			attachment->on_ns + time_on(image, attachment, time_ns);
		attachment->on_ns = 0;
	}
	image->watched_from_ns = time_ns;
}

static void detach(struct probes *probes, struct image *image, enum probe_group group,
		   int64_t time_ns)
{
	struct attachment *attachment = &image->attachments[group];
	if (attachment->state != PROBES_ON)
		return;
	set_window(probes, image, group, false);
	close_all(probes, g_steal_pointer(&attachment->fds));
	attachment->on_ns += time_on(image, attachment, time_ns);
	attachment->state = PROBES_OFF;
	attachment->changed_ns = time_ns;
}

static void detach_all(struct probes *probes, struct image *image, int64_t time_ns)
{
	for (int group = 0; group < PROBE_GROUPS; group++)
		detach(probes, image, group, time_ns);
}

static unsigned count_watched(const struct probes *probes)
{
	unsigned watched = 0;
	FOR_EACH_IMAGE (image, probes->images)
		watched += is_watched(image);
	return watched;
}

/*
 * A forked child inherits its parent's breakpoints and may trap on them unseen. So past the
 * limit no process is probed, rather than some.
 */
static bool has_too_many(struct probes *probes)
{
	unsigned watched = count_watched(probes);
	bool too_many = watched >
			(probes->options.multi ? MAX_PROBED_PROCESSES : MAX_PROBED_PROCESSES_PERF);
	probes->had_too_many |= too_many;
	return too_many;
}

void probes_resume(struct probes *probes)
{
	probes->paused = false;
	bool too_many = has_too_many(probes);
	FOR_EACH_IMAGE (image, probes->images)
		for (int group = 0; group < PROBE_GROUPS; group++)
			if (is_watched(image) && !image->leader_ended_ns &&
			    probes->groups[group].governor.open && !too_many)
				attach(probes, image, group);
	wait_for_attaching(probes);
	int64_t time_ns = now_ns();
	FOR_EACH_IMAGE (image, probes->images)
		image->watched_from_ns = time_ns;
}

void probes_count_coverage(struct probes *probes, int64_t time_ns)
{
	FOR_EACH_IMAGE (image, probes->images)
		if (is_watched(image))
			count_watch(probes, image, time_ns);
}

void probes_reset_coverage(struct probes *probes)
{
	for (int group = 0; group < PROBE_GROUPS; group++)
		memset(&probes->groups[group].coverage, 0, sizeof(probes->groups[group].coverage));
	probes->had_too_many = false;
}

void probes_pause(struct probes *probes, int64_t time_ns)
{
	probes_count_coverage(probes, time_ns);
	probes->paused = true;
	FOR_EACH_IMAGE (image, probes->images)
		detach_all(probes, image, time_ns);
}

void probes_free_stray_child(struct probes *probes, struct image *parent)
{
	wait_for_attaching(probes);
	/* Closing a link makes the kernel clear its breakpoints from every process that has no
	 * other. */
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (parent->attachments[group].state == PROBES_ON)
			governor_exhaust(&probes->groups[group].governor);
	detach_all(probes, parent, now_ns());
}

/* For the last interpreter as it exits: we are about to exit too. */
static void hand_off_links(struct probes *probes, struct image *image)
{
	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(int));
	for (int group = 0; group < PROBE_GROUPS; group++) {
		GArray *fds = image->attachments[group].fds;
		if (fds) {
			g_array_append_vals(links, fds->data, fds->len);
			g_array_set_size(fds, 0);
		}
	}
	probes->handed_off = true;
	if (links->len && !uprobes_close_elsewhere(links))
		close_all(probes, g_array_ref(links));
}

void probes_release(struct probes *probes, struct image *image, int64_t time_ns, enum release why)
{
	if (!is_watched(image))
		return;
	if (why == RELEASE_AT_EXIT && !probes->handed_off && count_watched(probes) == 1)
		hand_off_links(probes, image);
	image->ended_probed = image->config.alloc_window != 0;
	image->watched_until_ns = time_ns = MAX(time_ns, image->watched_from_ns);
	if (why != RELEASE_UNUSED)
		count_watch(probes, image, time_ns);
	detach_all(probes, image, time_ns);
}

void probes_count_cpu(struct probes *probes, int64_t cpu_ns)
{
	probes->cpu_ns += cpu_ns;
}

void probes_count_trap(struct probes *probes, enum probe_group group, int64_t trap_ns)
{
	probes->groups[group].trap_ns += trap_ns;
	probes->groups[group].coverage.trap_ns += trap_ns;
}

void probes_count_event(struct probes *probes, enum probe_group group)
{
	probes->groups[group].events++;
}

void probes_count_block(struct probes *probes, int64_t heap_bytes)
{
	probes_count_event(probes, GROUP_ALLOCATIONS);
	probes->step_blocks++;
	probes->step_net_bytes += heap_bytes;
}

static bool step_governor(struct probes *probes, enum probe_group which, int64_t run_ns)
{
	struct group *group = &probes->groups[which];
	/* Probes whose events do not fit in the ring cost the target time and tell us nothing. */
	uint64_t lost = kernel_losses(probes->kernel, budgets[which].loss);
	if (lost != group->lost_events) {
		governor_exhaust(&group->governor);
		run_ns = 0;
	}
	group->lost_events = lost;

	int64_t due_ns = MAX(group->trap_ns, group->events * MIN_EVENT_COST_NS) - group->charged_ns;
	group->charged_ns += due_ns;
	if (due_ns * BUSY_TRAP_PARTS > run_ns)
		probes->busy_until_ns = probes->governed_ns + BUSY_AFTERMATH_NS;
	if (which == GROUP_ALLOCATIONS) {
		due_ns = tariff_price(&probes->tariff,
				      (struct allocator_step){
					      run_ns, due_ns, probes->cpu_ns, probes->step_blocks,
					      probes->step_net_bytes, group->governor.open });
		probes->step_blocks = probes->step_net_bytes = 0;
	}
	return governor_step(&group->governor, run_ns, due_ns);
}

void probes_govern(struct probes *probes)
{
	for (struct job *job = NULL; (job = g_async_queue_try_pop(probes->finished));)
		finish_attaching(probes, job);

	/* Busy threads each earn their share; a process that sleeps earns that of one. */
	int64_t time_ns = now_ns();
	int64_t run_ns = MAX(time_ns - probes->governed_ns, probes->cpu_ns);
	probes->governed_ns = time_ns;

	bool too_many = has_too_many(probes);
	for (int group = 0; group < PROBE_GROUPS; group++) {
		bool open = step_governor(probes, group, run_ns) && !too_many && !probes->paused;
		FOR_EACH_IMAGE (image, probes->images) {
			/* The kernel ties the probes to the first thread, which can end before the
			 * rest. */
			if (image->leader_ended_ns &&
			    time_ns - image->leader_ended_ns > LEADER_GRACE_NS)
				detach(probes, image, group, image->leader_ended_ns);
			else if (!open)
				detach(probes, image, group, time_ns);
			else if (is_watched(image) && time_ns - image->born_ns >= FORK_GRACE_NS)
				attach(probes, image, group);
		}
	}
	probes->cpu_ns = 0;
}

bool probes_are_quiet(const struct probes *probes)
{
	return !probes->attaching && probes->governed_ns >= probes->busy_until_ns;
}

double probes_coverage(const struct probes *probes, enum probe_group which)
{
	const struct group *group = &probes->groups[which];
	int64_t off_ns = group->coverage.watched_ns - group->coverage.on_ns;
	if (off_ns <= 0)
		return probes->options.enabled[which] && !probes->refusal;
	int64_t useful_ns = MAX(group->coverage.on_ns - group->coverage.trap_ns, 0);
	return (double)useful_ns / (double)(useful_ns + off_ns);
}

void probes_explain(const struct probes *probes, struct profile *profile)
{
	if (probes->refusal)
		profile_add_note(profile,
				 "The kernel refused the uprobes (%s), so memory was seen only as "
				 "mappings and page faults, and copies not at all. %s",
				 g_strerror(probes->refusal),
				 probes->refusal == EACCES || probes->refusal == EPERM
					 ? "Run as root to get them."
					 : "They need a kernel built with CONFIG_UPROBE_EVENTS.");
	if (probes->had_too_many)
		profile_add_note(
			profile,
			"The probes were off while there were more than %d Python processes.",
			probes->options.multi ? MAX_PROBED_PROCESSES : MAX_PROBED_PROCESSES_PERF);
}
