#include "agent/health.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_SILENCE_NS (60 * NS_PER_SEC)
#define MAX_WRITING_NS (600 * NS_PER_SEC)
#define PREFIX "scalene_agent_"

const char *health_trouble(const struct health *health, int64_t time_ns)
{
	if (time_ns - health->taken_ns > MAX_SILENCE_NS)
		return "the capture has been stuck for over a minute";
	int64_t since_ns = health->writer.busy_since_ns;
	return since_ns && time_ns - since_ns > MAX_WRITING_NS
		       ? "an output has been stuck for over ten minutes"
		       : NULL;
}

static void add_heading(GString *text, const char *name, const char *help)
{
	g_string_append_printf(text, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", name,
			       help, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add(GString *text, const char *name, double value, const char *help)
{
	add_heading(text, name, help);
	g_string_append_printf(text, PREFIX "%s %.15g\n", name, value);
}

static void add_cause(GString *text, const char *name, const char *cause, uint64_t count)
{
	g_string_append_printf(text, PREFIX "%s{cause=\"%s\"} %" PRIu64 "\n", name, cause, count);
}

static void add_causes(GString *text, const struct health *health)
{
	static const char *const losses[KERNEL_LOSSES] = {
#define LOSS(constant, name) name,
		EACH_KERNEL_LOSS
#undef LOSS
	};
	add_heading(text, "passed_over_total", "Processes that were not profiled");
	for (int cause = 0; cause < PASS_CAUSES; cause++)
		add_cause(text, "passed_over_total", pass_cause_names[cause],
			  health->discovery.passed_over[cause]);
	const struct kernel_counts *kernel = &health->services.kernel;
	add_heading(text, "events_lost_total", "Events that did not reach the agent");
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		add_cause(text, "events_lost_total", losses[cause], kernel->losses[cause]);
	add_cause(text, "events_lost_total", "events_skipped_by_kernel", kernel->skipped);
}

static double cpu_sec(int who)
{
	struct rusage usage = { 0 };
	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / G_USEC_PER_SEC;
}

static void add_own_use(GString *text)
{
	g_autofree char *status = proc_read(getpid(), "status");
	g_autofree char *resident_kb = proc_status_field(status, "VmRSS");
	unsigned descriptors = 0;
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	while (directory && g_dir_read_name(directory))
		descriptors++;
	add(text, "cpu_seconds_total", cpu_sec(RUSAGE_SELF) + cpu_sec(RUSAGE_CHILDREN),
	    "CPU time of the agent, and of its helpers that have ended");
	add(text, "resident_bytes", resident_kb ? g_ascii_strtod(resident_kb, NULL) * 1024 : 0,
	    "The agent's resident memory");
	add(text, "descriptors", descriptors, "The agent's open descriptors");
}

char *health_metrics(const struct health *health, int64_t time_ns)
{
	const struct delivery_counts *delivery = &health->delivery;
	GString *text = g_string_new(NULL);
	add(text, "healthy", !health_trouble(health, time_ns), "0 if the agent is stuck");
	add(text, "on", health->services.is_on, "0 while it is switched off");
	add(text, "services", health->services.services, "Sets of labels in this interval");
	add(text, "processes", health->services.processes, "Python processes that are followed");
	add(text, "processes_found_total", (double)health->discovery.found,
	    "Python processes found, not counting their forks");
	add(text, "processes_waiting", health->discovery.waiting, "Processes yet to be looked at");
	add_causes(text, health);
	add(text, "samples_total", (double)health->writer.samples, "CPU samples in profiles");
	add(text, "profiles_total", (double)health->writer.profiles,
	    "Profiles made, one for each set of labels in each interval");
	add(text, "profiles_failed_total", (double)health->writer.failed,
	    "Profiles that an output did not take");
	add(text, "requests_sent_total", (double)delivery->sent, "Requests that a back end took");
	add(text, "sent_bytes_total", (double)delivery->sent_bytes, "Their bytes");
	add(text, "requests_queued", (double)delivery->queued, "Requests that wait for a back end");
	add(text, "queued_bytes", (double)delivery->queued_bytes, "Their bytes");
	add(text, "requests_retried_total", (double)delivery->retried, "Attempts after the first");
	add(text, "requests_dropped_total", (double)delivery->dropped,
	    "Requests that were given up");
	add_own_use(text);
	return g_string_free(text, FALSE);
}

char *health_summary(const struct health *health)
{
	uint64_t passed_over = 0;
	uint64_t lost = health->services.kernel.skipped;
	for (int cause = 0; cause < PASS_CAUSES; cause++)
		passed_over += health->discovery.passed_over[cause];
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		lost += health->services.kernel.losses[cause];
	return g_strdup_printf("processes: %" PRIu64 " found, %" PRIu64
			       " passed over; profiles: %" PRIu64 " made, %" PRIu64
			       " failed; requests dropped: %" PRIu64 "; events lost: %" PRIu64,
			       health->discovery.found, passed_over, health->writer.profiles,
			       health->writer.failed, health->delivery.dropped, lost);
}
