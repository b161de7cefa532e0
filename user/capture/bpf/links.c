#include "capture/bpf/links.h"

#include <errno.h>

#include "capture/bpf/guard.h"
#include "capture/bpf/publish.h"
#include "util/descriptors.h"

/* The kernel reads the file to be probed, which may be on a mount that hangs. */
#define LINK_PATIENCE_NS (5 * NS_PER_SEC)

struct links {
	struct kernel *kernel;
	const struct processes *processes;
	bool multi;
	struct guard *guard;
	GHashTable *attaching; /* the number of a set -> its process */
	GHashTable *closing;   /* the numbers of those that a running process still has */
	int refusal;           /* an errno */
	bool had_stall;
};

/* One group's probes on one process. */
struct attachment {
	enum {
		PROBES_OFF,
		PROBES_ATTACHING,
		PROBES_ON,
		PROBES_REFUSED
	} state;
	uint64_t set;
	int64_t came_on_ns;
	int64_t earlier_on_ns;
};

static struct attachment *attachment_of(struct process *process, enum probe_group group)
{
	static const struct state_type type = { .size = PROBE_GROUPS * sizeof(struct attachment) };
	return (struct attachment *)states_get(&process->states, &type) + group;
}

static struct guard *start_guard(struct kernel *kernel)
{
	int programs[] = { kernel_probe_program_fd(kernel, HANDLER_COPY),
			   kernel_probe_program_fd(kernel, HANDLER_WRAPPER) };
	return guard_start(programs, G_N_ELEMENTS(programs), kernel_probes_dropped_ns(kernel));
}

struct links *links_create(struct kernel *kernel, const struct processes *processes, bool guarded,
			   bool multi, GError **error)
{
	struct guard *guard = guarded ? start_guard(kernel) : NULL;
	if (guarded && !guard) {
		load_error_from_errno(error, "start the process that guards the probes");
		return NULL;
	}
	struct links *links = g_new(struct links, 1);
	*links = (struct links){ .kernel = kernel,
				 .processes = processes,
				 .multi = multi,
				 .guard = guard,
				 .attaching = g_hash_table_new(NULL, NULL),
				 .closing = g_hash_table_new(NULL, NULL) };
	return links;
}

static void finish_attaching(struct links *links, struct guard_reply reply)
{
	struct process *process = g_hash_table_lookup(links->attaching, (void *)reply.set);
	if (!process)
		return; /* we gave it up meanwhile */
	g_hash_table_remove(links->attaching, (void *)reply.set);
	enum probe_group group = 0;
	while (attachment_of(process, group)->set != reply.set)
		group++;
	struct attachment *attachment = attachment_of(process, group);
	if (reply.failure) {
		if (reply.failure != ESRCH)
			links->refusal = reply.failure;
		attachment->state = PROBES_REFUSED;
		probe_windows_close(process, group, 0);
		return;
	}
	attachment->state = PROBES_ON;
	attachment->came_on_ns = now_ns();
	probe_windows_open(process, group);
	publish_process(links->kernel, process);
}

/* Returns false if there was none by then. */
static bool take_reply(struct links *links, int64_t until_ns)
{
	struct guard_reply reply;
	if (!links->guard || !guard_next_reply(links->guard, until_ns, &reply))
		return false;
	if (reply.closed)
		g_hash_table_remove(links->closing, (void *)reply.set);
	else
		finish_attaching(links, reply);
	return true;
}

void links_step(struct links *links)
{
	while (take_reply(links, 0))
		;
}

static void wait_until_empty(struct links *links, GHashTable *sets)
{
	int64_t until_ns = now_ns() + LINK_PATIENCE_NS;
	while (g_hash_table_size(sets) && take_reply(links, until_ns))
		;
}

bool links_are_attaching(const struct links *links)
{
	return g_hash_table_size(links->attaching);
}

void links_wait_for_attaching(struct links *links)
{
	wait_until_empty(links, links->attaching);
}

void links_destroy(struct links *links)
{
	wait_until_empty(links, links->closing);
	guard_stop(links->guard);
	g_hash_table_unref(links->attaching);
	g_hash_table_unref(links->closing);
	g_free(links);
}

static struct uprobe_request request_for(const struct links *links, const struct process *process,
					 enum probe_group group, enum probe_handler handler)
{
	struct uprobe_request request = {
		.multi = links->multi,
		.on_return = handler == HANDLER_ALLOCATOR_RETURN,
		.program_fd = kernel_probe_program_fd(links->kernel, handler),
		.file_fd = elf_file_fd(probe_group_module(&process->runtime, group)->file),
		.pid = process->pid,
		.probes = *probe_group_sites(&process->runtime, group),
	};
	if (request.on_return && request.probes.cookies[request.probes.count - 1] == CALL_FREE)
		request.probes.count--;
	for (unsigned i = 0; handler != HANDLER_WRAPPER && i < request.probes.count; i++)
		request.probes.cookies[i] |= (uint64_t)handler << HANDLER_SHIFT;
	return request;
}

bool links_attach(struct links *links, struct process *process, enum probe_group group)
{
	static const enum probe_handler handlers[PROBE_GROUPS] = {
		[GROUP_ALLOCATIONS] = HANDLER_ALLOCATOR_ENTRY,
		[GROUP_LARGE_REQUESTS] = HANDLER_ALLOCATOR_ENTRY,
		[GROUP_COPIES] = HANDLER_COPY,
		[GROUP_COLLECTOR] = HANDLER_INTERPRETER,
		[GROUP_IMPORTS] = HANDLER_INTERPRETER,
		[GROUP_SAMPLES] = HANDLER_SAMPLES,
		[GROUP_WRAPPERS] = HANDLER_WRAPPER,
	};
	struct attachment *attachment = attachment_of(process, group);
	if (attachment->state != PROBES_OFF || !probe_group_sites(&process->runtime, group)->count)
		return false;
	struct uprobe_request requests[MAX_GUARD_REQUESTS];
	unsigned count = 0;
	requests[count++] = request_for(links, process, group, handlers[group]);
	if (group == GROUP_ALLOCATIONS)
		requests[count++] = request_for(links, process, group, HANDLER_ALLOCATOR_RETURN);
	attachment->set = guard_attach(links->guard, requests, count);
	attachment->state = PROBES_ATTACHING;
	g_hash_table_insert(links->attaching, (void *)attachment->set, process);
	probe_windows_expect(process, group);
	return true;
}

int64_t links_on_ns(struct process *process, enum probe_group group, int64_t time_ns)
{
	const struct attachment *attachment = attachment_of(process, group);
	return attachment->earlier_on_ns +
	       (attachment->state == PROBES_ON ? MAX(time_ns - attachment->came_on_ns, 0) : 0);
}

static void detach(struct links *links, struct process *process, enum probe_group group,
		   int64_t time_ns, bool exiting)
{
	struct attachment *attachment = attachment_of(process, group);
	if (attachment->state != PROBES_ON && attachment->state != PROBES_ATTACHING)
		return;
	/* We may still be catching up with the events from before the guard dropped it. */
	int64_t dropped_ns = guard_dropped_ns(links->guard);
	time_ns = dropped_ns ? MIN(time_ns, dropped_ns) : time_ns;
	probe_windows_close(process, group, time_ns);
	publish_process(links->kernel, process);

	guard_close(links->guard, attachment->set);
	g_hash_table_remove(links->attaching, (void *)attachment->set);
	if (!exiting)
		g_hash_table_add(links->closing, (void *)attachment->set);
	attachment->earlier_on_ns = links_on_ns(process, group, time_ns);
	attachment->state = PROBES_OFF;
}

void links_detach(struct links *links, struct process *process, enum probe_group group,
		  int64_t time_ns)
{
	detach(links, process, group, time_ns, false);
}

void links_detach_all(struct links *links, struct process *process, int64_t time_ns, bool exiting)
{
	for (int group = 0; group < PROBE_GROUPS; group++)
		detach(links, process, group, time_ns, exiting);
}

void links_notice_drop(struct links *links, int64_t time_ns)
{
	int64_t dropped_ns = links->guard ? guard_dropped_ns(links->guard) : 0;
	if (!dropped_ns || time_ns < dropped_ns)
		return;
	FOR_EACH_PROCESS(process, links->processes->by_id)
	links_detach_all(links, process, dropped_ns, false);
	links->had_stall = true;
	guard_acknowledge_drop(links->guard);
}

bool links_were_refused(const struct links *links)
{
	return links->refusal;
}

void links_forget_trouble(struct links *links)
{
	links->refusal = 0;
	links->had_stall = false;
	FOR_EACH_PROCESS(process, links->processes->by_id)
	for (int group = 0; group < PROBE_GROUPS; group++)
		if (attachment_of(process, group)->state == PROBES_REFUSED)
			attachment_of(process, group)->state = PROBES_OFF;
}

static char *remedy_for(int refusal)
{
	switch (refusal) {
	case EMFILE:
	case ETOOMANYREFS:
		return descriptor_limit_remedy();
	case EACCES:
	case EPERM:
		return g_strdup("run as root to get them");
	case EAGAIN:
	case ENOMEM:
	case ENFILE:
		return g_strdup("check the limits on our memory, processes and open files");
	case ECHILD:
		return g_strdup("the process that guards them was killed");
	case EOPNOTSUPP:
		return g_strdup("they need a kernel built with CONFIG_UPROBE_EVENTS");
	default:
		return g_strdup("scalene-bpf doctor -p PID may tell why");
	}
}

void links_explain(const struct links *links, struct profile *profile)
{
	g_autofree char *remedy = links->refusal ? remedy_for(links->refusal) : NULL;
	if (remedy)
		profile_add_note(profile,
				 "The kernel refused the uprobes of at least one process (%s): %s. "
				 "Its memory was seen only as "
				 "mappings and page faults, and its copies not at all.",
				 g_strerror(links->refusal), remedy);
	if (links->had_stall)
		profile_add_note(profile, "The profiler was stopped or held up, so the probes were "
					  "taken off until it ran again.");
}
