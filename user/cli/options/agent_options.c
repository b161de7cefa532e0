#include "cli/options/agent_options.h"

#include "cli/options/options.h"

#define DEFAULT_PERIOD_SEC 0.02
#define DEFAULT_OVERHEAD_PERCENT 1
#define DEFAULT_INTERVAL_SEC 60

const char *agent_set_cgroup(struct options *options, const char *value)
{
	options->agent.cgroup = value;
	return value[0] ? NULL : "a cgroup, such as /system.slice";
}

const char *agent_set_listen(struct options *options, const char *value)
{
	options->agent.listen = value;
	return NULL;
}

const char *agent_set_health_file(struct options *options, const char *value)
{
	options->agent.health_file = value;
	return value[0] ? NULL : "the name of a file";
}

void agent_options_init(struct options *options)
{
	if (options->action != ACTION_AGENT)
		return;
	struct capture_options *capture = &options->capture;
	capture->is_agent = capture->no_awaits = options->scalene.no_gpu = true;
	capture->period_sec = DEFAULT_PERIOD_SEC;
	capture->clock_slows = false;
	capture->overhead_percent = DEFAULT_OVERHEAD_PERCENT;
	options->record.interval_sec = DEFAULT_INTERVAL_SEC;
}

static bool shows_source(const char *path)
{
	return names_profile(path) || g_str_has_suffix(path, ".txt") ||
	       format_for(path) == format_for(DEFAULT_PAGE);
}

bool agent_options_settle(struct options *options, GError **error)
{
	if (options->action != ACTION_AGENT)
		return true;
	if (!options->outputs->len && !has_back_end(options))
		return fail(error, "the agent needs somewhere to send profiles: --otlp URL, "
				   "--pyroscope URL or -o PATTERN");
	if (!(options->record.interval_sec > 0))
		return fail(error, "the agent needs an interval, such as --profile-interval 60");
	options->capture.no_sources = true;
	for (guint i = 0; i < options->outputs->len; i++) {
		const char *path = options->outputs->pdata[i];
		if (!strchr(path, '%'))
			return fail(
				error,
				"the agent writes new files in each interval, so -o needs a "
				"pattern, such as 'profiles/%%Y%%m%%d-%%H%%M%%S.sbpf'; not \"%s\"",
				path);
		options->capture.no_sources &= !shows_source(path);
	}
	double duration_sec = options->record.duration_sec;
	options->agent.interval_ns = (int64_t)(options->record.interval_sec * NS_PER_SEC);
	options->agent.duration_ns = (int64_t)(duration_sec * NS_PER_SEC) + (duration_sec > 0);
	return true;
}
