/* The first and last paragraphs of the text report: the whole run, and how far to trust it. */
#include <inttypes.h>
#include <math.h>

#include "report/findings.h"
#include "report/text.h"
#include "report/text_columns.h"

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
	put_label(terminal, "Run");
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

static void put_memory(struct terminal *terminal, const struct profile *profile)
{
	g_autofree char *sparkline = format_sparkline(profile->footprint, FOOTPRINT_WIDTH);
	g_autofree char *peak = format_marked_size(profile, &profile->totals, PEAK_MB);
	g_autofree char *held = format_marked_size(profile, &profile->totals, HELD_MB);
	g_autofree char *allocated = format_marked_size(profile, &profile->totals, MALLOC_MB);
	g_autofree char *copied = format_marked_size(profile, &profile->totals, COPY_MB);
	put_label(terminal, "Memory");
	terminal_put(terminal, INK_MEMORY, sparkline);
	terminal_pad(terminal, sparkline[0] != '\0');
	if (!profile->has_memory) {
		terminal_paragraph(terminal, INK_PLAIN, "peak %s resident, for whole processes",
				   peak);
		return;
	}
	terminal_paragraph(terminal, INK_PLAIN, "peak %s, held %s, allocated %s, copied %s", peak,
			   held, allocated, copied);
}

static void put_outside(struct terminal *terminal, const struct profile *profile)
{
	double percent = profile_percent(profile, figures_time_sec(&profile->outside));
	if (percent < NOTABLE_PERCENT && profile->outside.of[PEAK_MB] < 1)
		return;
	g_autofree char *peak = format_marked_size(profile, &profile->outside, PEAK_MB);
	put_label(terminal, "Outside");
	terminal_paragraph(terminal, INK_PLAIN, "%.0f%% of the time%s%s had no frame in scope",
			   percent, profile->has_memory ? " and a peak of " : "",
			   profile->has_memory ? peak : "");
}

void text_put_summary(struct terminal *terminal, const struct profile *profile)
{
	put_command(terminal, profile);
	put_run(terminal, profile);
	put_time(terminal, profile);
	if (profile->has_memory || profile->totals.of[PEAK_MB] > 0)
		put_memory(terminal, profile);
	put_outside(terminal, profile);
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
			   " samples, one every %.2g ms. Lost: %s.",
			   trust->samples, profile->environment.sampling_period_sec * 1000,
			   lost->len ? lost->str : "nothing");
}

/* Never rounds a gap away, nor a little coverage down to none. */
static char *format_coverage(double share)
{
	return share > 0 && share < 0.01 ? g_strdup("under 1%")
					 : g_strdup_printf("%.0f%%", floor(100 * share));
}

void text_put_trust(struct terminal *terminal, const struct profile *profile)
{
	const struct trust *trust = &profile->trust;
	put_samples(terminal, profile);
	if (profile_percent(profile, profile->totals.of[INFERRED_SEC]) >= NOTABLE_PERCENT) {
		g_autofree char *inferred = format_seconds(profile->totals.of[INFERRED_SEC]);
		terminal_paragraph(terminal, INK_FAINT,
				   "%s ran on threads with no Python frames. It is inferred (~) to "
				   "belong to the line that was inside native code at the time.",
				   inferred);
	}
	if (!profile->has_memory)
		return;
	g_autofree char *allocations = format_coverage(trust->allocation_coverage);
	g_autofree char *copies = format_coverage(trust->copy_coverage);
	if (trust->allocation_coverage < 1 || trust->copy_coverage < 1)
		terminal_paragraph(
			terminal, INK_WARNING,
			"The malloc probes were on for %s of the run and the copy probes for %s. "
			"While off, only mappings and heap growth are seen. --exact keeps them on, "
			"at any cost.",
			allocations, copies);
	g_autofree char *overhead = format_seconds(profile->totals.of[OVERHEAD_SEC]);
	g_autofree char *threshold = g_strdup_printf(" Copies count from %" PRIu64 " bytes.",
						     trust->copy_threshold_bytes);
	terminal_paragraph(terminal, INK_FAINT,
			   "Probes took %s, which is not in the times above.%s ~ marks an estimate "
			   "and ≥ a lower bound.",
			   overhead, trust->copy_threshold_bytes ? threshold : "");
}
