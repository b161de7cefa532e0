#include "report/incident_findings.h"

#include <inttypes.h>
#include <signal.h>

#include "profile/file_names.h"
#include "report/terminal.h"

#define SHOWN_STALLS 3
#define SHOWN_DEATHS 2
#define NOTABLE_QUEUED_SHARE 0.25

/* Pools end their workers with SIGTERM and SIGKILL as a matter of course. */
static bool is_accident(struct termination termination)
{
	uint32_t number = termination.number;
	return termination.kind >= TERMINATED_LIKELY_BY_OOM ||
	       (termination.kind == TERMINATED_BY_SIGNAL &&
		(number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
		 number == SIGFPE));
}

static char *describe_death(const char *who, struct termination termination, double peak_mb)
{
	g_autofree char *phrase = termination_phrase(termination);
	g_autofree char *peak = format_size(peak_mb);
	return termination.kind >= TERMINATED_LIKELY_BY_OOM && peak_mb > 0
		       ? g_strdup_printf("%s %s, with a peak of ~%s.", who, phrase, peak)
		       : g_strdup_printf("%s %s.", who, phrase);
}

void incident_findings_add_deaths(GPtrArray *findings, const struct profile *profile)
{
	unsigned count = 0;
	for (guint i = 0; profile->processes->len > 1 && i < profile->processes->len; i++) {
		const struct task *process = &g_array_index(profile->processes, struct task, i);
		if (!is_accident(process->termination) || count++ >= SHOWN_DEATHS)
			continue;
		g_autofree char *who =
			g_strdup_printf("Process %u (%s)", process->id,
					process->role ? process->role : process->name);
		/* In an attach, its own figure leaves out what it held before. */
		g_ptr_array_add(
			findings,
			describe_death(who, process->termination,
				       profile->attached ? 0 : process->figures.of[PEAK_MB]));
	}
	if (count > SHOWN_DEATHS)
		g_ptr_array_add(
			findings,
			g_strdup_printf("In all, %u processes crashed or ran out of memory.",
					count));
	const struct task *only =
		profile->processes->len == 1 ? (const struct task *)profile->processes->data : NULL;
	struct termination worst = only ? termination_worse(profile->termination, only->termination)
					: profile->termination;
	if (!count && is_accident(worst))
		g_ptr_array_add(findings,
				describe_death("The program", worst, profile->resident.peak_mb));
}

static char *format_times(uint64_t count)
{
	return count > 1 ? g_strdup_printf("%" PRIu64 " times", count) : g_strdup("once");
}

/* Appends the library's function that the line was in, if it was in one. */
static void append_callee(GString *text, const struct profile *profile, struct file_names *names,
			  const struct stall *stall)
{
	const GArray *frames = stall->frames;
	for (guint i = frames->len; i-- > 1;) {
		const struct frame *caller =
			profile_frame(profile, g_array_index(frames, uint32_t, i - 1));
		const struct frame *callee =
			profile_frame(profile, g_array_index(frames, uint32_t, i));
		if (caller->line != stall->line || strcmp(caller->file, stall->file) != 0)
			continue;
		if (strcmp(callee->file, stall->file) != 0)
			g_string_append_printf(text, ", in %s of %s", callee->function,
					       file_name(names, callee->file));
		return;
	}
}

static char *describe_stall(const struct profile *profile, struct file_names *names,
			    const struct stall *stall)
{
	static const char *const causes[STALL_CAUSES] = {
		[STALL_BLOCKED] = "It blocked",
		[STALL_COMPUTED] = "It computed",
		[STALL_COLLECTED] = "It collected garbage",
		[STALL_GIL] = "It waited for the GIL, which another thread held",
	};
	const struct stall_sums *sums = &stall->sums;
	enum stall_cause cause = stall_main_cause(sums);
	bool is_sampled = profile->trust.is_estimate[WAIT_SEC];
	const char *mark = cause != STALL_BLOCKED || is_sampled ? "~" : "";
	g_autofree char *times = format_times(sums->count);
	g_autofree char *longest = format_seconds(sums->longest_sec);
	g_autofree char *total = format_seconds(sums->total_sec);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Event loop stalled %s%s", is_sampled && sums->count > 1 ? "~" : "",
			times);
	if (stall->line)
		g_string_append_printf(text, " at %s:%u (%s)", file_name(names, stall->file),
				       stall->line, stall->function);
	if (sums->count > 1)
		g_string_append_printf(text, ", the longest %s%s, %s%s in all", mark, longest, mark,
				       total);
	else
		g_string_append_printf(text, ", for %s%s", mark, longest);
	g_string_append_printf(text, ". %s%s", causes[cause], stall->line ? " there" : "");
	if (cause == STALL_BLOCKED)
		append_callee(text, profile, names, stall);
	double queued_sec = sums->total_sec;
	for (int each = 0; each < STALL_CAUSES; each++)
		queued_sec -= sums->seconds[each];
	g_autofree char *queued = format_seconds(queued_sec);
	if (queued_sec >= NOTABLE_QUEUED_SHARE * sums->total_sec)
		g_string_append_printf(text, ", but for ~%s of that time it had no CPU", queued);
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}

/* The innermost frame in one of the report's files, or else the innermost in Python, or NULL. */
static const struct frame *frame_to_name(const struct profile *profile, const struct stack *stack)
{
	const struct frame *innermost = NULL;
	for (guint i = stack->frames->len; i-- > 0;) {
		const struct frame *frame =
			profile_frame(profile, g_array_index(stack->frames, uint32_t, i));
		innermost = innermost || frame->native ? innermost : frame;
		for (guint at = 0; at < profile->files->len; at++) {
			const struct source_file *file = profile->files->pdata[at];
			if (strcmp(file->path, frame->file) == 0)
				return frame;
		}
	}
	return innermost;
}

static void add_long_collections(GPtrArray *findings, const struct profile *profile,
				 struct file_names *names)
{
	const struct stack *worst = NULL;
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (stack->figures.of[GC_LONG_COUNT] > 0 &&
		    (!worst ||
		     stack->figures.of[GC_MAX_PAUSE_SEC] > worst->figures.of[GC_MAX_PAUSE_SEC]))
			worst = stack;
	}
	if (!worst)
		return;
	uint64_t count = (uint64_t)profile->totals.of[GC_LONG_COUNT];
	g_autofree char *times = format_times(count);
	g_autofree char *longest = format_seconds(worst->figures.of[GC_MAX_PAUSE_SEC]);
	GString *text = g_string_new(NULL);
	g_string_printf(text,
			"Long collection: the garbage collector paused the program %s, %s%s%s",
			times, count > 1 ? "the longest " : "for ",
			profile->trust.is_estimate[GC_SEC] ? "~" : "", longest);
	const struct frame *frame = frame_to_name(profile, worst);
	if (frame)
		g_string_append_printf(text, ", at %s:%u", file_name(names, frame->file),
				       frame->line);
	g_ptr_array_add(findings, g_string_free(g_string_append_c(text, '.'), FALSE));
}

void incident_findings_add_pauses(GPtrArray *findings, const struct profile *profile)
{
	SCOPED_FILE_NAMES *names = file_names_create(profile);
	const GArray *stalls = profile->stalls;
	for (guint i = 0; i < MIN(stalls->len, SHOWN_STALLS); i++)
		g_ptr_array_add(findings, describe_stall(profile, names,
							 &g_array_index(stalls, struct stall, i)));
	if (stalls->len && profile->trust.is_estimate[WAIT_SEC] && !profile->trust.from_user_space)
		g_ptr_array_add(findings, g_strdup("Waits were sampled, so stalls of under 0.15s "
						   "may be undercounted."));
	if (stalls->len > SHOWN_STALLS)
		g_ptr_array_add(findings,
				g_strdup_printf("The JSON profile and the page list all %u lines "
						"that stalled an event loop.",
						stalls->len));
	add_long_collections(findings, profile, names);
}
