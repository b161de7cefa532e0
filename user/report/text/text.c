#include "report/text/text.h"

#include "profile/functions.h"
#include "report/findings.h"
#include "report/text/columns.h"
#include "report/text/compiled.h"
#include "report/text/heap_tables.h"
#include "report/text/native.h"
#include "report/text/operations.h"
#include "report/text/outside_table.h"
#include "report/text/rankings.h"
#include "report/text/source.h"
#include "report/text/summary.h"
#include "report/text/tasks.h"
#include "report/text/tree.h"

#define SHOWN_IMPORTS 5
#define NOTABLE_IMPORT_SEC 0.02
#define NOTABLE_IMPORT_SHARE 0.05
#define MAX_PLACE_WIDTH 28

static void put_imports(struct terminal *terminal, const struct profile *profile)
{
	double notable_sec = MAX(NOTABLE_IMPORT_SEC, NOTABLE_IMPORT_SHARE * profile->elapsed_sec);
	for (guint i = 0; i < MIN(profile->imports->len, SHOWN_IMPORTS); i++) {
		const struct import *import = &g_array_index(profile->imports, struct import, i);
		if (import->total_sec < notable_sec)
			return;
		if (i == 0) {
			terminal_end_line(terminal);
			terminal_put_tail(terminal, INK_BOLD, "Slowest imports",
					  MAX_PLACE_WIDTH - 2);
			terminal_put_right(terminal, INK_PLAIN, "total", 7);
			terminal_put_right(terminal, INK_PLAIN, "self", 7);
			terminal_end_line(terminal);
		}
		g_autofree char *total = format_seconds(import->total_sec);
		g_autofree char *self = format_seconds(import->self_sec);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, import->module, MAX_PLACE_WIDTH - 4);
		terminal_put_right(terminal, INK_PLAIN, total, 7);
		terminal_put_right(terminal, INK_PLAIN, self, 7);
		terminal_end_line(terminal);
	}
}

static void put_findings(struct terminal *terminal, const struct profile *profile)
{
	g_autoptr(GPtrArray) findings = findings_of(profile);
	for (guint i = 0; i < findings->len; i++) {
		if (i == 0) {
			terminal_end_line(terminal);
			terminal_paragraph(terminal, INK_BOLD, "Findings");
		}
		terminal_put(terminal, INK_HOT, "•");
		terminal_pad(terminal, 1);
		terminal_paragraph(terminal, INK_PLAIN, "%s", (char *)findings->pdata[i]);
	}
}

static void put_cpu(struct terminal *terminal, const struct profile *profile)
{
	text_put_tree(terminal, profile);
	text_put_native_advice(terminal, profile);
	if (outside_leads(profile))
		text_put_outside(terminal, profile);
	text_put_hottest(terminal, profile);
	if (!outside_leads(profile))
		text_put_outside(terminal, profile);
}

/* The idle time of the lines that cannot be put down to a busy host. */
static double asleep_sec(const struct profile *profile)
{
	double seconds = 0;
	for (guint i = 0; i < profile->files->len; i++) {
		const GArray *lines = ((const struct source_file *)profile->files->pdata[i])->lines;
		for (guint at = 0; at < lines->len; at++) {
			const struct figures *figures =
				&g_array_index(lines, struct row, at).figures;
			seconds += figures->of[IDLE_SEC] - queued_sec(figures);
		}
	}
	return seconds;
}

/* CPU time and waiting are ranked apart. Waits come first if they took most of the run. */
static void put_time(struct terminal *terminal, const struct profile *profile)
{
	bool waits_lead = asleep_sec(profile) > MAX(figures_cpu_sec(&profile->totals),
						    profile->elapsed_sec / 2) &&
			  !terminal->style.weight.metrics;
	if (waits_lead)
		text_put_wait_tree(terminal, profile);
	else
		put_cpu(terminal, profile);
	text_put_waits(terminal, profile);
	text_put_awaits(terminal, profile);
	if (waits_lead)
		put_cpu(terminal, profile);
}

void text_report_write(const struct profile *profile, const struct report_style *style, FILE *out)
{
	struct terminal terminal = { .out = out, .style = *style };
	text_put_summary(&terminal, profile);
	put_findings(&terminal, profile);
	if (profile->is_heap_only) {
		text_put_heap(&terminal, profile->heap, false);
		return;
	}
	text_put_operations(&terminal, profile);
	put_time(&terminal, profile);
	text_put_memory(&terminal, profile);
	if (profile->heap)
		text_put_heap(&terminal, profile->heap, !style->text.full);
	text_put_gpu(&terminal, profile);
	text_put_compiled(&terminal, profile);
	text_put_native(&terminal, profile);
	put_imports(&terminal, profile);
	text_put_tasks(&terminal, profile);
	text_put_sources(&terminal, profile);
	if (style->text.min_percent > NOTABLE_PERCENT || style->text.min_mallocs ||
	    style->text.min_mb > NOTABLE_MB)
		terminal_paragraph(&terminal, INK_FAINT,
				   "What is under the given thresholds is left out here, but not "
				   "from the profile.");
	text_put_trust(&terminal, profile);
}
