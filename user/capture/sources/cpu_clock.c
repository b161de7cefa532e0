#include "capture/sources/cpu_clock.h"

#include "capture/sources/source.h"

/* The period doubles after so many samples, but no sooner than one busy thread would give them. */
#define SAMPLES_PER_STEP 2500
/* Every CPU is interrupted, however little the target runs. */
#define LONGEST_STEP_NS (10 * NS_PER_SEC)
#define MAX_DOUBLINGS 3
#define MAX_DOUBLINGS_FOR_COST 5

struct pace {
	unsigned doublings;
	uint64_t samples; /* since the last one */
	int64_t on_ns;    /* the same */
	int64_t last_run_ns;
};

struct counts {
	uint64_t samples;
	int64_t sampled_ns;
};

static struct pace *pace_of(struct context *context)
{
	static const struct state_type type = { .size = sizeof(struct pace) };
	return states_get(&context->states, &type);
}

static struct counts *counts_of(struct context *context)
{
	static const struct state_type type = { sizeof(struct counts), NULL, AT_ROTATION };
	return states_get(&context->states, &type);
}

int64_t cpu_clock_slowing(struct context *context)
{
	return INT64_C(1) << pace_of(context)->doublings;
}

int64_t cpu_clock_period_ns(struct context *context)
{
	return context->first_period_ns * cpu_clock_slowing(context);
}

void cpu_clock_count(struct context *context, uint64_t samples, int64_t period_ns)
{
	pace_of(context)->samples += samples;
	counts_of(context)->samples += samples;
	counts_of(context)->sampled_ns += (int64_t)samples * period_ns;
}

uint64_t cpu_clock_samples(struct context *context)
{
	return counts_of(context)->samples;
}

int64_t cpu_clock_sampled_ns(struct context *context)
{
	return counts_of(context)->sampled_ns;
}

static void double_period(struct pace *pace)
{
	*pace = (struct pace){ .doublings = pace->doublings + 1, .last_run_ns = pace->last_run_ns };
}

void cpu_clock_slow_down(struct context *context)
{
	if (context->options->clock_slows && pace_of(context)->doublings < MAX_DOUBLINGS_FOR_COST)
		double_period(pace_of(context));
}

static int64_t step(struct context *context, GHashTable *processes)
{
	struct pace *pace = pace_of(context);
	int64_t run_ns = context_run_ns(context, context_now_ns(context));
	/* At a rotation the run's time starts again. */
	pace->on_ns += run_ns - (run_ns < pace->last_run_ns ? 0 : pace->last_run_ns);
	pace->last_run_ns = run_ns;
	bool has_enough = pace->samples >= SAMPLES_PER_STEP &&
			  pace->on_ns >= SAMPLES_PER_STEP * cpu_clock_period_ns(context);
	if (context->options->clock_slows && pace->doublings < MAX_DOUBLINGS &&
	    (has_enough || pace->on_ns >= LONGEST_STEP_NS))
		double_period(pace);
	return INT64_MAX;
}

static void describe(struct context *context, struct profile *profile)
{
	const struct counts *counts = counts_of(context);
	struct environment *environment = &profile->environment;
	profile->trust.samples = counts->samples;
	if (!pace_of(context)->doublings)
		return;
	environment->first_period_sec = (double)context->first_period_ns / NS_PER_SEC;
	if (counts->samples && !context->from_user_space)
		environment->sampling_period_sec = figure_round(
			(double)counts->sampled_ns / (double)counts->samples / NS_PER_SEC);
}

const struct source cpu_clock_source = { .step = step, .describe = describe };
