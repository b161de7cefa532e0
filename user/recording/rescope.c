#include "recording/rescope.h"

#include <jansson.h>
#include <math.h>

#include "profile/functions.h"
#include "profile/order.h"
#include "recording/local_sources.h"
#include "recording/recorded_files.h"
#include "recording/summary/rounding.h"

/* Each saved stack is rounded, so their sum is a little off its row's. */
#define ROUNDING 0.002
/* Bounds the search back from a line for the function that it is in. */
#define MAX_INNER_FUNCTIONS 200

struct new_file {
	GPtrArray *frames;             /* const struct frame: all that are in it */
	const struct source_file *old; /* or NULL */
	struct source_file *file;      /* NULL until it is charged */
	GHashTable *lowest_lines;      /* function name -> the lowest line that it was seen on */
	GHashTable *lines;             /* line number -> position in file->lines */
	GHashTable *functions;         /* "LINE NAME" -> position in file->functions */
};

struct rescoping {
	struct profile *profile;
	enum standing *standings; /* for each frame */
	uint32_t *first_lines;    /* for each frame, that of its function; 0 until needed */
	GHashTable *files;        /* path -> struct new_file */
	size_t room_bytes, room_lines;
	bool lost_memory, lost_awaits, lost_leaves;
};

static void new_file_destroy(void *data)
{
	struct new_file *file = data;
	g_ptr_array_unref(file->frames);
	g_hash_table_unref(file->lowest_lines);
	g_hash_table_unref(file->lines);
	g_hash_table_unref(file->functions);
	g_free(file);
}

static void judge_frames(struct rescoping *work, const struct scope *scope,
			 const GPtrArray *old_files)
{
	const struct profile *profile = work->profile;
	g_autofree char *launchers =
		profile->command->len ? g_path_get_dirname(profile->command->pdata[0]) : NULL;
	for (guint i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile_frame(profile, i);
		work->standings[i] = EXCLUDED;
		if (frame->native || !frame->line || frame->line > MAX_SOURCE_LINES)
			continue;
		work->standings[i] =
			scope_fit(scope, &profile->installed, frame->file,
				  scope_judge(scope, frame->file, frame->function, launchers));
		struct new_file *file = g_hash_table_lookup(work->files, frame->file);
		if (!file) {
			file = g_new(struct new_file, 1);
			*file = (struct new_file){
				.frames = g_ptr_array_new(),
				.lowest_lines = g_hash_table_new(g_str_hash, g_str_equal),
				.lines = g_hash_table_new(NULL, NULL),
				.functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								   NULL),
			};
			g_hash_table_insert(work->files, frame->file, file);
		}
		g_ptr_array_add(file->frames, (void *)frame);
		guint lowest =
			GPOINTER_TO_UINT(g_hash_table_lookup(file->lowest_lines, frame->function));
		if (!lowest || frame->line < lowest)
			g_hash_table_insert(file->lowest_lines, frame->function,
					    GUINT_TO_POINTER(frame->line));
	}
	for (guint i = 0; i < old_files->len; i++) {
		const struct source_file *old = old_files->pdata[i];
		struct new_file *file = g_hash_table_lookup(work->files, old->path);
		if (file)
			file->old = old;
	}
}

static uint32_t frame_at(const struct stack *stack, int depth)
{
	return g_array_index(stack->frames, uint32_t, depth);
}

/* The depth of the innermost frame that stands best, or -1. */
static int best_depth(const struct rescoping *work, const struct stack *stack,
		      enum standing *standing)
{
	int best = -1;
	*standing = EXCLUDED;
	for (int depth = (int)stack->frames->len; depth-- > 0;) {
		if (work->standings[frame_at(stack, depth)] < *standing) {
			*standing = work->standings[frame_at(stack, depth)];
			best = depth;
		}
	}
	return best;
}

static struct scope_shares measure_shares(const struct rescoping *work)
{
	struct scope_shares shares = { 0 };
	for (guint i = 0; i < work->profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(work->profile->stacks, struct stack, i);
		enum standing standing = EXCLUDED;
		best_depth(work, stack, &standing);
		if (stack->frames->len && !profile_frame(work->profile, frame_at(stack, 0))->native)
			*(standing_is_in_scope(standing) ? &shares.inside_sec
							 : &shares.beyond_sec) +=
				figures_time_sec(&stack->figures);
	}
	return shares;
}

/* Returns NULL if there is no room for the frame's line. */
static struct new_file *file_for(struct rescoping *work, const struct frame *frame)
{
	struct new_file *file = g_hash_table_lookup(work->files, frame->file);
	if (!file->file) {
		file->file = profile_add_file(work->profile, frame->file);
		if (file->old) {
			strings_extend(file->file->text, file->old->text);
			file->file->warning = g_strdup(file->old->warning);
		} else {
			local_source_read(file->file, file->frames, &work->room_bytes);
		}
		work->room_lines -= MIN(file->file->text->len, work->room_lines);
		work->room_bytes = work->room_lines ? work->room_bytes : 0;
	}
	GPtrArray *text = file->file->text;
	size_t blanks = frame->line - MIN(frame->line, text->len);
	if (blanks > MIN(work->room_lines, MAX_BLANK_LINES))
		return NULL;
	work->room_lines -= blanks;
	while (text->len < frame->line)
		g_ptr_array_add(text, g_strdup("\n"));
	return file;
}

/* The nearest function of this name that the old profile has at or before a line, or NULL. */
static const struct row *old_function(const struct source_file *old, const char *name,
				      uint32_t line)
{
	guint low = 0;
	for (guint high = old ? old->functions->len : 0; low < high;) {
		guint middle = (low + high) / 2;
		if (g_array_index(old->functions, struct row, middle).line <= line)
			low = middle + 1;
		else
			high = middle;
	}
	for (guint i = low; i-- > 0 && low - i <= MAX_INNER_FUNCTIONS;) {
		const struct row *row = &g_array_index(old->functions, struct row, i);
		if (row->line <= line && strcmp(row->name, name) == 0)
			return row;
	}
	return NULL;
}

/* Frames do not say where their function begins. */
static uint32_t find_first_line(const struct new_file *file, const struct frame *frame)
{
	const struct row *old = old_function(file->old, frame->function, frame->line);
	uint32_t line = old ? old->line : frame_definition_line(file->file, frame);
	return line ? line
		    : GPOINTER_TO_UINT(g_hash_table_lookup(file->lowest_lines, frame->function));
}

/* A new row is all zero. */
static struct row *row_for(GArray *rows, GHashTable *positions, void *key)
{
	guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
	if (!position)
		position = g_array_set_size(rows, rows->len + 1)->len;
	g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
	return &g_array_index(rows, struct row, position - 1);
}

static void charge_function(struct rescoping *work, const struct stack *stack, int charged)
{
	const struct frame *inner = profile_frame(work->profile, frame_at(stack, charged));
	for (int depth = charged; depth >= 0; depth--) {
		uint32_t index = frame_at(stack, depth);
		const struct frame *frame = profile_frame(work->profile, index);
		if (strcmp(frame->file, inner->file) != 0 || frame_is_part_of(frame, inner))
			continue;
		bool has_line = !frame->native && frame->line && frame->line <= MAX_SOURCE_LINES;
		struct new_file *file = has_line ? file_for(work, frame) : NULL;
		if (!file || strcmp(frame->function, MODULE_LEVEL) == 0)
			return;
		if (!work->first_lines[index])
			work->first_lines[index] = find_first_line(file, frame);
		struct row *row = row_for(
			file->file->functions, file->functions,
			g_strdup_printf("%u %s", work->first_lines[index], frame->function));
		row->line = work->first_lines[index];
		row->name = row->name ? row->name : g_strdup(frame->function);
		figures_add(&row->figures, &stack->figures);
		return;
	}
}

/* Returns whether it went to a line. */
static bool charge(struct rescoping *work, const struct stack *stack)
{
	enum standing standing = EXCLUDED;
	int depth = best_depth(work, stack, &standing);
	if (depth < 0 || !has_figures(&stack->figures) ||
	    !(standing_is_in_scope(standing) || work->profile->trust.scope_widened))
		return false;
	const struct frame *frame = profile_frame(work->profile, frame_at(stack, depth));
	struct new_file *file = file_for(work, frame);
	if (!file)
		return false;
	struct row *row = row_for(file->file->lines, file->lines, GUINT_TO_POINTER(frame->line));
	row->line = frame->line;
	figures_add(&row->figures, &stack->figures);
	charge_function(work, stack, depth);
	return true;
}

static bool is_same(const struct figures *now, const struct figures *before, enum metric metric)
{
	return fabs(now->of[metric] - before->of[metric]) <= ROUNDING;
}

static bool has_same_memory(const struct figures *now, const struct figures *before)
{
	return is_same(now, before, MALLOC_MB) && is_same(now, before, HELD_MB) &&
	       is_same(now, before, AT_PEAK_MB) && is_same(now, before, RESIDENT_MB);
}

/* Gives a row what no stack has, as far as it has the same stacks as before. */
static void carry_over(struct rescoping *work, struct row *row, const struct row *old)
{
	static const struct row none;
	old = old ? old : &none;
	row->figures = rounded(row->figures);
	double *of = row->figures.of;
	if (has_same_memory(&row->figures, &old->figures)) {
		of[PEAK_MB] = old->figures.of[PEAK_MB];
		of[UNTOUCHED_MB] = old->figures.of[UNTOUCHED_MB];
		of[AVERAGE_MB] = old->figures.of[AVERAGE_MB];
		row->held = old->held ? g_array_ref(old->held) : NULL;
	} else {
		/* Several processes need not have held theirs at once. */
		of[PEAK_MB] =
			MAX(of[AT_PEAK_MB], work->profile->processes->len == 1 ? of[HELD_MB] : 0);
		work->lost_memory = true;
	}
	if (is_same(&row->figures, &old->figures, AWAIT_SEC)) {
		of[AWAIT_PEAK_TASKS] = old->figures.of[AWAIT_PEAK_TASKS];
		of[AWAIT_MEAN_TASKS] = old->figures.of[AWAIT_MEAN_TASKS];
		row->task_names = old->task_names ? g_ptr_array_ref(old->task_names) : NULL;
	} else {
		work->lost_awaits = true;
	}
	if (is_same(&row->figures, &old->figures, NATIVE_SEC))
		row->native_leaves = old->native_leaves ? g_array_ref(old->native_leaves) : NULL;
	else
		work->lost_leaves = true;
}

static void carry_rows_over(struct rescoping *work, const struct new_file *file)
{
	for (guint i = 0; i < file->file->lines->len; i++) {
		struct row *row = &g_array_index(file->file->lines, struct row, i);
		carry_over(work, row, file->old ? source_file_line(file->old, row->line) : NULL);
	}
	for (guint i = 0; i < file->file->functions->len; i++) {
		struct row *row = &g_array_index(file->file->functions, struct row, i);
		carry_over(work, row, old_function(file->old, row->name, row->line));
	}
}

/* The rows must be in order. */
static bool keeps_memory(const struct rescoping *work, const char *path, uint64_t line)
{
	const struct new_file *file = g_hash_table_lookup(work->files, path);
	if (!file || !file->file || !file->old)
		return false;
	const struct row *now = source_file_line(file->file, (uint32_t)line);
	const struct row *before = source_file_line(file->old, (uint32_t)line);
	return now && before && has_same_memory(&now->figures, &before->figures);
}

/* These were judged from what lines held over time, which stacks do not have. */
static void drop_verdicts(const struct rescoping *work)
{
	struct profile *profile = work->profile;
	for (guint i = profile->leaks->len; i-- > 0;) {
		const struct leak *leak = &g_array_index(profile->leaks, struct leak, i);
		if (keeps_memory(work, leak->file, leak->line))
			continue;
		profile_add_note(profile, "In the scope that was recorded, %s:%u is a likely leak.",
				 leak->file, leak->line);
		g_array_remove_index(profile->leaks, i);
	}
	if (profile->peak_file && !keeps_memory(work, profile->peak_file, profile->peak_line)) {
		g_clear_pointer(&profile->peak_file, g_free);
		profile->peak_python_fraction = 0;
	}
	if (profile->runs)
		profile_add_note(profile, "The figures of each run of --repeat cannot be charged "
					  "again, and are left out.");
	g_clear_pointer(&profile->runs, json_decref);
}

static void add_notes(const struct rescoping *work)
{
	struct profile *profile = work->profile;
	profile->trust.is_lower_bound[PEAK_MB] |= work->lost_memory;
	g_autofree char *missing = g_strconcat(
		work->lost_memory ? ", peaks (now lower bounds), leaks, timelines, untouched memory"
				  : "",
		work->lost_awaits ? ", counts and names of tasks" : "",
		work->lost_leaves ? ", native functions" : "", NULL);
	if (missing[0])
		profile_add_note(
			profile,
			"The saved stacks were charged to another scope. For the lines that "
			"changed, these could not be redone:%s.",
			missing + 1);
	if (missing[0] && (profile->stalls->len || profile->growth.candidates->len))
		profile_add_note(
			profile,
			"Stalls and growth are on their lines in the scope that was recorded.");
	for (guint i = 0; i < profile->trust.losses->len; i++) {
		const struct loss *loss = &g_array_index(profile->trust.losses, struct loss, i);
		if (loss->count && strcmp(loss->cause, "stacks_shortened") == 0)
			profile_add_note(profile, "Some stacks were saved with only the frame that "
						  "was charged, and can go to no other.");
	}
}

void profile_rescope(struct profile *profile, const struct scope *scope)
{
	g_autoptr(GPtrArray) old_files = profile_take_files(profile);
	g_autofree enum standing *standings = g_new(enum standing, profile->frames->len + 1);
	g_autofree uint32_t *first_lines = g_new0(uint32_t, profile->frames->len + 1);
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, new_file_destroy);
	struct rescoping work = { .profile = profile,
				  .standings = standings,
				  .first_lines = first_lines,
				  .files = files,
				  .room_bytes = MAX_SOURCE_BYTES_IN_ALL,
				  .room_lines = MAX_SOURCE_LINES_IN_ALL };
	judge_frames(&work, scope, old_files);
	scope_remove_notes(profile);
	profile->trust.scope_widened = scope_widens(scope, measure_shares(&work), profile);

	struct row outside = { 0 };
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (!charge(&work, stack))
			figures_add(&outside.figures, &stack->figures);
	}
	FOR_EACH_VALUE (const struct new_file, file, files)
		if (file->file)
			carry_rows_over(&work, file);
	carry_over(&work, &outside, &(struct row){ .figures = profile->outside });
	profile->outside = outside.figures;
	profile_sort_files(profile);
	add_notes(&work);
	drop_verdicts(&work);
}
