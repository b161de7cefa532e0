/* Records where a profile was taken and how far it can be trusted. */
#include <math.h>
#include <sys/utsname.h>

#include "capture/session.h"
#include "version.h"

/* Below this share of all allocation, estimated parts do not make the totals estimates. */
#define NEGLIGIBLE_SHARE 0.01

static char *cpu_model(void)
{
	g_autofree char *text = NULL;
	g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
	g_autofree char *model = proc_status_field(text, "model name\t");
	return model ? g_utf8_make_valid(model, -1) : NULL;
}

void describe_host(struct capture *capture)
{
	struct environment *environment = &capture->profile->environment;
	struct utsname system;
	if (uname(&system) == 0) {
		environment->kernel = g_utf8_make_valid(system.release, -1);
		environment->machine = g_utf8_make_valid(system.machine, -1);
	}
	environment->profiler = g_strdup("scalene-bpf " SCALENE_BPF_VERSION);
	environment->cpu = cpu_model();
	environment->cpu_count = g_get_num_processors();
	environment->sampling_period_sec = (double)capture->period_ns / NS_PER_SEC;
}

/* Returns the script on a Python command line, or NULL for -c, -m and standard input. */
static const char *script_argument(char **arguments)
{
	for (char **at = arguments + (arguments[0] != NULL); *at; at++) {
		const char *word = *at;
		if (word[0] != '-')
			return word;
		if (word[1] == '-')
			continue;
		const char *with_value = strpbrk(word, "cmWX");
		if (!word[1] || (with_value && strchr("cm", *with_value)))
			return NULL;
		if (with_value && !with_value[1] && at[1])
			at++;
	}
	return NULL;
}

static void describe_first_interpreter(struct profile *profile, const struct image *image)
{
	profile->environment.python = g_strdup(image->runtime.interpreter->name);
	profile->environment.git_commit = filesystem_git_commit(image->filesystem);
	g_auto(GStrv) arguments = proc_read_strings(image->pid, "cmdline");
	for (char **argument = arguments; *argument; argument++)
		g_ptr_array_add(profile->command, g_utf8_make_valid(*argument, -1));
	const char *script = script_argument(arguments);
	g_autofree char *path = script ? filesystem_resolve(image->filesystem, script) : NULL;
	profile->program = path ? g_utf8_make_valid(path, -1) : NULL;
}

void describe_interpreter(struct capture *capture, const struct image *image)
{
	struct profile *profile = capture->profile;
	const struct runtime *runtime = &image->runtime;
	if (!profile->environment.python)
		describe_first_interpreter(profile, image);
	if (runtime->jit_is_on)
		profile_add_note(profile,
				 "PYTHON_JIT=1 is set. Compiled code reports its position late, "
				 "so functions are right but time may move between their lines.");
	if (!capture->options->memory)
		return;

	if (!runtime->libc.copiers.count)
		profile_add_note(profile, "The memcpy of this C library could not be located, so "
					  "copies are not counted.");
	profile->trust.copy_threshold_bytes =
		MAX(profile->trust.copy_threshold_bytes, runtime->libc.min_copy_bytes);
	if (runtime->interpreter->version->free_threaded || runtime->has_own_malloc) {
		capture->touch_only = true;
		profile_add_note(
			profile,
			"%s Its memory is estimated from the pages that it touches: untouched "
			"and reused memory is not seen.",
			runtime->has_own_malloc ? "The program replaces the C library's malloc."
						: "A free-threaded build has its own allocator for "
						  "Python objects.");
	}
}

static void describe_losses(const struct capture *capture)
{
	static const char *const causes[KERNEL_LOSSES] = {
		[LOST_TICKS] = "cpu_samples",
		[LOST_WAITS] = "waits",
		[LOST_MEMORY_EVENTS] = "memory_events",
		[LOST_COPIES] = "copies",
		[LOST_TASKS] = "process_events",
		[LOST_INTERPRETER_EVENTS] = "gc_and_import_events",
	};
	struct profile *profile = capture->profile;
	for (int cause = 0; cause < KERNEL_LOSSES; cause++)
		profile_add_loss(profile, causes[cause], kernel_losses(capture->kernel, cause));
	profile_add_loss(profile, "events_skipped_by_kernel",
			 kernel_skipped_events(capture->kernel));
	profile_add_loss(profile, "stacks_unreadable", capture->stack_losses.unreadable);
	profile_add_loss(profile, "stacks_truncated", capture->stack_losses.truncated);
	profile_add_loss(profile, "blocks_untracked", capture->untracked_blocks);
	if (kernel_reused_wait_stacks(capture->kernel))
		profile_add_note(profile,
				 "Threads switched too often to read each stack. Every wait was "
				 "timed, but some went to a recent stack with the same six "
				 "innermost frames.");
}

static double coverage(const struct capture *capture, enum probe_group group)
{
	return floor(probes_coverage(capture->probes, group) * 1e6) / 1e6;
}

void describe_coverage(struct capture *capture)
{
	struct trust *trust = &capture->profile->trust;
	trust->allocation_coverage = coverage(capture, GROUP_ALLOCATIONS);
	trust->copy_coverage = coverage(capture, GROUP_COPIES);
	double collector = coverage(capture, GROUP_COLLECTOR);
	trust->gc_source = g_strdup(collector >= 1  ? "usdt"
				    : collector > 0 ? "usdt and state"
						    : "state");
	trust->is_estimate[GC_SEC] = trust->is_estimate[GC_COUNT] =
		trust->is_estimate[GC_MAX_PAUSE_SEC] = collector < 1;
	trust->import_source = g_strdup(coverage(capture, GROUP_IMPORTS) >= 1 ? "usdt" : "stacks");
}

static void describe_memory_trust(const struct capture *capture)
{
	struct profile *profile = capture->profile;
	struct trust *trust = &profile->trust;
	probes_explain(capture->probes, profile);

	bool missed_blocks = trust->allocation_coverage < 1 || capture->touch_only ||
			     kernel_losses(capture->kernel, LOST_MEMORY_EVENTS);
	bool inferred = profile->totals.of[ESTIMATED_MALLOC_MB] >
			NEGLIGIBLE_SHARE * profile->totals.of[MALLOC_MB];
	trust->is_lower_bound[MALLOC_MB] = trust->is_lower_bound[MALLOCS] = missed_blocks;
	trust->is_lower_bound[COPY_MB] =
		trust->copy_coverage < 1 || kernel_losses(capture->kernel, LOST_COPIES);
	trust->is_estimate[MALLOC_MB] = inferred;
	trust->is_estimate[PEAK_MB] = trust->is_estimate[AVERAGE_MB] = trust->is_estimate[HELD_MB] =
		missed_blocks || inferred || capture->untracked_blocks;
	trust->is_estimate[RESIDENT_MB] = true;
}

void describe_trust(struct capture *capture)
{
	static const enum metric sampled[] = { PYTHON_SEC,       NATIVE_SEC,      KERNEL_SEC,
					       OVERHEAD_SEC,     COPY_SEC,        GIL_BLOCKING_SEC,
					       IMPORT_SEC,       INFERRED_SEC,    AWAIT_SEC,
					       AWAIT_PEAK_TASKS, AWAIT_MEAN_TASKS };
	for (size_t i = 0; i < G_N_ELEMENTS(sampled); i++)
		capture->profile->trust.is_estimate[sampled[i]] = true;
	describe_losses(capture);
	if (capture->sampled_tasks)
		profile_add_note(capture->profile,
				 "There were too many asyncio tasks to read each one, so await "
				 "figures come from a random choice of them.");
	if (capture->options->memory)
		describe_memory_trust(capture);
}
