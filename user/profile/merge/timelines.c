#include "profile/merge/timelines.h"

#define POINTS 100
#define MAX_SLICES 1000

/* A stretch of the epoch clock, and for a timeline the most that was held in it. */
struct stretch {
	double from_sec, to_sec;
	double mb;
};

/* An axis is made of these. */
struct axis_part {
	double from_sec, to_sec;
	double offset_sec; /* the length of the parts before it */
};

struct dated_slice {
	double from_sec, length_sec;
	struct time_slice slice;
};

struct timelines {
	GArray *inputs;     /* struct stretch: when each ran */
	GArray *axis;       /* struct axis_part: when any did, in order */
	GHashTable *points; /* a key -> an array of struct stretch */
	GHashTable *slices; /* the index of a thread -> an array of struct dated_slice */
	double longest_slice_sec;
};

struct timelines *timelines_create(void)
{
	struct timelines *timelines = g_new(struct timelines, 1);
	*timelines = (struct timelines){
		.inputs = g_array_new(FALSE, FALSE, sizeof(struct stretch)),
		.axis = g_array_new(FALSE, FALSE, sizeof(struct axis_part)),
		.points = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)g_array_unref),
		.slices = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
	};
	return timelines;
}

void timelines_destroy(struct timelines *timelines)
{
	g_array_unref(timelines->inputs);
	g_array_unref(timelines->axis);
	g_hash_table_unref(timelines->points);
	g_hash_table_unref(timelines->slices);
	g_free(timelines);
}

void timelines_add_input(struct timelines *timelines, const struct profile *input)
{
	struct stretch stretch = { .from_sec = input->start_epoch_sec,
				   .to_sec = input->start_epoch_sec + input->elapsed_sec };
	g_array_append_val(timelines->inputs, stretch);
}

static double end_offset(struct axis_part part)
{
	return part.offset_sec + (part.to_sec - part.from_sec);
}

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->from_sec,
		       ((const struct stretch *)right)->from_sec);
}

double timelines_close(struct timelines *timelines)
{
	GArray *stretches = timelines->inputs;
	struct axis_part part = { 0 };
	g_array_sort(stretches, earliest_first);
	for (guint i = 0; i < stretches->len; i++) {
		struct stretch next = g_array_index(stretches, struct stretch, i);
		if (i && next.from_sec <= part.to_sec) {
			part.to_sec = MAX(part.to_sec, next.to_sec);
			continue;
		}
		if (i)
			g_array_append_val(timelines->axis, part);
		part = (struct axis_part){ next.from_sec, next.to_sec, end_offset(part) };
	}
	g_array_append_val(timelines->axis, part);
	return end_offset(part);
}

bool timelines_any_start_together(const struct timelines *timelines)
{
	const GArray *sorted = timelines->inputs;
	for (guint i = 1; i < sorted->len; i++)
		if (g_array_index(sorted, struct stretch, i).from_sec ==
		    g_array_index(sorted, struct stretch, i - 1).from_sec)
			return true;
	return false;
}

/* Returns the place of a moment on the axis. */
static double on_axis(const GArray *axis, double epoch_sec)
{
	guint low = 0;
	for (guint high = axis->len; high - low > 1;) {
		guint middle = (low + high) / 2;
		if (g_array_index(axis, struct axis_part, middle).from_sec <= epoch_sec)
			low = middle;
		else
			high = middle;
	}
	const struct axis_part *part = &g_array_index(axis, struct axis_part, low);
	return part->offset_sec + (CLAMP(epoch_sec, part->from_sec, part->to_sec) - part->from_sec);
}

static guint bucket_at(double place_sec, double bucket_sec, guint buckets)
{
	return bucket_sec > 0 ? (guint)CLAMP(place_sec / bucket_sec, 0, buckets - 1) : 0;
}

static GArray *array_in(GHashTable *table, void *key, size_t element_size)
{
	GArray *array = g_array_new(FALSE, FALSE, (guint)element_size);
	g_hash_table_insert(table, key, array);
	return array;
}

void timelines_add_points(struct timelines *timelines, const char *key, const GArray *points,
			  const struct profile *input)
{
	if (!points || !points->len)
		return;
	GArray *kept = g_hash_table_lookup(timelines->points, key);
	kept = kept ? kept : array_in(timelines->points, g_strdup(key), sizeof(struct stretch));
	for (guint first = 0, end = 0; first < points->len; first = end) {
		struct point point = g_array_index(points, struct point, first);
		while (end < points->len && g_array_index(points, struct point, end).mb == point.mb)
			end++;
		double end_sec =
			end < points->len
				? (double)g_array_index(points, struct point, end).time_ns /
					  NS_PER_SEC
				: input->elapsed_sec;
		struct stretch stretch = { input->start_epoch_sec +
						   (double)point.time_ns / NS_PER_SEC,
					   input->start_epoch_sec + end_sec, point.mb };
		if (point.mb > 0)
			g_array_append_val(kept, stretch);
	}
}

GArray *timelines_points(const struct timelines *timelines, const char *key, double elapsed_sec)
{
	const GArray *axis = timelines->axis;
	const GArray *kept = g_hash_table_lookup(timelines->points, key);
	if (!kept)
		return NULL;
	double step_sec = elapsed_sec / POINTS;
	GArray *points = g_array_sized_new(FALSE, FALSE, sizeof(struct point), POINTS);
	for (guint i = 0; i < POINTS; i++) {
		struct point point = { .time_ns = (int64_t)MIN(i * step_sec * NS_PER_SEC, 1e18) };
		g_array_append_val(points, point);
	}
	for (guint i = 0; i < kept->len; i++) {
		struct stretch stretch = g_array_index(kept, struct stretch, i);
		/* One that starts or ends on a boundary does not reach past it. */
		double slack_sec = step_sec / 100;
		guint first =
			bucket_at(on_axis(axis, stretch.from_sec) + slack_sec, step_sec, POINTS);
		guint last = bucket_at(on_axis(axis, stretch.to_sec) - slack_sec, step_sec, POINTS);
		for (guint at = first; at <= MAX(first, last); at++) {
			double *mb = &g_array_index(points, struct point, at).mb;
			*mb = MAX(*mb, stretch.mb);
		}
	}
	return points;
}

void timelines_add_slices(struct timelines *timelines, guint thread, const struct task *task,
			  const struct profile *input, const guint *stacks)
{
	if (!task->slices || !task->slices->len || input->slice_sec <= 0)
		return;
	void *key = GUINT_TO_POINTER(thread);
	GArray *kept = g_hash_table_lookup(timelines->slices, key);
	kept = kept ? kept : array_in(timelines->slices, key, sizeof(struct dated_slice));
	timelines->longest_slice_sec = MAX(timelines->longest_slice_sec, input->slice_sec);
	for (guint i = 0; i < task->slices->len; i++) {
		double from_sec = ((double)task->first_slice + i) * input->slice_sec;
		struct dated_slice dated = {
			input->start_epoch_sec + from_sec,
			CLAMP(input->elapsed_sec - from_sec, 0, input->slice_sec),
			g_array_index(task->slices, struct time_slice, i),
		};
		if (dated.slice.stack >= 0)
			dated.slice.stack = (int32_t)stacks[dated.slice.stack];
		g_array_append_val(kept, dated);
	}
}

/* Shares a slice between the two new ones that it can lie across, which are no shorter. */
static void place_slice(struct time_slice *slices, const struct dated_slice *dated, double from_sec,
			double slice_sec)
{
	guint first = bucket_at(from_sec, slice_sec, MAX_SLICES);
	double over_sec = from_sec + dated->length_sec - (first + 1) * slice_sec;
	double later = over_sec > slice_sec / 100 ? MIN(over_sec / dated->length_sec, 1) : 0;
	for (guint side = 0; side < 2; side++) {
		struct time_slice *slice = &slices[MIN(first + side, MAX_SLICES - 1)];
		float share = (float)(side ? later : 1 - later);
		for (int activity = 0; activity < ACTIVITIES; activity++)
			slice->seconds[activity] += share * dated->slice.seconds[activity];
		if (dated->slice.stack >= 0 && share > (slice->stack < 0 ? 0 : 0.5))
			slice->stack = dated->slice.stack;
	}
}

static bool is_quiet(const struct time_slice *slice)
{
	for (int activity = 0; activity < ACTIVITIES; activity++)
		if (slice->seconds[activity] > 0)
			return false;
	return true;
}

static void finish_thread(struct task *thread, const GArray *kept, const GArray *axis,
			  double slice_sec)
{
	struct time_slice slices[MAX_SLICES];
	for (guint i = 0; i < MAX_SLICES; i++)
		slices[i] = (struct time_slice){ .stack = -1 };
	for (guint i = 0; i < kept->len; i++) {
		const struct dated_slice *dated = &g_array_index(kept, struct dated_slice, i);
		place_slice(slices, dated, on_axis(axis, dated->from_sec), slice_sec);
	}
	guint first = 0;
	guint end = MAX_SLICES;
	while (end && is_quiet(&slices[end - 1]))
		end--;
	while (first < end && is_quiet(&slices[first]))
		first++;
	thread->first_slice = first;
	thread->slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	g_array_append_vals(thread->slices, slices + first, end - first);
}

void timelines_fill_threads(const struct timelines *timelines, struct profile *sum)
{
	if (timelines->longest_slice_sec > 0)
		sum->slice_sec = MAX(timelines->longest_slice_sec, sum->elapsed_sec / MAX_SLICES);
	for (guint i = 0; i < sum->threads->len; i++) {
		const GArray *kept = g_hash_table_lookup(timelines->slices, GUINT_TO_POINTER(i));
		if (kept)
			finish_thread(&g_array_index(sum->threads, struct task, i), kept,
				      timelines->axis, sum->slice_sec);
	}
}
