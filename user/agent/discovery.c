#include "agent/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/cgroup.h"
#include "agent/naming.h"
#include "util/cpu_budget.h"

/* Most programs are gone by then, and the dynamic loader has done its work in the others. */
#define FIRST_LOOK_NS (100 * NS_PER_MS)
#define MAX_WAITING 16384
#define SCAN_PAUSE_NS (10 * NS_PER_SEC)
/* Scans may take one part in this many of a CPU. */
#define SCAN_COST_FACTOR 1000
/* Events must not wait for longer. */
#define MAX_STEP_NS (50 * NS_PER_MS)
#define MESSAGE_PAUSE_NS (600 * NS_PER_SEC)

static const struct cpu_share looking_share = { 100, 2 * NS_PER_SEC };

const char *const pass_cause_names[PASS_CAUSES] = {
	[PASSED_UNREADABLE] = "unreadable",
	[PASSED_UNSUPPORTED] = "unsupported",
	[PASSED_NO_ROOM] = "no_room",
};

struct candidate {
	pid_t pid;
	int64_t due_ns;
};

/* What the last look made of a process that is not followed. */
struct verdict {
	uint64_t code_kb; /* until that changes, another look would find the same */
	bool is_counted;  /* as passed over */
	bool is_listed;   /* by the scan in hand */
};

struct discovery {
	struct services *services;
	char *host;
	char *cgroup;         /* its directory, or NULL */
	GQueue waiting;       /* struct candidate, the next first */
	GHashTable *queued;   /* their PIDs */
	GHashTable *verdicts; /* PID -> struct verdict */
	int64_t next_scan_ns;
	struct cpu_budget looking_budget;
	int64_t next_message_ns[PASS_CAUSES];
	struct discovery_counts counts;
};

/* What finds no room here is left to a later scan. */
static void enqueue(struct discovery *discovery, pid_t pid, int64_t due_ns)
{
	if (discovery->waiting.length < MAX_WAITING &&
	    g_hash_table_add(discovery->queued, GINT_TO_POINTER(pid)))
		g_queue_push_tail(&discovery->waiting, g_memdup2(&(struct candidate){ pid, due_ns },
								 sizeof(struct candidate)));
}

static void on_program(void *context, pid_t pid, int64_t time_ns)
{
	struct discovery *discovery = context;
	g_hash_table_remove(discovery->verdicts, GINT_TO_POINTER(pid));
	enqueue(discovery, pid, time_ns + FIRST_LOOK_NS);
}

/* A unit that is restarted gets a new cgroup under its old path. Returns -1 and errno. */
static int watch_cgroup(struct discovery *discovery)
{
	int fd = cgroup_open(discovery->cgroup);
	if (fd >= 0 && !services_report_programs(discovery->services, fd, on_program, discovery))
		close_fd(&fd);
	return fd;
}

struct discovery *discovery_create(struct services *services, const char *cgroup, GError **error)
{
	struct discovery *discovery = g_new0(struct discovery, 1);
	discovery->services = services;
	discovery->host = naming_host();
	discovery->queued = g_hash_table_new(NULL, NULL);
	discovery->verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (!cgroup) {
		services_report_programs(services, -1, on_program, discovery);
		return discovery;
	}
	discovery->cgroup = g_strdup(cgroup);
	SCOPED_FD int fd = watch_cgroup(discovery);
	if (fd >= 0)
		return discovery;
	fail(error, "the kernel will not watch the cgroup %s: %s; leave out --cgroup", cgroup,
	     g_strerror(errno));
	discovery_destroy(discovery);
	return NULL;
}

void discovery_destroy(struct discovery *discovery)
{
	if (!discovery)
		return;
	g_queue_clear_full(&discovery->waiting, g_free);
	g_hash_table_unref(discovery->queued);
	g_hash_table_unref(discovery->verdicts);
	g_free(discovery->cgroup);
	g_free(discovery->host);
	g_free(discovery);
}

/* 0 for a kernel thread, and for a process that has exited. */
static uint64_t code_kb_of(pid_t pid)
{
	g_autofree char *status = proc_read(pid, "status");
	g_autofree char *program = proc_status_field(status, "VmExe");
	g_autofree char *libraries = proc_status_field(status, "VmLib");
	return program && libraries
		       ? g_ascii_strtoull(program, NULL, 10) + g_ascii_strtoull(libraries, NULL, 10)
		       : 0;
}

static struct verdict *verdict_of(struct discovery *discovery, pid_t pid)
{
	struct verdict *verdict = g_hash_table_lookup(discovery->verdicts, GINT_TO_POINTER(pid));
	if (!verdict)
		g_hash_table_insert(discovery->verdicts, GINT_TO_POINTER(pid),
				    verdict = g_new0(struct verdict, 1));
	return verdict;
}

static void pass_over(struct discovery *discovery, pid_t pid, enum pass_cause cause,
		      const char *why)
{
	struct verdict *verdict = verdict_of(discovery, pid);
	if (verdict->is_counted)
		return;
	verdict->is_counted = true;
	discovery->counts.passed_over[cause]++;
	if (now_ns() < discovery->next_message_ns[cause])
		return;
	discovery->next_message_ns[cause] = now_ns() + MESSAGE_PAUSE_NS;
	say("passing over process %d: %s", pid, why);
}

static void admit(struct discovery *discovery, pid_t pid)
{
	g_autoptr(GPtrArray) labels = naming_of_process(
		pid, discovery->host, services_labels_of(discovery->services, proc_parent(pid)));
	enum admission admission = services_admit(discovery->services, pid, labels);
	discovery->counts.found += admission == ADMITTED;
	g_autofree char *no_room = g_strdup_printf("an agent follows at most %d processes, with %d "
						   "sets of labels; narrow it with --cgroup",
						   MAX_PROCESSES, MAX_SERVICES);
	if (admission == ADMISSION_NO_ROOM)
		pass_over(discovery, pid, PASSED_NO_ROOM, no_room);
	else
		g_hash_table_remove(discovery->verdicts, GINT_TO_POINTER(pid));
}

static void look_at(struct discovery *discovery, pid_t pid)
{
	uint64_t code_kb = code_kb_of(pid);
	if (!code_kb || services_labels_of(discovery->services, pid))
		return;
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (memory_fd < 0 && errno != EACCES && errno != EPERM)
		return;
	g_autoptr(GError) why = NULL;
	enum runtime_search result =
		memory_fd < 0 ? RUNTIME_ABSENT : services_search(discovery->services, pid, &why);
	if (result == RUNTIME_FOUND)
		admit(discovery, pid);
	else if (result != RUNTIME_LOADING)
		verdict_of(discovery, pid)->code_kb = code_kb;

	if (memory_fd < 0)
		pass_over(discovery, pid, PASSED_UNREADABLE,
			  "no permission to read it; the agent needs CAP_SYS_PTRACE and "
			  "CAP_DAC_READ_SEARCH, and no security module in its way");
	else if (result == RUNTIME_REFUSED)
		pass_over(discovery, pid, PASSED_UNSUPPORTED, why->message);
	else if (result == RUNTIME_LOADING)
		enqueue(discovery, pid, now_ns() + FIRST_LOOK_NS);
}

static gboolean is_gone(void *pid, void *data, void *context)
{
	struct verdict *verdict = data;
	bool was_listed = verdict->is_listed;
	verdict->is_listed = false;
	return !was_listed;
}

static void scan(struct discovery *discovery)
{
	g_autoptr(GHashTable) unlisted = services_pids(discovery->services);
	SCOPED_FD int cgroup_fd = discovery->cgroup ? watch_cgroup(discovery) : -1;
	g_autoptr(GArray) pids =
		discovery->cgroup ? cgroup_processes(cgroup_fd) : visible_processes();
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		if (g_hash_table_remove(unlisted, GINT_TO_POINTER(pid)))
			continue;
		struct verdict *verdict = verdict_of(discovery, pid);
		verdict->is_listed = true;
		if (verdict->code_kb != code_kb_of(pid))
			enqueue(discovery, pid, 0);
	}
	g_hash_table_foreach_remove(discovery->verdicts, is_gone, NULL);

	/* Those that still run have been moved out. */
	g_autoptr(GList) left = discovery->cgroup ? g_hash_table_get_keys(unlisted) : NULL;
	for (const GList *pid = left; pid; pid = pid->next)
		if (code_kb_of(GPOINTER_TO_INT(pid->data)))
			services_release(discovery->services, GPOINTER_TO_INT(pid->data));
}

static int64_t next_look_ns(struct discovery *discovery)
{
	const struct candidate *next = g_queue_peek_head(&discovery->waiting);
	return next ? MAX(next->due_ns, cpu_budget_due_ns(discovery->looking_budget, looking_share))
		    : INT64_MAX;
}

int64_t discovery_step(struct discovery *discovery)
{
	int64_t time_ns = now_ns();
	if (time_ns >= discovery->next_scan_ns) {
		int64_t start_ns = thread_cpu_ns();
		scan(discovery);
		discovery->next_scan_ns =
			time_ns +
			MAX(SCAN_PAUSE_NS, (thread_cpu_ns() - start_ns) * SCAN_COST_FACTOR);
	}
	while (next_look_ns(discovery) <= time_ns && now_ns() < time_ns + MAX_STEP_NS) {
		int64_t start_ns = thread_cpu_ns();
		g_autofree struct candidate *candidate = g_queue_pop_head(&discovery->waiting);
		g_hash_table_remove(discovery->queued, GINT_TO_POINTER(candidate->pid));
		look_at(discovery, candidate->pid);
		cpu_budget_spend(&discovery->looking_budget, looking_share, time_ns,
				 thread_cpu_ns() - start_ns);
	}
	return MIN(next_look_ns(discovery), discovery->next_scan_ns);
}

struct discovery_counts discovery_count(const struct discovery *discovery)
{
	struct discovery_counts counts = discovery->counts;
	counts.waiting = discovery->waiting.length;
	return counts;
}
