#include "report/findings.h"

#include "profile/file_names.h"
#include "profile/heap_leaders.h"
#include "report/heap_findings.h"
#include "report/incident_findings.h"
#include "report/text/columns.h"

#define MAX_LEAKS 3
#define MAX_CALLERS 3
/* A cause is worth a sentence from this share of the run, and this many seconds. */
#define NOTABLE_SHARE 0.1
#define NOTABLE_IMPORT_SHARE 0.25
#define NOTABLE_SEC 0.1
/* A line makes temporaries if it allocates this many times the most that it holds. */
#define TURNOVER 10
/* Faulting pages in and giving them back takes the kernel no longer than this. */
#define MOST_FAULT_SEC_PER_MB 0.002
#define TEMPORARIES_SHARE_OF_LINE 0.2
#define TEMPORARIES_SHARE 0.05

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

char *format_place(const struct profile *profile, const char *path, uint32_t line)
{
	SCOPED_FILE_NAMES *names = file_names_create(profile);
	return g_strdup_printf("%s:%u", file_name(names, path), line);
}

char *format_function(const char *name)
{
	g_autofree char *safe = printable(name);
	g_auto(GStrv) parts = g_strsplit(safe, ".<locals>", -1);
	return g_strjoinv("", parts);
}

char *format_command(const struct profile *profile)
{
	GString *command = g_string_new(NULL);
	for (guint i = 0; i < profile->command->len; i++) {
		const char *word = profile->command->pdata[i];
		g_string_append_printf(command, "%s%s", i ? " " : "", i ? word : base_name(word));
	}
	return g_string_free(command, FALSE);
}

/* Returns the place of the line that weighs the most and sets *row, or returns NULL. */
static char *heaviest_line(const struct profile *profile,
			   double (*weigh)(const struct figures *figures, enum metric metric),
			   enum metric metric, const struct row **row)
{
	const struct source_file *top_file = NULL;
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		for (guint at = 0; at < file->lines->len; at++) {
			const struct row *line = &g_array_index(file->lines, struct row, at);
			if (weigh(&line->figures, metric) >
			    (top_file ? weigh(&(*row)->figures, metric) : 0)) {
				top_file = file;
				*row = line;
			}
		}
	}
	return top_file ? format_place(profile, top_file->path, (*row)->line) : NULL;
}

static double figure_of(const struct figures *figures, enum metric metric)
{
	return figures->of[metric];
}

static char *top_line(const struct profile *profile, enum metric metric, const struct row **row)
{
	return heaviest_line(profile, figure_of, metric, row);
}

static bool is_notable(double seconds, double whole_sec, double share)
{
	return seconds >= NOTABLE_SEC && seconds >= share * whole_sec;
}

static bool is_listed(const struct profile *profile, const char *path)
{
	for (guint i = 0; i < profile->files->len; i++)
		if (strcmp(((const struct source_file *)profile->files->pdata[i])->path, path) == 0)
			return true;
	return false;
}

static void append_callers(GString *text, const struct profile *profile, const struct leak *leak)
{
	bool past_leak = false;
	unsigned shown = 0;
	for (guint i = leak->frames->len; i-- > 0 && shown < MAX_CALLERS;) {
		const struct frame *frame = &g_array_index(
			profile->frames, struct frame, g_array_index(leak->frames, uint32_t, i));
		if (frame->line == leak->line && strcmp(frame->file, leak->file) == 0) {
			past_leak = true;
		} else if (past_leak && is_listed(profile, frame->file)) {
			g_autofree char *place = format_place(profile, frame->file, frame->line);
			g_string_append_printf(text, "%s%s", shown++ ? " < " : ", called from ",
					       place);
		}
	}
}

static bool has_exact_rate(const struct profile *profile, const struct leak *leak)
{
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		const struct row *row = strcmp(file->path, leak->file) == 0
						? source_file_line(file, leak->line)
						: NULL;
		if (row && is_sampled_size(&row->figures, HELD_MB))
			return false;
	}
	return strcmp(leak->evidence, "blocks") == 0;
}

static const char *way_to_see_objects(const struct profile *profile)
{
	if (profile->trust.allocation_source == ALLOCATIONS_PRELOAD)
		return "";
	return profile->attached ? "; a launch sees small objects"
				 : "; --small-objects shows each object";
}

static void add_leaks(GPtrArray *findings, const struct profile *profile)
{
	for (guint i = 0; i < MIN(profile->leaks->len, MAX_LEAKS); i++) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		g_autofree char *place = format_place(profile, leak->file, leak->line);
		g_autofree char *rate = format_size(leak->mb_per_sec);
		GString *text = g_string_new(NULL);
		g_string_printf(text, "Likely leak: %s keeps %s%sB/s (likelihood %.2f)", place,
				has_exact_rate(profile, leak) ? "" : "~", rate, leak->likelihood);
		append_callers(text, profile, leak);
		g_string_append_c(text, '.');
		if (!leak_is_of_blocks(leak))
			g_string_append_printf(
				text,
				" It was seen only in steps of up to 1 MB, which can fall on a "
				"neighbouring line%s.",
				way_to_see_objects(profile));
		g_ptr_array_add(findings, g_string_free(text, FALSE));
	}
	if (profile->leaks->len > MAX_LEAKS)
		g_ptr_array_add(findings,
				g_strdup_printf("The JSON profile lists %u slower leaks as well.",
						profile->leaks->len - MAX_LEAKS));
}

static void add_growth(GPtrArray *findings, const struct profile *profile)
{
	bool has_holder = profile->heap && heap_growing_holder(profile->heap) != NO_HOLDER;
	if (profile->growth.mb_per_sec <= 0 || (has_holder && !profile->growth.candidates->len))
		return;
	g_autofree char *rate = format_size(profile->growth.mb_per_sec);
	if (profile_growth_is_unattributed(profile)) {
		g_ptr_array_add(findings, g_strdup_printf("Memory grows by ~%sB/s, in no block "
							  "that was seen, so no line can be named.",
							  rate));
		return;
	}
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Memory grows by ~%sB/s, but the evidence does not single out a line",
			rate);
	for (guint i = 0; i < profile->growth.candidates->len; i++) {
		const struct frame *candidate =
			&g_array_index(profile->growth.candidates, struct frame, i);
		g_autofree char *place = format_place(profile, candidate->file, candidate->line);
		g_string_append_printf(text, "%s%s", i ? ", " : ". Candidates: ", place);
	}
	g_string_append(text, profile->trust.allocation_source != ALLOCATIONS_PRELOAD &&
					      profile->trust.allocation_coverage < 1
				      ? ". Run with --exact to tell."
				      : ". A longer run may tell.");
	g_ptr_array_add(findings, g_string_free(text, FALSE));
}

static void add_heap(GPtrArray *findings, const struct profile *profile)
{
	const struct leak *fastest = (const struct leak *)profile->leaks->data;
	bool is_seen = profile->leaks->len && leak_is_of_blocks(fastest);
	g_autofree char *place =
		is_seen ? format_place(profile, fastest->file, fastest->line) : NULL;
	/* One look in the middle of a burst shows only what was being built. */
	if (profile->heap && (profile->heap->growth_sec > 0 || profile->is_heap_only ||
			      !heap_is_outdated(profile->heap, profile->resident.end_mb)))
		heap_findings_add(
			findings, profile->heap,
			(struct leaking_line){ place, is_seen ? fastest->mb_per_sec : 0 });
}

static void add_gil(GPtrArray *findings, const struct profile *profile)
{
	const struct row *row = NULL;
	g_autofree char *waiter = top_line(profile, GIL_WAIT_SEC, &row);
	/* What threads outside the scope waited, such as a notebook kernel's, is not the program's.
	 */
	double waited = profile->totals.of[GIL_WAIT_SEC] - profile->outside.of[GIL_WAIT_SEC];
	if (!waiter || !is_notable(waited, profile->elapsed_sec, NOTABLE_SHARE))
		return;
	g_autofree char *total = format_seconds(waited);
	g_autofree char *most = format_seconds(row->figures.of[GIL_WAIT_SEC]);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "GIL contention: threads waited %s for it, most at %s (%s).", total,
			waiter, most);
	g_autofree char *holder = top_line(profile, GIL_BLOCKING_SEC, &row);
	if (holder) {
		g_autofree char *caused =
			format_seconds(MIN(row->figures.of[GIL_BLOCKING_SEC], waited));
		g_string_append_printf(text, " %s held it for ~%s of that.", holder, caused);
	}
	g_ptr_array_add(findings, g_string_free(text, FALSE));
}

static void add_collection(GPtrArray *findings, const struct profile *profile)
{
	const double *total = profile->totals.of;
	const struct row *row = NULL;
	g_autofree char *place = top_line(profile, GC_SEC, &row);
	if (!place || !is_notable(total[GC_SEC], figures_cpu_sec(&profile->totals), NOTABLE_SHARE))
		return;
	const char *mark = profile->trust.is_estimate[GC_SEC] ? "~" : "";
	g_autofree char *seconds = format_seconds(total[GC_SEC]);
	g_autofree char *longest = format_seconds(total[GC_MAX_PAUSE_SEC]);
	double outside_sec = profile->outside.of[GC_SEC];
	bool is_outside = outside_sec > total[GC_SEC] / 2;
	g_autofree char *most = format_seconds(is_outside ? outside_sec : row->figures.of[GC_SEC]);
	g_ptr_array_add(
		findings,
		g_strdup_printf(
			"Garbage collection took %s%s in %.0f collections, the longest %s%s, "
			"most %s%s (%s).",
			mark, seconds, total[GC_COUNT], mark, longest,
			is_outside ? "outside the scope" : "at ", is_outside ? "" : place, most));
}

static void add_copying(GPtrArray *findings, const struct profile *profile)
{
	const struct row *row = NULL;
	g_autofree char *place = top_line(profile, COPY_SEC, &row);
	if (!place || !is_notable(profile->totals.of[COPY_SEC], figures_cpu_sec(&profile->totals),
				  NOTABLE_SHARE))
		return;
	g_autofree char *total = format_seconds(profile->totals.of[COPY_SEC]);
	g_autofree char *most = format_seconds(row->figures.of[COPY_SEC]);
	g_autofree char *size = format_marked_size(profile, &row->figures, COPY_MB);
	bool has_size = row->figures.of[COPY_MB] >= NOTABLE_MB;
	g_ptr_array_add(findings, g_strdup_printf("Copying memory took %s, most at %s (%s%s%s).",
						  total, place, most, has_size ? " for " : "",
						  has_size ? size : ""));
}

/* Large temporaries cost little in malloc, and much in the faults that follow. 0 if they are not
 * why. */
static double refault_sec(const double *of)
{
	return of[RESIDENT_MB] >= TURNOVER * of[PEAK_MB] &&
			       of[MALLOC_MB] >= TURNOVER * of[PEAK_MB] && of[PEAK_MB] > 0 &&
			       of[KERNEL_SEC] <= MOST_FAULT_SEC_PER_MB * of[RESIDENT_MB]
		       ? of[KERNEL_SEC]
		       : 0;
}

/* 0 unless that is much of the line's time. */
static double temporaries_sec(const struct figures *figures)
{
	const double *of = figures->of;
	double cpu_sec = figures_cpu_sec(figures);
	double seconds = MIN(of[ALLOCATOR_SEC] + refault_sec(of), cpu_sec);
	return of[MALLOC_MB] > TURNOVER * of[PEAK_MB] &&
			       seconds >= TEMPORARIES_SHARE_OF_LINE * cpu_sec
		       ? seconds
		       : 0;
}

static double weigh_temporaries(const struct figures *figures, enum metric unused)
{
	return temporaries_sec(figures);
}

static void add_temporaries(GPtrArray *findings, const struct profile *profile)
{
	const struct row *row = NULL;
	g_autofree char *place = heaviest_line(profile, weigh_temporaries, 0, &row);
	if (!place || !is_notable(temporaries_sec(&row->figures), figures_cpu_sec(&profile->totals),
				  TEMPORARIES_SHARE))
		return;
	const double *of = row->figures.of;
	g_autofree char *cpu = format_seconds(figures_cpu_sec(&row->figures));
	g_autofree char *allocated = format_marked_size(profile, &row->figures, MALLOC_MB);
	g_autofree char *peak = format_marked_size(profile, &row->figures, PEAK_MB);
	g_autofree char *in_allocator = format_seconds(of[ALLOCATOR_SEC]);
	g_autofree char *in_kernel = format_seconds(of[KERNEL_SEC]);
	g_autofree char *faulted = format_size(of[RESIDENT_MB]);
	GString *text = g_string_new(NULL);
	g_string_printf(text,
			"Temporaries: %s allocates %s and holds at most %s. Of its %s on a CPU, ",
			place, allocated, peak, cpu);
	bool refaults = refault_sec(of) >= NOTABLE_SHARE * temporaries_sec(&row->figures);
	bool allocates = of[ALLOCATOR_SEC] >= NOTABLE_SHARE * temporaries_sec(&row->figures);
	if (allocates)
		g_string_append_printf(text, "%s is in malloc and free%s", in_allocator,
				       refaults ? ", and " : "");
	if (refaults)
		g_string_append_printf(text,
				       "%s is in the kernel, which gave it ~%s of fresh pages",
				       in_kernel, faulted);
	g_string_append_c(text, '.');
	g_ptr_array_add(findings, g_string_free(text, FALSE));
}

/* Imports are summed over processes, so their lives are too. Each lasts as its longest thread. */
static double process_seconds(const struct profile *profile)
{
	g_autofree double *lives = g_new0(double, profile->processes->len);
	double sum = 0;
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *thread = &g_array_index(profile->threads, struct task, i);
		double life = figures_cpu_sec(&thread->figures) + thread->figures.of[WAIT_SEC];
		sum += MAX(life - lives[thread->process], 0);
		lives[thread->process] = MAX(life, lives[thread->process]);
	}
	return MAX(sum, profile->elapsed_sec);
}

static void add_import(GPtrArray *findings, const struct profile *profile)
{
	const struct import *slowest = (const struct import *)profile->imports->data;
	if (!profile->imports->len ||
	    !is_notable(slowest->total_sec, process_seconds(profile), NOTABLE_IMPORT_SHARE))
		return;
	const struct row *row = NULL;
	g_autofree char *place = top_line(profile, IMPORT_SEC, &row);
	g_autofree char *seconds = format_seconds(slowest->total_sec);
	g_autofree char *where =
		g_strdup_printf(" in all, over %u processes", profile->processes->len);
	g_ptr_array_add(findings, g_strdup_printf("Importing %s took %s%s%s%s.", slowest->module,
						  seconds, profile->processes->len > 1 ? where : "",
						  place ? "; the slowest import line is " : "",
						  place ? place : ""));
}

GPtrArray *findings_of(const struct profile *profile)
{
	GPtrArray *findings = g_ptr_array_new_with_free_func(g_free);
	incident_findings_add_deaths(findings, profile);
	add_leaks(findings, profile);
	add_growth(findings, profile);
	add_heap(findings, profile);
	incident_findings_add_pauses(findings, profile);
	add_gil(findings, profile);
	add_collection(findings, profile);
	add_copying(findings, profile);
	add_temporaries(findings, profile);
	add_import(findings, profile);
	return findings;
}
