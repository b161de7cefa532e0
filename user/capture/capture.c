#include "capture/capture.h"

#include "capture/bpf/tracer.h"
#include "capture/describe.h"
#include "capture/entry.h"
#include "capture/intervals.h"
#include "capture/marks.h"
#include "capture/preloaded.h"
#include "capture/program_end.h"
#include "capture/rings/rings.h"
#include "capture/sampler/sampler.h"
#include "capture/search.h"
#include "capture/sources/cpu_clock.h"
#include "capture/sources/sources.h"
#include "capture/targets.h"
#include "recording/live_lines.h"
#include "target/launch.h"
#include "util/descriptors.h"

#define MAX_ADOPTION_ROUNDS 4

struct capture {
	struct context *context;
	struct processes *processes;
	method_starter start_tracer;
	interpreter_observer observer;
	void *observer_context;
};

struct capture *capture_create_on(const struct capture_options *options, const struct host *host,
				  method_starter start_tracer)
{
	struct capture *capture = g_new0(struct capture, 1);
	capture->context = context_create(options, host);
	capture->processes = processes_create(capture->context);
	capture->start_tracer = start_tracer;
	SOURCES_CALL(start, capture->context);
	return capture;
}

struct capture *capture_create(const struct capture_options *options)
{
	/* Perf events for each CPU, and links or files of /proc for each task. */
	descriptors_raise_limit();
	return capture_create_on(options, &real_host, tracer_start);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	processes_destroy(capture->processes);
	context_destroy(capture->context);
	g_free(capture);
}

void capture_observe(struct capture *capture, interpreter_observer observer, void *context)
{
	capture->observer = observer;
	capture->observer_context = context;
}

/* Around an exec there may be two. One that runs Python comes first. */
static const struct process *find_process(const struct capture *capture, pid_t pid)
{
	const struct process *found = NULL;
	FOR_EACH_PROCESS(process, capture->processes->by_id)
	if (process->pid == pid && !process->ended_ns && (!found || process->runs_python))
		found = process;
	return found;
}

bool capture_follows(const struct capture *capture, pid_t pid)
{
	return find_process(capture, pid);
}

static void begin_python(struct capture *capture, struct process *process,
			 const struct runtime *runtime)
{
	processes_begin_python(capture->processes, process, runtime);
	describe_interpreter(process);
	const struct process *parent = find_process(capture, proc_parent(process->pid));
	entry_learn(process, parent && parent->runs_python);
	g_autoptr(GPtrArray) marked = marks_read(process);
	for (guint i = 0; i < marked->len; i++)
		context_choose(capture->context, marked->pdata[i], NULL);
	if (capture->observer)
		capture->observer(capture->observer_context, process->pid);
}

/* Returns when they are next due. */
static int64_t step_sources(const struct capture *capture)
{
	return context_is_on(capture->context)
		       ? sources_step(capture->context, capture->processes->by_id)
		       : INT64_MAX;
}

/* The first interpreter has been found. */
static void begin_measuring(struct capture *capture)
{
	struct context *context = capture->context;
	struct method *method = capture->processes->method;
	/* This cannot fail: starting the method has left attached all that could. */
	if (context->wanted_on)
		method->prepare(method, NULL);
	context_begin(context, context_now_ns(context));
	rings_switch(capture->processes, context->wanted_on);
	if (context->wanted_on)
		method->switch_on(method);
	else
		method->switch_off(method, context->began_ns);
	step_sources(capture);
}

static bool start_method(struct capture *capture, bool attached, bool from_user_space,
			 GError **error)
{
	context_set_method(capture->context, attached, from_user_space);
	return processes_start_method(
		capture->processes, from_user_space ? sampler_start : capture->start_tracer, error);
}

/* Returns whether the process was new to us. */
static bool adopt(struct capture *capture, pid_t pid)
{
	const struct context *context = capture->context;
	const struct processes *processes = capture->processes;
	guint known = g_hash_table_size(processes->by_id);
	struct process *process = processes->method->adopt(processes->method, pid);
	struct runtime runtime;
	/* Looked for after the adoption, so that any later exec is seen. What is left is polled. */
	if (process && !process->runs_python &&
	    context->host->find_runtime(context->finder, pid, true, &runtime, NULL) ==
		    RUNTIME_FOUND)
		begin_python(capture, process, &runtime);
	return g_hash_table_size(processes->by_id) > known;
}

static void adopt_tree(struct capture *capture, pid_t pid)
{
	program_end_watch(capture->context, pid);
	bool found_more = adopt(capture, pid) && !capture->context->options->no_children;
	/* A child not yet reached may start another. */
	for (int round = 0; found_more && round < MAX_ADOPTION_ROUNDS; round++) {
		g_autoptr(GArray) descendants = target_descendants(pid);
		found_more = false;
		for (guint i = 0; i < descendants->len; i++)
			found_more |= adopt(capture, g_array_index(descendants, pid_t, i));
	}
}

bool capture_attach(struct capture *capture, const GArray *pids, GError **error)
{
	const struct capture_options *options = capture->context->options;
	for (guint i = 0; i < pids->len; i++)
		if (!target_check(capture->context, g_array_index(pids, pid_t, i), error))
			return false;
	g_autoptr(GError) why = NULL;
	if (!start_method(capture, true, options->no_bpf, &why))
		return fail(error, "%s%s", why->message,
			    options->require_bpf ? "" : ". --no-bpf measures time without it");
	for (guint i = 0; i < pids->len; i++)
		adopt_tree(capture, g_array_index(pids, pid_t, i));
	if (!g_hash_table_size(capture->processes->by_id))
		return fail(error, "process %d exited before profiling began",
			    g_array_index(pids, pid_t, 0));
	/* All are set up first, so that every process is measured over the same time. */
	if (capture_progress(capture).processes)
		begin_measuring(capture);
	return true;
}

bool capture_wants_library(const struct capture *capture)
{
	const struct capture_options *options = capture->context->options;
	if (!options->memory || options->no_preload)
		return false;
	/* Only the probes can see every block. */
	return options->exact ? capture->context->from_user_space : options->overhead_percent > 0;
}

void capture_listen(struct capture *capture, int listener)
{
	rings_listen(capture->processes, listener);
}

bool capture_follow(struct capture *capture, pid_t pid, GError **error)
{
	const struct capture_options *options = capture->context->options;
	g_autoptr(GError) why = NULL;
	if (options->no_bpf || !start_method(capture, false, false, &why)) {
		if (why && options->require_bpf)
			return fail(error, "%s", why->message);
		if (!start_method(capture, false, true, error))
			return false;
		if (why)
			say("sampling without BPF, so %scopies, GIL and GC are missing: %s",
			    capture_wants_library(capture) ? "" : "memory by line, ", why->message);
	}
	if (capture_wants_library(capture))
		preloaded_want(capture->context);
	struct method *method = capture->processes->method;
	struct process *process = method->adopt(method, pid);
	if (!process)
		return fail(error, "the program was killed before it could start");
	program_end_watch(capture->context, pid);
	search_skip(process); /* until it execs, it is a copy of us */
	return true;
}

int capture_fd(const struct capture *capture)
{
	const struct method *method = capture->processes->method;
	return method && method->fd >= 0 ? method->fd : rings_fd(capture->processes);
}

static void find_interpreters(struct capture *capture)
{
	const struct context *context = capture->context;
	struct runtime runtime;
	for (struct process *process = NULL;
	     (process = search_step(capture->processes, &runtime));) {
		/* The launched program itself is paused already. */
		bool paused =
			!context->began_ns && !context->attached && launch_pause(process->pid);
		if (!context->began_ns && runtime.preload.end && rings_fd(capture->processes) >= 0)
			context_expect_library(capture->context);
		begin_python(capture, process, &runtime);
		if (!context->began_ns)
			begin_measuring(capture);
		if (paused)
			launch_resume(process->pid);
	}
}

int64_t capture_step(struct capture *capture)
{
	const struct processes *processes = capture->processes;
	int64_t method_ns = processes->method->step(processes->method);
	find_interpreters(capture);
	int64_t search_ns = search_next_ns(processes);
	int64_t sources_ns = step_sources(capture);
	return MIN(method_ns, MIN(search_ns, sources_ns));
}

bool capture_switch(struct capture *capture, bool on, GError **error)
{
	struct context *context = capture->context;
	struct method *method = capture->processes->method;
	bool changes = context->began_ns && on != context->wanted_on;
	int64_t time_ns = context_now_ns(context);
	if (changes && on) {
		processes_resume(capture->processes, time_ns);
		if (!method->prepare(method, error))
			return false;
		rings_switch(capture->processes, true);
		time_ns = context_now_ns(context);
	} else if (changes) {
		method->switch_off(method, time_ns);
		rings_switch(capture->processes, false);
		rings_deliver(capture->processes, time_ns);
		SOURCES_CALL(settle, context);
	}
	context_switch(context, on, time_ns);
	if (changes && on)
		method->switch_on(method);
	return true;
}

bool capture_choose(struct capture *capture, const char *function, GError **error)
{
	return context_choose(capture->context, function, error);
}

void capture_each_running(const struct capture *capture,
			  void (*visit)(void *context, pid_t pid, const struct runtime *runtime),
			  void *context)
{
	FOR_EACH_PROCESS(process, capture->processes->by_id)
	{
		if (process_is_running(process))
			visit(context, process->pid, &process->runtime);
	}
}

struct live_progress capture_progress(const struct capture *capture)
{
	struct context *context = capture->context;
	struct live_progress progress = {
		.elapsed_ns = context->began_ns ? context_now_ns(context) - context->began_ns : 0,
		.counted_from_ns = context->start_ns,
		.on = context->wanted_on,
		.has_memory = context->has_memory,
		.samples = cpu_clock_samples(context),
		.footprint_mb =
			(double)recording_sums(context->recording).footprint->bytes / BYTES_PER_MB,
		.resident_mb =
			(double)recording_sums(context->recording).resident->bytes / BYTES_PER_MB,
	};
	FOR_EACH_PROCESS(process, capture->processes->by_id)
	{
		progress.processes += process_is_alive(process);
		progress.threads += g_hash_table_size(process->threads);
	}
	return progress;
}

GArray *capture_live_lines(struct capture *capture)
{
	if (context_is_on(capture->context))
		capture->processes->method->flush(capture->processes->method);
	return live_lines_of(capture->context->recording);
}

static bool has_begun(const struct capture *capture, bool ended, GError **error)
{
	if (capture->context->began_ns)
		return true;
	const char *refusal = search_first_refusal(capture->context);
	if (refusal)
		return fail(error, "%s", refusal);
	if (!ended)
		return fail(error, "the command has not started Python yet; try again when it has");
	return fail(error, "the command ran no Python code that could be profiled; give a command "
			   "that starts CPython, as in scalene-bpf -- python3 SCRIPT");
}

struct profile *capture_snapshot(struct capture *capture, GError **error)
{
	if (!has_begun(capture, false, error))
		return NULL;
	capture->processes->method->flush(capture->processes->method);
	return intervals_summarize(capture->processes, context_now_ns(capture->context));
}

struct profile *capture_snapshot_leaks(struct capture *capture, GError **error)
{
	if (!has_begun(capture, false, error))
		return NULL;
	capture->processes->method->flush(capture->processes->method);
	return intervals_summarize_leaks(capture->processes, context_now_ns(capture->context));
}

struct profile *capture_rotate(struct capture *capture, GError **error)
{
	if (!has_begun(capture, false, error))
		return NULL;
	struct method *method = capture->processes->method;
	method->flush(method);
	struct profile *profile = intervals_rotate(capture->processes);
	search_note_refusals(capture->processes);
	method->rotate(method);
	step_sources(capture);
	return profile;
}

void capture_mark_complete(struct capture *capture)
{
	recording_mark_complete(capture->context->recording);
}

struct profile *capture_finish(struct capture *capture, GError **error)
{
	struct processes *processes = capture->processes;
	int64_t stop_ns = context_now_ns(capture->context);
	processes->method->finish(processes->method);
	SOURCES_CALL(settle, capture->context);
	processes_end_all(processes, stop_ns);
	return has_begun(capture, true, error)
		       ? intervals_summarize(capture->processes, processes->last_end_ns)
		       : NULL;
}
