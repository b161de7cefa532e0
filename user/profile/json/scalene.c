#include "profile/json/scalene.h"

#include <math.h>

#include "profile/json/stream.h"
#include "profile/stack_sums.h"

/* Scalene's own limits. */
#define MAX_SPELLED_STACKS 10000
#define MAX_TIMELINE_ENTRIES 100000
#define MAX_CPU_SAMPLES 500
/* Its shapes spell out every frame of every stack, at about 150 bytes each. */
#define MAX_FRAMES 100000
/* Imports leave thousands of deep stacks below this. Scalene sees nothing under 1 MB. */
#define SLIGHT_MB 0.1
/* A stack with less of its time on a CPU is taken to be waiting. */
#define BUSY_SHARE 0.02

static const struct frame no_frame = { .file = "", .function = NO_FRAMES };
static const struct frame other_stacks = { .file = "", .function = "[other stacks]" };

/* One of Scalene's arrays of pairs: frames, and their weight. */
struct shape {
	const char *key;
	stack_cut cut;
	double (*rank)(const struct figures *figures); /* 0 leaves a stack out */
	json_t *(*frame_json)(const struct frame *frame);
	json_t *(*weight_json)(const struct profile *profile, const struct figures *figures);
	double slight; /* a stack that ranks no higher is not worth spelling out */
};

static int without_native(const struct profile *profile, const struct stack *stack,
			  const void *context)
{
	guint depth = stack->frames->len;
	while (depth &&
	       profile_frame(profile, g_array_index(stack->frames, uint32_t, depth - 1))->native)
		depth--;
	return (int)depth;
}

/* Waiting stacks are kept even with no hits, since the timeline points to them. */
static double by_wall_time(const struct figures *figures)
{
	return figures_cpu_sec(figures) + figures->of[WAIT_SEC];
}

static double by_allocation(const struct figures *figures)
{
	return figures->of[MALLOC_MB];
}

static json_t *triple_json(const struct frame *frame)
{
	return json_pack("[ssI]", frame->file, frame->function, (json_int_t)frame->line);
}

static json_t *frame_json(const struct frame *frame)
{
	return json_pack("{ss ss ss so? sn so?}", "kind", frame->native ? "native" : "py",
			 "display_name", frame->function, "filename_or_module", frame->file, "line",
			 frame->native ? NULL : json_integer(frame->line), "ip", "offset",
			 frame->native ? figure_json((double)frame->offset) : NULL);
}

static json_t *ticks_json(const struct profile *profile, double seconds)
{
	return figure_json(round(seconds / profile->environment.sampling_period_sec));
}

static json_t *hits_json(const struct profile *profile, const struct figures *figures)
{
	return ticks_json(profile, figures_time_sec(figures));
}

static json_t *shares_json(const struct profile *profile, const struct figures *figures)
{
	return json_pack("[oooo]", hits_json(profile, figures),
			 figure_json(profile_percent(profile, figures->of[PYTHON_SEC]) / 100),
			 figure_json(profile_percent(profile, figures->of[NATIVE_SEC]) / 100),
			 figure_json(profile_percent(profile, figures_time_sec(figures)) / 100));
}

static json_t *allocation_json(const struct profile *profile, const struct figures *figures)
{
	return figure_json(figures->of[MALLOC_MB]);
}

static const struct shape python_shape = { "stacks",    without_native, figures_time_sec,
					   triple_json, shares_json,    0 };
static const struct shape combined_shape = { "combined_stacks", NULL,      by_wall_time,
					     frame_json,        hits_json, 0 };
static const struct shape memory_shape = { "memory_stacks", without_native,  by_allocation,
					   frame_json,      allocation_json, SLIGHT_MB };

static int heaviest_first(const void *left, const void *right, void *shape)
{
	double (*rank)(const struct figures *) = ((const struct shape *)shape)->rank;
	return COMPARE(rank(&((const struct stack_sum *)right)->figures),
		       rank(&((const struct stack_sum *)left)->figures));
}

/* `texts` keeps each frame's JSON by its index: a few frames make up most stacks. */
static void write_pair(const struct profile *profile, const struct shape *shape,
		       const struct stack_sum *sum, const struct frame *stand_in, GHashTable *texts,
		       FILE *out)
{
	fputs("[[", out);
	for (guint i = 0; i < sum->depth; i++) {
		char *text = g_hash_table_lookup(texts, GUINT_TO_POINTER(sum->frames[i]));
		if (!text) {
			text = json_text(shape->frame_json(profile_frame(profile, sum->frames[i])));
			g_hash_table_insert(texts, GUINT_TO_POINTER(sum->frames[i]), text);
		}
		fputs(i ? "," : "", out);
		fputs(text, out);
	}
	if (!sum->depth)
		put_json(out, "", shape->frame_json(stand_in));
	put_json(out, "],", shape->weight_json(profile, &sum->figures));
	fputc(']', out);
}

/* Returns the stacks that it wrote, in order. One more entry follows if any did not fit. */
static GArray *write_shape(const struct profile *profile, const struct shape *shape, FILE *out)
{
	GArray *sums = stack_sums(profile, shape->cut, NULL);
	g_array_sort_with_data(sums, heaviest_first, (void *)shape);
	fprintf(out, ",\n\"%s\":[", shape->key);
	g_autoptr(GHashTable) texts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct stack_sum rest = { 0 };
	guint written = 0;
	size_t frames = 0;
	for (guint i = 0; i < sums->len; i++) {
		const struct stack_sum *sum = &g_array_index(sums, struct stack_sum, i);
		frames += sum->depth;
		if (written + 1 < MAX_SPELLED_STACKS && frames <= MAX_FRAMES &&
		    shape->rank(&sum->figures) > shape->slight) {
			fputs(separator(written++), out);
			write_pair(profile, shape, sum, &no_frame, texts, out);
		} else {
			figures_add(&rest.figures, &sum->figures);
		}
	}
	if (shape->rank(&rest.figures) > 0) {
		fputs(separator(written), out);
		write_pair(profile, shape, &rest, &other_stacks, texts, out);
	}
	fputc(']', out);
	return g_array_set_size(sums, written);
}

/* A slice of a thread's timeline that has a stack. */
struct moment {
	uint64_t slice;
	uint32_t thread_id;
	const struct stack *stack;
};

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct moment *)left)->slice, ((const struct moment *)right)->slice);
}

static GArray *moments_of(const struct profile *profile)
{
	GArray *moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *thread = &g_array_index(profile->threads, struct task, i);
		for (guint at = 0; thread->slices && at < thread->slices->len; at++) {
			const struct time_slice *slice =
				&g_array_index(thread->slices, struct time_slice, at);
			if (slice->stack < 0)
				continue;
			struct moment moment = { (uint64_t)thread->first_slice + at, thread->id,
						 &g_array_index(profile->stacks, struct stack,
								slice->stack) };
			g_array_append_val(moments, moment);
		}
	}
	g_array_sort(moments, earliest_first);
	return moments;
}

/* Equal neighbours are not joined: Scalene's page ends a run at the next entry of any thread. */
static void write_timeline(const struct profile *profile, const GArray *combined, FILE *out)
{
	g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							      (GDestroyNotify)g_bytes_unref, NULL);
	for (guint i = 0; i < combined->len; i++) {
		const struct stack_sum *sum = &g_array_index(combined, struct stack_sum, i);
		g_hash_table_insert(indexes, frames_key(sum->frames, sum->depth),
				    GUINT_TO_POINTER(i));
	}
	g_autoptr(GArray) moments = moments_of(profile);
	guint stride = moments->len / MAX_TIMELINE_ENTRIES + 1;
	double run_sec = MAX(stride * profile->slice_sec, profile->environment.sampling_period_sec);
	fputs(",\n\"combined_stacks_timeline\":[", out);
	for (guint i = 0, written = 0; i < moments->len && written < MAX_TIMELINE_ENTRIES; i++) {
		const struct moment *moment = &g_array_index(moments, struct moment, i);
		if (moment->slice % stride || by_wall_time(&moment->stack->figures) <= 0)
			continue;
		g_autoptr(GBytes) key = frames_key((const uint32_t *)moment->stack->frames->data,
						   moment->stack->frames->len);
		void *index = NULL;
		if (!g_hash_table_lookup_extended(indexes, key, NULL, &index))
			index = GUINT_TO_POINTER(combined->len);
		put_json(out, separator(written++),
			 json_pack("{so sI so sI}", "t_sec",
				   figure_json((double)moment->slice * profile->slice_sec),
				   "stack_index", (json_int_t)GPOINTER_TO_UINT(index), "count",
				   ticks_json(profile, run_sec), "thread_id",
				   (json_int_t)moment->thread_id));
	}
	fputc(']', out);
}

void scalene_write_stacks(const struct profile *profile, FILE *out)
{
	g_array_unref(write_shape(profile, &python_shape, out));
	g_array_unref(write_shape(profile, &memory_shape, out));
	g_autoptr(GArray) combined = write_shape(profile, &combined_shape, out);
	write_timeline(profile, combined, out);
	if (profile->threads->len)
		fprintf(out, ",\n\"main_thread_id\":%u",
			g_array_index(profile->threads, struct task, 0).id);
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->line, ((const struct row *)right)->line);
}

static const struct row *function_row(const struct source_file *file, const struct frame *frame)
{
	for (guint i = file->functions->len; i-- > 0;) {
		const struct row *row = &g_array_index(file->functions, struct row, i);
		if (row->line <= frame->line && strcmp(row->name, frame->function) == 0)
			return row;
	}
	return NULL;
}

static void add_time(GHashTable *cpu_times, const struct row *row, double seconds)
{
	GArray *times = g_hash_table_lookup(cpu_times, row);
	if (!times) {
		times = g_array_new(FALSE, FALSE, sizeof(double));
		g_hash_table_insert(cpu_times, (void *)row, times);
	}
	g_array_append_val(times, seconds);
}

/* A stack was charged to its innermost frame that has a row. */
static void charge_time(GHashTable *cpu_times, const struct profile *profile, GHashTable *files,
			const struct moment *moment)
{
	double seconds = profile->start_monotonic_sec + (double)moment->slice * profile->slice_sec;
	const GArray *frames = moment->stack->frames;
	if (figures_cpu_sec(&moment->stack->figures) <=
	    BUSY_SHARE * by_wall_time(&moment->stack->figures))
		return;
	for (guint i = frames->len; i-- > 0;) {
		const struct frame *frame =
			profile_frame(profile, g_array_index(frames, uint32_t, i));
		const struct source_file *file = g_hash_table_lookup(files, frame->file);
		guint at = 0;
		if (!file ||
		    !g_array_binary_search(file->lines, &(struct row){ .line = frame->line },
					   compare_lines, &at))
			continue;
		add_time(cpu_times, &g_array_index(file->lines, struct row, at), seconds);
		const struct row *function = function_row(file, frame);
		if (function)
			add_time(cpu_times, function, seconds);
		return;
	}
}

GHashTable *scalene_cpu_times(const struct profile *profile)
{
	GHashTable *cpu_times =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint i = 0; i < profile->files->len; i++) {
		struct source_file *file = profile->files->pdata[i];
		g_hash_table_insert(files, file->path, file);
	}
	g_autoptr(GArray) moments = moments_of(profile);
	for (guint i = 0; i < moments->len; i++)
		charge_time(cpu_times, profile, files, &g_array_index(moments, struct moment, i));
	return cpu_times;
}

json_t *scalene_cpu_samples(GHashTable *cpu_times, const struct row *row)
{
	const GArray *times = g_hash_table_lookup(cpu_times, row);
	json_t *samples = json_array();
	size_t count = times ? MIN(times->len, MAX_CPU_SAMPLES) : 0;
	for (size_t i = 0; i < count; i++)
		json_array_append_new(
			samples, figure_json(g_array_index(times, double, i * times->len / count)));
	return samples;
}
