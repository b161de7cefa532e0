/* Records where a profile was taken and how far it can be trusted. */
#include <sys/utsname.h>

#include "capture/session.h"
#include "version.h"

#define NOTABLE_QUEUED_SEC 0.1
#define NOTABLE_QUEUED_SHARE 0.1

static char *cpu_model(void)
{
	g_autofree char *text = NULL;
	g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
	g_autofree char *model = proc_status_field(text, "model name\t");
	return model ? g_utf8_make_valid(model, -1) : NULL;
}

static void describe_host(struct environment *environment)
{
	struct utsname system;
	if (uname(&system) == 0) {
		environment->kernel = g_utf8_make_valid(system.release, -1);
		environment->machine = g_utf8_make_valid(system.machine, -1);
	}
	environment->profiler = g_strdup("scalene-bpf " SCALENE_BPF_VERSION);
	environment->cpu = cpu_model();
	environment->cpu_count = g_get_num_processors();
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
	if (!profile->has_memory)
		return;

	if (runtime->libc.module.file && !runtime->libc.is_glibc)
		profile_add_note(
			profile,
			"The C library is not glibc, so blocks that are freed while the malloc "
			"probes are off cannot be checked, and may still count as held.");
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

void describe_libraries(struct capture *capture, const struct image *image)
{
	if (image->codes && native_process_has_library(image->native, "/_greenlet."))
		profile_add_note(capture->profile,
				 "The program uses greenlets. Only the running one is seen: its "
				 "stack ends where it was spawned, and the time that greenlets "
				 "spend parked is not on their lines.");
}

struct profile *describe_run(const struct capture *capture)
{
	const struct profile *known = capture->profile;
	struct profile *profile = profile_create();
	strings_extend(profile->command, known->command);
	strings_extend(profile->trust.notes, known->trust.notes);
	profile->program = g_strdup(known->program);
	profile->attached = known->attached;
	profile->has_memory = known->has_memory;
	profile->start_epoch_sec = known->start_epoch_sec;
	profile->start_monotonic_sec = known->start_monotonic_sec;
	profile->environment.python = g_strdup(known->environment.python);
	profile->environment.git_commit = g_strdup(known->environment.git_commit);
	profile->environment.sampling_period_sec = (double)capture->period_ns / NS_PER_SEC;
	profile->trust.copy_threshold_bytes = known->trust.copy_threshold_bytes;
	profile->trust.samples = capture->counts.samples;
	describe_host(&profile->environment);
	return profile;
}

void describe_trust(struct capture *capture, struct profile *profile)
{
	static const enum metric sampled[] = { PYTHON_SEC,       NATIVE_SEC,      KERNEL_SEC,
					       OVERHEAD_SEC,     COPY_SEC,        GIL_BLOCKING_SEC,
					       IMPORT_SEC,       INFERRED_SEC,    AWAIT_SEC,
					       AWAIT_PEAK_TASKS, AWAIT_MEAN_TASKS };
	for (size_t i = 0; i < G_N_ELEMENTS(sampled); i++)
		profile->trust.is_estimate[sampled[i]] = true;
	capture->method->describe_trust(capture, profile);
	profile_add_loss(profile, "stacks_unreadable", capture->counts.stacks.unreadable);
	profile_add_loss(profile, "stacks_truncated", capture->counts.stacks.truncated);
	if (capture->counts.sampled_tasks)
		profile_add_note(profile,
				 "There were too many asyncio tasks to read each one, so await "
				 "figures come from a random choice of them.");
	if (capture->recording->off_ns || capture->recording->paused_ns)
		profile_add_note(
			profile,
			profile->elapsed_sec > 0
				? "The capture was off for part of the run. All figures, the "
				  "elapsed time too, cover only the time that it was on."
				: "The capture was off the whole time. Switch it on with "
				  "scalene_bpf.start() or scalene-bpf ctl --on.");
	double queued_sec = capture->recording->queued_sec;
	if (queued_sec >= MAX(NOTABLE_QUEUED_SEC, NOTABLE_QUEUED_SHARE * profile->elapsed_sec))
		profile_add_note(profile,
				 "The host was busy, or the program's CPU time is limited: much of "
				 "the system time is only waiting for a CPU.");
	if (capture->options->no_stacks)
		profile_add_note(
			profile,
			"Stacks were not kept, as asked: lines are shown without their callers.");
	if (capture->options->no_waits)
		profile_add_note(profile,
				 "Only time on a CPU was counted, as asked: waits are missing.");
	gpu_describe(capture->gpu, profile);
}
