#include "agent/agent.h"

#include <poll.h>

#include "agent/cgroup.h"
#include "agent/health_outlets.h"
#include "agent/switch.h"
#include "record/signals.h"

#define HEALTH_PAUSE_NS NS_PER_SEC
/* Each fork and exit would wake us, and a step costs more the more processes there are. */
#define MIN_STEP_PAUSE_NS (20 * NS_PER_MS)

struct agent {
	const struct agent_options *options;
	struct sinks *sinks;
	struct health_outlets *outlets;
	struct services *services;
	struct discovery *discovery;
	struct writer *writer;
	struct agent_switch control;
};

static void agent_clear(struct agent *agent)
{
	switch_close(&agent->control);
	writer_destroy(agent->writer);
	discovery_destroy(agent->discovery);
	services_destroy(agent->services);
	health_outlets_destroy(agent->outlets);
}

static struct health health_of(const struct agent *agent)
{
	return (struct health){ now_ns(), services_count(agent->services),
				discovery_count(agent->discovery), writer_count(agent->writer),
				sinks_count(agent->sinks) };
}

static void wait_for(struct pollfd *watched, nfds_t count, int64_t until_ns)
{
	int64_t wait_ns = MAX(until_ns - now_ns(), 0);
	ppoll(watched, count, &(struct timespec){ wait_ns / NS_PER_SEC, wait_ns % NS_PER_SEC },
	      NULL);
}

static void rest(struct agent *agent, int64_t until_ns)
{
	enum {
		SIGNALS,
		CALLERS,
		REQUESTS,
		EVENTS,
		WATCHED
	};
	struct pollfd watched[WATCHED] = { { signals_fd(), POLLIN, 0 },
					   { agent->control.listener, POLLIN, 0 },
					   { agent->control.client, POLLIN, 0 },
					   { services_fd(agent->services), POLLIN, 0 } };
	int64_t earliest_ns = MIN(until_ns, now_ns() + MIN_STEP_PAUSE_NS);
	wait_for(watched, WATCHED, until_ns);
	if (watched[SIGNALS].revents)
		signals_acknowledge();
	else
		wait_for(watched, 1, earliest_ns);
	if (watched[CALLERS].revents || watched[REQUESTS].revents)
		switch_serve(&agent->control, agent->services);
}

static void follow(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	int64_t end_ns = options->duration_ns ? now_ns() + options->duration_ns : INT64_MAX;
	int64_t interval_end_ns = now_ns() + options->interval_ns;
	for (int64_t health_ns = 0; !signals_end_capture() && now_ns() < end_ns;) {
		int64_t events_ns = services_step(agent->services);
		int64_t looks_ns = discovery_step(agent->discovery);
		int64_t time_ns = now_ns();
		/* If the writing cannot keep up, the interval goes on for one more. */
		if (time_ns >= interval_end_ns && interval_end_ns + MIN_STEP_PAUSE_NS < end_ns &&
		    !writer_count(agent->writer).busy_since_ns)
			writer_submit(agent->writer, services_rotate(agent->services));
		while (time_ns >= interval_end_ns)
			interval_end_ns += options->interval_ns;
		if (now_ns() >= health_ns) {
			struct health health = health_of(agent);
			health_outlets_update(agent->outlets, &health);
			health_ns = now_ns() + HEALTH_PAUSE_NS;
		}
		rest(agent, MIN(MIN(events_ns, looks_ns), MIN(interval_end_ns, end_ns)));
	}
}

bool agent_run(const struct agent_options *options, const struct capture_options *capture,
	       struct sinks *sinks, GError **error)
{
	__attribute__((cleanup(agent_clear))) struct agent agent = { options, sinks,
								     .control = { -1, -1 } };
	g_autofree char *cgroup = NULL;
	if (!(agent.outlets = health_outlets_create(options, error)) ||
	    (options->cgroup && !(cgroup = cgroup_find(options->cgroup, error))) ||
	    !(agent.services = services_create(capture, error)) ||
	    !(agent.discovery = discovery_create(agent.services, cgroup, error)))
		return false;
	agent.writer = writer_create(sinks);
	agent.control = switch_open();
	say("profiling the Python processes %s%s", options->cgroup ? "under " : "that we can see",
	    options->cgroup ? options->cgroup : "");
	follow(&agent);

	writer_submit(agent.writer, services_finish(agent.services));
	writer_finish(agent.writer);
	bool arrived = sinks_finish(sinks);
	struct health health = health_of(&agent);
	g_autofree char *summary = health_summary(&health);
	if (health.writer.failed || !arrived)
		return fail(error, "%s", summary);
	say("%s", summary);
	return true;
}
