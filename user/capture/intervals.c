#include "capture/intervals.h"

#include "capture/describe.h"
#include "capture/program_end.h"
#include "capture/sources/sources.h"
#include "recording/summary/summarize.h"

static struct profile *summarize_by(typeof(recording_summarize) *summarize,
				    struct processes *processes, int64_t end_ns)
{
	struct context *context = processes->context;
	struct profile *profile = describe_run(context);
	struct corrections corrections = { 0 };
	corrections_add_all(&corrections, &context->corrections);
	processes_conclude(processes, end_ns, profile, &corrections);
	processes->method->describe(processes->method, context, profile);
	summarize(context->recording, &corrections, context_run_ns(context, end_ns), profile);
	corrections_clear(&corrections);
	return profile;
}

struct profile *intervals_summarize_leaks(struct processes *processes, int64_t end_ns)
{
	return summarize_by(recording_summarize_leaks, processes, end_ns);
}

struct profile *intervals_summarize(struct processes *processes, int64_t end_ns)
{
	struct context *context = processes->context;
	struct profile *profile = summarize_by(recording_summarize, processes, end_ns);
	SOURCES_CALL(describe, context, profile);
	profile->termination = program_end_of(context);
	describe_omissions(context, profile);
	return profile;
}

struct profile *intervals_rotate(struct processes *processes)
{
	struct context *context = processes->context;
	SOURCES_CALL(settle, context);
	int64_t time_ns = context_now_ns(context);
	struct profile *profile = intervals_summarize(processes, time_ns);

	struct recording *old = context_rotate(context, time_ns);
	processes_rotate(processes);
	recording_destroy(old);
	return profile;
}
