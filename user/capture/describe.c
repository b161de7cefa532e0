#include "capture/describe.h"

#include <sys/utsname.h>

#include "recording/installed_program.h"
#include "version.h"

struct first_interpreter {
	char *python, *git_commit, *program;
	char **arguments;
};

static void first_interpreter_clear(void *state)
{
	struct first_interpreter *first = state;
	g_free(first->python);
	g_free(first->git_commit);
	g_free(first->program);
	g_strfreev(first->arguments);
}

static const struct state_type first_type = { sizeof(struct first_interpreter),
					      first_interpreter_clear, 0 };

/* The file is slow to read on a large host, and an agent describes many profiles. */
static const char *cpu_model(void)
{
	static char *known;
	if (known)
		return known;
	g_autofree char *text = NULL;
	g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
	g_autofree char *model = proc_status_field(text, "model name\t");
	return known = model ? g_utf8_make_valid(model, -1) : NULL;
}

void describe_host(struct environment *environment)
{
	struct utsname system;
	if (uname(&system) == 0) {
		environment->kernel = g_utf8_make_valid(system.release, -1);
		environment->machine = g_utf8_make_valid(system.machine, -1);
	}
	environment->profiler = g_strdup("scalene-bpf " SCALENE_BPF_VERSION);
	environment->cpu = g_strdup(cpu_model());
	environment->cpu_count = g_get_num_processors();
}

void describe_interpreter(struct process *process)
{
	struct first_interpreter *first = states_get(&process->context->states, &first_type);
	if (first->python)
		return;
	first->python = g_strdup(process->runtime.interpreter->name);
	first->git_commit = filesystem_git_commit(process->filesystem);
	first->arguments = proc_read_strings(process->pid, "cmdline");
	const char *script = entry_point_of(first->arguments).script;
	g_autofree char *path = script ? filesystem_resolve(process->filesystem, script) : NULL;
	first->program = path ? g_utf8_make_valid(path, -1) : NULL;
}

static void copy_remarks(const struct trust *remarks, struct trust *trust)
{
	strings_extend(trust->notes, remarks->notes);
	trust->copy_threshold_bytes = remarks->copy_threshold_bytes;
	for (int metric = 0; metric < METRICS; metric++) {
		trust->is_estimate[metric] =
			remarks->is_estimate[metric] || metric_table[metric].is_sampled;
		trust->is_lower_bound[metric] = remarks->is_lower_bound[metric];
	}
}

struct profile *describe_run(struct context *context)
{
	const struct first_interpreter *first = states_get(&context->states, &first_type);
	struct profile *profile = profile_create();
	for (char **argument = first->arguments; *argument; argument++)
		g_ptr_array_add(profile->command, g_utf8_make_valid(*argument, -1));
	profile->program = g_strdup(first->program);
	installed_program_merge(&profile->installed, &context->installed);
	profile->attached = context->attached;
	profile->has_memory = context->has_memory;
	profile->start_epoch_sec = context->start_epoch_sec;
	profile->start_monotonic_sec = (double)context->start_ns / NS_PER_SEC;
	profile->environment.python = g_strdup(first->python);
	profile->environment.git_commit = g_strdup(first->git_commit);
	profile->environment.sampling_period_sec = (double)context->first_period_ns / NS_PER_SEC;
	describe_host(&profile->environment);
	copy_remarks(&context->remarks->trust, &profile->trust);
	return profile;
}

void describe_omissions(const struct context *context, struct profile *profile)
{
	if (context->off_ns || context->paused_ns)
		profile_add_note(
			profile,
			profile->elapsed_sec > 0
				? "The capture was off for part of the run. All figures, the "
				  "elapsed time too, cover only the time that it was on."
				: "The capture was off the whole time. Switch it on with "
				  "scalene_bpf.start() or scalene-bpf ctl --on.");
	if (context->options->no_stacks)
		profile_add_note(profile,
				 "Stacks were not kept, as asked: lines are shown without their "
				 "callers, and neither stalls nor the workers of pools are seen.");
	if (context->options->no_waits)
		profile_add_note(profile,
				 "Only time on a CPU was counted, as asked: waits are missing.");
}
