#include "capture/context.h"

#include "recording/installed_program.h"

/* A period a little off the round number does not lock on to a program's own 1 or 10 ms cycle. */
#define PERIOD_SKEW 0.983
#define MAX_CHOSEN_FUNCTIONS 10000
#define AGENT_PAUSE_FACTOR 10

static void open_recording(struct context *context)
{
	const struct capture_options *options = context->options;
	context->recording =
		recording_create(&options->scope, &context->chosen, options->no_stacks);
	if (context->expects_library)
		recording_count_unattributed(context->recording);
	if (options->no_sources)
		recorded_code_forgo_sources(recording_code(context->recording));
	if (options->is_agent)
		recording_infer_idle_time(context->recording);
	context->remarks = profile_create();
}

static struct context *create(const struct capture_options *options, const struct host *host,
			      struct runtime_finder *finder)
{
	struct context *context = g_new0(struct context, 1);
	context->options = options;
	context->host = host;
	context->first_period_ns = (int64_t)(options->period_sec * PERIOD_SKEW * NS_PER_SEC + 0.5);
	context->finder = finder;
	context->members = g_hash_table_new(NULL, NULL);
	context->random = g_rand_new_with_seed(1);
	context->wanted_on = true;
	installed_program_init(&context->installed);
	context->chosen.installed = &context->installed;
	context_set_method(context, false, false);
	open_recording(context);
	return context;
}

struct context *context_create(const struct capture_options *options, const struct host *host)
{
	return create(options, host, runtime_finder_create());
}

struct context *context_create_service(const struct context *agent)
{
	struct context *context = create(agent->options, agent->host, agent->finder);
	context->is_service = true;
	context->wanted_on = agent->wanted_on;
	context_set_method(context, true, false);
	return context;
}

void context_destroy(struct context *context)
{
	states_clear(&context->states);
	corrections_clear(&context->corrections);
	profile_destroy(context->remarks);
	recording_destroy(context->recording);
	g_clear_pointer(&context->chosen.chosen, g_ptr_array_unref);
	installed_program_clear(&context->installed);
	g_rand_free(context->random);
	g_hash_table_unref(context->members);
	if (!context->is_service)
		runtime_finder_destroy(context->finder);
	g_free(context);
}

void context_set_method(struct context *context, bool attached, bool from_user_space)
{
	context->attached = attached;
	context->from_user_space = from_user_space;
	context->has_memory = context->options->memory && !from_user_space;
}

void context_expect_library(struct context *context)
{
	context->has_memory = context->expects_library = true;
	recording_count_unattributed(context->recording);
}

int64_t context_now_ns(const struct context *context)
{
	return context->host->now_ns();
}

int64_t context_run_ns(const struct context *context, int64_t time_ns)
{
	if (context->paused_ns)
		time_ns = MIN(time_ns, context->paused_ns);
	return MAX(time_ns - context->start_ns - context->off_ns, 0);
}

bool context_is_on(const struct context *context)
{
	return context->began_ns && context->wanted_on;
}

int64_t context_poll_pause_ns(const struct context *context, int64_t usual_ns)
{
	return context->options->is_agent ? usual_ns * AGENT_PAUSE_FACTOR : usual_ns;
}

static void start_clock(struct context *context, int64_t time_ns)
{
	context->start_ns = time_ns;
	context->start_epoch_sec = (double)g_get_real_time() / G_USEC_PER_SEC;
	context->paused_ns = context->wanted_on ? 0 : time_ns;
	context->off_ns = 0;
}

void context_begin(struct context *context, int64_t time_ns)
{
	context->began_ns = time_ns;
	context->was_off = !context->wanted_on;
	start_clock(context, time_ns);
}

void context_switch(struct context *context, bool on, int64_t time_ns)
{
	if (context->began_ns && on != context->wanted_on) {
		context->off_ns += on ? time_ns - context->paused_ns : 0;
		context->paused_ns = on ? 0 : time_ns;
		context->was_off = true;
	}
	context->wanted_on = on;
}

struct recording *context_rotate(struct context *context, int64_t time_ns)
{
	struct recording *old = context->recording;
	profile_destroy(context->remarks);
	corrections_clear(&context->corrections);
	states_forget(&context->states, AT_ROTATION);
	open_recording(context);
	start_clock(context, time_ns);
	return old;
}

void context_learn_program(struct context *context, char **command, const char *script,
			   const char *text)
{
	if (installed_program_learn(&context->installed, command, script, text))
		recording_judge_again(context->recording,
				      context_run_ns(context, context_now_ns(context)));
}

bool context_choose(struct context *context, const char *function, GError **error)
{
	const GPtrArray *chosen = context->chosen.chosen;
	if (!strchr(function, ':'))
		return fail(error, "a function is named as FILE:FUNCTION");
	guint before = chosen ? chosen->len : 0;
	if (before == MAX_CHOSEN_FUNCTIONS)
		return fail(error, "at most %d functions can be marked; use --profile-only",
			    MAX_CHOSEN_FUNCTIONS);
	scope_choose(&context->chosen, function);
	if (context->chosen.chosen->len > before)
		recording_judge_again(context->recording,
				      context_run_ns(context, context_now_ns(context)));
	return true;
}
