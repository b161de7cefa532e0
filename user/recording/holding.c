#include "recording/holding.h"

#define SLICES 100
#define FIRST_SLICE_NS (NS_PER_MS / 4)
#define MIN_DRAWN_BYTES (128 << 10)

struct timeline {
	int64_t slice_ns;
	int64_t current;
	struct slice {
		int64_t least, most;
	} slices[SLICES];
};

/* Moves to the slice of `time_ns`, with `bytes` held all the way there. */
static void advance(struct timeline *timeline, int64_t time_ns, int64_t bytes)
{
	while (time_ns / timeline->slice_ns >= SLICES) {
		for (int64_t i = 0; i <= timeline->current; i += 2) {
			struct slice first = timeline->slices[i];
			struct slice second = timeline->slices[MIN(i + 1, timeline->current)];
			timeline->slices[i / 2] = (struct slice){ MIN(first.least, second.least),
								  MAX(first.most, second.most) };
		}
		timeline->current /= 2;
		timeline->slice_ns *= 2;
	}
	while (timeline->current < time_ns / timeline->slice_ns)
		timeline->slices[++timeline->current] = (struct slice){ bytes, bytes };
}

static void note_touched(struct holding *holding)
{
	holding->touched_peak_bytes =
		MAX(holding->touched_peak_bytes, holding->bytes - holding->watched_bytes);
}

void holding_revise(struct holding *holding, struct revision revision)
{
	holding->watched_bytes += revision.watched_bytes;
	holding->untouched_bytes += revision.untouched_bytes;
	if (revision.is_leaving)
		return;
	if (revision.born_ns <= holding->peak_ns)
		holding->untouched_at_peak_bytes += revision.untouched_bytes;
	note_touched(holding);
}

void holding_change(struct holding *holding, int64_t change, int64_t time_ns)
{
	/* Events from different CPUs may come slightly out of order. */
	time_ns = MAX(time_ns, holding->changed_ns);
	holding->byte_ns += (double)holding->bytes * (double)(time_ns - holding->changed_ns);
	holding->changed_ns = time_ns;
	int64_t before = holding->bytes;
	holding->bytes += change;
	if (holding->bytes > holding->peak_bytes) {
		holding->peak_bytes = holding->bytes;
		holding->peak_ns = time_ns;
		holding->untouched_at_peak_bytes = holding->untouched_bytes;
	}
	note_touched(holding);

	if (!holding->timeline) {
		if (holding->bytes < MIN_DRAWN_BYTES)
			return;
		holding->timeline = g_new0(struct timeline, 1);
		holding->timeline->slice_ns = FIRST_SLICE_NS;
		before = 0;
	}
	struct timeline *timeline = holding->timeline;
	advance(timeline, time_ns, before);
	struct slice *slice = &timeline->slices[timeline->current];
	*slice = (struct slice){ MIN(slice->least, holding->bytes),
				 MAX(slice->most, holding->bytes) };
}

void holding_clear(struct holding *holding)
{
	g_clear_pointer(&holding->timeline, g_free);
}

void holding_summarize(const struct holding *holding, int64_t end_ns, struct figures *figures)
{
	end_ns = MAX(MAX(end_ns, holding->changed_ns), 1);
	double area =
		holding->byte_ns + (double)holding->bytes * (double)(end_ns - holding->changed_ns);
	figures->of[PEAK_MB] = (double)holding->peak_bytes / BYTES_PER_MB;
	/* What it touched at any other time must not be hidden by an untouched peak. */
	int64_t untouched_bytes = MIN(holding->untouched_at_peak_bytes,
				      holding->peak_bytes - holding->touched_peak_bytes);
	figures->of[UNTOUCHED_MB] = (double)MAX(untouched_bytes, 0) / BYTES_PER_MB;
	figures->of[AVERAGE_MB] = MIN(area / (double)end_ns / BYTES_PER_MB, figures->of[PEAK_MB]);
}

static GArray *points_of(const struct holding *holding, int64_t end_ns, bool least)
{
	if (!holding->timeline)
		return NULL;
	struct timeline timeline = *holding->timeline;
	advance(&timeline, end_ns, holding->bytes);
	GArray *points = g_array_new(FALSE, FALSE, sizeof(struct point));
	for (int64_t i = 0; i <= timeline.current; i++) {
		int64_t bytes = least ? timeline.slices[i].least : timeline.slices[i].most;
		struct point point = { i * timeline.slice_ns, (double)bytes / BYTES_PER_MB };
		g_array_append_val(points, point);
	}
	return points;
}

GArray *holding_points(const struct holding *holding, int64_t end_ns)
{
	return points_of(holding, end_ns, false);
}

GArray *holding_floor(const struct holding *holding, int64_t end_ns)
{
	return points_of(holding, end_ns, true);
}
