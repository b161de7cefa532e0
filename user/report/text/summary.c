#include "report/text/summary.h"

#include <inttypes.h>
#include <math.h>

#include "profile/packages.h"
#include "report/findings.h"
#include "report/text/columns.h"
#include "report/text/outside_table.h"
#include "report/text/tree.h"

#define LARGE_MB 100
#define LABEL_WIDTH 8
#define FOOTPRINT_WIDTH 16

static void put_label(struct terminal *terminal, const char *label)
{
	terminal_put_tail(terminal, INK_BOLD, label, LABEL_WIDTH);
}

static void put_command(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *command = format_command(profile);
	terminal_put(terminal, INK_BOLD, command);
	terminal_end_line(terminal);
}

static void put_run(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *elapsed = format_seconds(profile->elapsed_sec);
	g_autoptr(GString) text = g_string_new(elapsed);
	g_string_append_printf(text, "%s on %s", profile->attached ? " attached" : "",
			       profile->environment.python ? profile->environment.python
							   : "Python");
	if (profile->processes->len > 1)
		g_string_append_printf(text, ", %u processes", profile->processes->len);
	if (profile->threads->len > profile->processes->len)
		g_string_append_printf(text, ", %u threads", profile->threads->len);
	g_autofree char *ending = termination_phrase(profile->termination);
	if (ending)
		g_string_append_printf(text, "; %s", ending);
	put_label(terminal, "Run");
	terminal_paragraph(terminal, INK_PLAIN, "%s", text->str);
}

static void put_looks(struct terminal *terminal, const struct profile *profile)
{
	const struct heap *heap = profile->heap;
	g_autofree char *size = format_size(heap_resident(heap).mb);
	g_autofree char *first = format_size(profile->resident.start_mb);
	g_autofree char *time = format_seconds(heap->growth_sec);
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "%s in RAM on %s", size,
			profile->environment.python ? profile->environment.python : "Python");
	if (heap->processes > 1)
		g_string_append_printf(text, ", over %u processes with shared pages counted once",
				       heap->processes);
	if (heap->growth_sec > 0)
		g_string_append_printf(text, "; it was %s %s earlier", first, time);
	put_label(terminal, "Heap");
	terminal_paragraph(terminal, INK_PLAIN, "%s", text->str);
}

static void put_time(struct terminal *terminal, const struct profile *profile)
{
	const double *of = profile->totals.of;
	g_autofree char *python = format_seconds(of[PYTHON_SEC]);
	g_autofree char *native = format_seconds(of[NATIVE_SEC]);
	g_autofree char *system = format_seconds(of[KERNEL_SEC] + of[IDLE_SEC]);
	g_autofree char *kernel = format_seconds(of[KERNEL_SEC]);
	g_autofree char *idle = format_seconds(of[IDLE_SEC]);
	put_label(terminal, "Time");
	terminal_paragraph(terminal, INK_PLAIN,
			   "Python %s, native %s, system %s (kernel %s, idle %s)", python, native,
			   system, kernel, idle);
}

static void put_phases(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *phases = format_phases(terminal, profile);
	if (!phases)
		return;
	put_label(terminal, "CPU in");
	terminal_paragraph(terminal, INK_PLAIN, "%s", phases);
}

static void put_resident(struct terminal *terminal, const struct profile *profile)
{
	const struct resident *resident = &profile->resident;
	g_autofree char *start = format_size(resident->start_mb);
	g_autofree char *peak = format_size(resident->peak_mb);
	g_autofree char *end = format_size(resident->end_mb);
	g_autofree char *shared = format_size(resident->shared_mb);
	g_autoptr(GString) text = g_string_new(NULL);
	if (profile->attached)
		g_string_append_printf(text, "%s at the start, ", start);
	g_string_append_printf(text, "%s at the most, %s at the end", peak, end);
	if (resident->shared_mb >= 1)
		g_string_append_printf(text, ", and %s of shared memory", shared);
	if (profile->attached && profile->has_memory)
		g_string_append(text, profile->heap
					      ? ". Lines have only what came during the capture"
					      : ". Below is only what came during the capture");
	if (profile->attached && !profile->heap && resident->start_mb >= LARGE_MB)
		g_string_append(text, ". For what was there before, use scalene-bpf heap");
	put_label(terminal, "In RAM");
	terminal_paragraph(terminal, INK_PLAIN, "%s", text->str);
}

static void put_memory(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *sparkline = format_sparkline(profile->footprint, FOOTPRINT_WIDTH);
	g_autofree char *peak = format_peak(profile, &profile->totals);
	g_autofree char *held = format_marked_size(profile, &profile->totals, HELD_MB);
	g_autofree char *allocated = format_marked_size(profile, &profile->totals, MALLOC_MB);
	g_autofree char *copied = format_marked_size(profile, &profile->totals, COPY_MB);
	bool has_copies = profile_has_copies(profile);
	put_label(terminal, "Memory");
	terminal_put(terminal, INK_MEMORY, sparkline);
	terminal_pad(terminal, sparkline[0] != '\0');
	if (!profile->has_memory) {
		terminal_paragraph(terminal, INK_PLAIN, "peak %s resident, for whole processes",
				   peak);
		return;
	}
	terminal_paragraph(terminal, INK_PLAIN, "peak %s, held %s, allocated %s%s%s", peak, held,
			   allocated, has_copies ? ", copied " : "", has_copies ? copied : "");
}

/* The names from a command line are guesses, so only those that have lines are given. */
static void put_scope(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < profile->files->len; i++) {
		const char *path = ((const struct source_file *)profile->files->pdata[i])->path;
		g_autofree char *package = package_of(path);
		if (package && !g_ptr_array_find_with_equal_func(profile->installed.packages,
								 package, g_str_equal, NULL))
			return;
		if (package)
			installed_program_add(found, package);
	}
	if (!found->len)
		return;
	g_ptr_array_add(found, NULL);
	g_autofree char *names = g_strjoinv(", ", (char **)found->pdata);
	put_label(terminal, "Scope");
	terminal_paragraph(terminal, INK_PLAIN,
			   "%s, as installed. Its lines include the libraries that they call",
			   names);
}

static void put_outside(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *text = format_outside(profile);
	if (!text)
		return;
	put_label(terminal, "Outside");
	terminal_paragraph(terminal, INK_PLAIN, "%s", text);
}

static void put_unattributed(struct terminal *terminal, const struct profile *profile)
{
	const double *of = profile->unattributed.of;
	if (of[PEAK_MB] < 1)
		return;
	g_autofree char *at_peak = format_size(of[AT_PEAK_MB]);
	g_autofree char *held = format_size(of[HELD_MB]);
	put_label(terminal, "No line");
	terminal_paragraph(terminal, INK_PLAIN,
			   "~%s of the peak and ~%s of what is held: in RAM, but in no block seen",
			   at_peak, held);
}

void text_put_summary(struct terminal *terminal, const struct profile *profile)
{
	put_command(terminal, profile);
	if (profile->is_heap_only) {
		put_looks(terminal, profile);
	} else {
		put_run(terminal, profile);
		put_time(terminal, profile);
		put_phases(terminal, profile);
	}
	if (profile->resident.peak_mb > 0 && !profile->is_heap_only)
		put_resident(terminal, profile);
	if (profile->has_memory || profile->totals.of[PEAK_MB] > 0)
		put_memory(terminal, profile);
	put_scope(terminal, profile);
	put_outside(terminal, profile);
	put_unattributed(terminal, profile);
	for (guint i = 0; i < profile->trust.notes->len; i++) {
		put_label(terminal, "Note");
		terminal_paragraph(terminal, INK_WARNING, "%s",
				   (char *)profile->trust.notes->pdata[i]);
	}
}

static void put_samples(struct terminal *terminal, const struct profile *profile)
{
	const struct trust *trust = &profile->trust;
	g_autoptr(GString) lost = g_string_new(NULL);
	for (guint i = 0; i < trust->losses->len; i++) {
		const struct loss *loss = &g_array_index(trust->losses, struct loss, i);
		g_autofree char *cause = g_strdelimit(g_strdup(loss->cause), "_", ' ');
		if (loss->count)
			g_string_append_printf(lost, "%s%" PRIu64 " %s", lost->len ? ", " : "",
					       loss->count, cause);
	}
	terminal_paragraph(terminal, lost->len ? INK_WARNING : INK_FAINT,
			   "CPU time is estimated from %" PRIu64
			   " samples, one every %.2g ms%s. Lost: %s.",
			   trust->samples, profile->environment.sampling_period_sec * 1000,
			   profile->environment.first_period_sec > 0 ? " on average" : "",
			   lost->len ? lost->str : "nothing");
}

/* Never rounds a gap away, nor a little coverage down to none. */
static char *format_coverage(double share)
{
	return share > 0 && share < 0.01 ? g_strdup("under 1%")
					 : g_strdup_printf("%.0f%%", floor(100 * share));
}

static void put_sampling(struct terminal *terminal, const struct profile *profile)
{
	if (profile->totals.of[MALLOC_ERROR_MB] <= 0) {
		terminal_paragraph(terminal, INK_FAINT, "Blocks were counted inside the program.");
		return;
	}
	g_autofree char *allocated = format_size(profile->totals.of[MALLOC_ERROR_MB]);
	g_autofree char *held = format_size(profile->totals.of[HELD_ERROR_MB]);
	terminal_paragraph(terminal, INK_FAINT,
			   "Blocks under 1 MB were sampled. One standard error (±) is %s of all "
			   "that was allocated, and %s of what is held.",
			   allocated, held);
}

static void put_coverage(struct terminal *terminal, const struct profile *profile)
{
	const struct trust *trust = &profile->trust;
	if (!profile_has_copies(profile))
		return;
	g_autofree char *allocations = format_coverage(trust->allocation_coverage);
	g_autofree char *copies = format_coverage(trust->copy_coverage);
	if (trust->allocation_source != ALLOCATIONS_PRELOAD && trust->allocation_coverage < 1)
		terminal_paragraph(
			terminal, INK_WARNING,
			"The malloc probes were on for %s of the run and the copy probes for %s. "
			"While off, only mappings and heap growth are seen. %s",
			allocations, copies,
			profile->labels->len
				? "An agent probes malloc only where memory keeps growing."
				: "--exact keeps them on, at any cost.");
	else if (trust->copy_coverage < 1 && !profile->labels->len)
		terminal_paragraph(terminal, INK_WARNING,
				   "The copy probes were on for %s of the run. --exact keeps them "
				   "on, at any cost.",
				   copies);
}

static void put_kernel_cost(struct terminal *terminal, const struct profile *profile)
{
	double sec = 0;
	for (int cost = 0; cost < COSTS; cost++)
		sec += profile->trust.cost_sec[cost];
	g_autofree char *time = format_seconds(sec);
	if (sec > 0)
		terminal_paragraph(
			terminal, INK_FAINT,
			"The clock and the tracepoints cost a CPU about %s, or %.1f%% of the run.",
			time, 100 * sec / MAX(profile->elapsed_sec, sec));
}

static void put_cost(struct terminal *terminal, const struct profile *profile)
{
	const struct trust *trust = &profile->trust;
	g_autofree char *overhead = format_seconds(profile->totals.of[OVERHEAD_SEC]);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *preload = format_seconds(profile->totals.of[PRELOAD_SEC]);
	if (!trust->from_user_space)
		g_string_append_printf(text, "Probes took %s, which is not in the times above. ",
				       overhead);
	if (profile->totals.of[PRELOAD_SEC] > 0)
		g_string_append_printf(text, "Those times include %s of sampling blocks. ",
				       preload);
	if (profile_has_copies(profile) && trust->copy_threshold_bytes)
		g_string_append_printf(text, "Copies count from %" PRIu64 " bytes. ",
				       trust->copy_threshold_bytes);
	terminal_paragraph(terminal, INK_FAINT, "%s~ marks an estimate and ≥ a lower bound.",
			   text->str);
}

void text_put_trust(struct terminal *terminal, const struct profile *profile)
{
	put_samples(terminal, profile);
	put_kernel_cost(terminal, profile);
	if (profile_percent(profile, profile->totals.of[INFERRED_SEC]) >= NOTABLE_PERCENT) {
		g_autofree char *inferred = format_seconds(profile->totals.of[INFERRED_SEC]);
		terminal_paragraph(
			terminal, INK_FAINT,
			"%s ran on workers with no frame in scope. It is inferred (~) to "
			"belong to the line that waited for them, or was inside native code at the "
			"time.",
			inferred);
	}
	if (!profile->has_memory)
		return;
	if (profile->trust.allocation_source == ALLOCATIONS_PRELOAD ||
	    profile->totals.of[MALLOC_ERROR_MB] > 0)
		put_sampling(terminal, profile);
	put_coverage(terminal, profile);
	put_cost(terminal, profile);
}
