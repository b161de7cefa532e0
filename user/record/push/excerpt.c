#include "record/push/excerpt.h"

#include "profile/packages.h"
#include "record/push/labels.h"

/* The most that these take in a pprof, beside their text. */
#define FRAME_BYTES 44
#define STACK_BYTES 36
#define INDEX_BYTES 2
/* For the header, the labels, our own frames and one last stack for each operation. */
#define RESERVED_BYTES 12000
/* The rest is for the stacks that keep only their line. */
#define WHOLE_STACKS_BYTES (MAX_EXCERPT_BYTES / 4 * 3)

#define MAX_PYROSCOPE_SAMPLES 16000
G_STATIC_ASSERT(MAX_EXCERPT_BYTES / STACK_BYTES < MAX_PYROSCOPE_SAMPLES);
G_STATIC_ASSERT(MAX_EXCERPT_BYTES / FRAME_BYTES < 1 << 7 * INDEX_BYTES);

/* Our own frames are numbered on from the profile's. */
enum own_frame {
	FRAME_NONE,
	FRAME_UNATTRIBUTED,
	FRAME_OTHER,
	FRAME_OUTER,
	OWN_FRAMES
};
static const char *const own_frame_names[OWN_FRAMES] = { NO_FRAMES, UNATTRIBUTED_FRAME,
							 OTHER_STACKS_FRAME, OUTER_FRAMES_FRAME };

/* A stack, summed over threads. */
struct entry {
	const GArray *frames;
	uint32_t operation; /* the excerpt's */
	double amount;
};

struct maker {
	const struct profile *profile;
	struct weight weight;
	struct profile *excerpt;
	uint32_t *frames;     /* for each of the profile's, 1 + its index in the excerpt; or 0 */
	uint32_t *operations; /* for each value of stack->operation, the excerpt's */
	GHashTable *stacks;   /* from frames and operation to 1 + an index in the excerpt */
	GHashTable *files;    /* whose names are paid for */
	size_t bytes;
};

static GHashTable *new_stack_table(void)
{
	return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				     NULL);
}

static GBytes *stack_key(const GArray *frames, uint32_t operation)
{
	uint32_t *words = g_new(uint32_t, frames->len + 1);
	words[0] = operation;
	for (guint i = 0; i < frames->len; i++)
		words[i + 1] = g_array_index(frames, uint32_t, i);
	return g_bytes_new_take(words, (frames->len + 1) * sizeof(*words));
}

static int compare_heaviest_first(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)b)->amount, ((const struct entry *)a)->amount);
}

static uint32_t add_operation(struct maker *maker, enum operation_kind kind, const char *name)
{
	struct operation operation = { .kind = kind, .name = label_text(name) };
	maker->bytes += strlen(operation.name);
	g_array_append_val(maker->excerpt->operations, operation);
	return maker->excerpt->operations->len;
}

static void choose_operations(struct maker *maker)
{
	const struct profile *profile = maker->profile;
	g_autoptr(GArray) ranked = g_array_new(FALSE, TRUE, sizeof(struct entry));
	g_array_set_size(ranked, profile->operations->len);
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		if (!stack->operation)
			continue;
		struct entry *entry = &g_array_index(ranked, struct entry, stack->operation - 1);
		entry->operation = stack->operation;
		entry->amount += weight_of(maker->weight, &stack->figures);
	}
	g_array_sort(ranked, compare_heaviest_first);

	uint32_t further[OPERATION_KINDS] = { 0 };
	for (guint i = 0; i < ranked->len && g_array_index(ranked, struct entry, i).amount > 0;
	     i++) {
		uint32_t number = g_array_index(ranked, struct entry, i).operation;
		const struct operation *operation =
			&g_array_index(profile->operations, struct operation, number - 1);
		enum operation_kind kind = operation->kind;
		bool is_named = i < MAX_EXCERPT_OPERATIONS &&
				strcmp(operation->name, FURTHER_OPERATIONS) != 0;
		if (!is_named && !further[kind])
			further[kind] = add_operation(maker, kind, FURTHER_OPERATIONS);
		maker->operations[number] =
			is_named ? add_operation(maker, kind, operation->name) : further[kind];
	}
}

static GArray *sum_over_threads(const struct maker *maker)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GHashTable) places = new_stack_table();
	for (guint i = 0; i < maker->profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(maker->profile->stacks, struct stack, i);
		struct entry entry = { stack->frames, maker->operations[stack->operation],
				       weight_of(maker->weight, &stack->figures) };
		if (entry.amount <= 0)
			continue;
		g_autoptr(GBytes) key = stack_key(entry.frames, entry.operation);
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
		if (place) {
			g_array_index(entries, struct entry, place - 1).amount += entry.amount;
		} else {
			g_array_append_val(entries, entry);
			g_hash_table_insert(places, g_steal_pointer(&key),
					    GUINT_TO_POINTER(entries->len));
		}
	}
	g_array_sort(entries, compare_heaviest_first);
	return entries;
}

/* A library's path begins at its package, so that the name is the same on every host. */
static struct frame named_frame(const struct maker *maker, uint32_t index)
{
	guint count = maker->profile->frames->len;
	if (index >= count)
		return (struct frame){ .file = g_strdup(""),
				       .function = g_strdup(own_frame_names[index - count]) };
	const struct frame *frame = profile_frame(maker->profile, index);
	const char *in_library = path_in_library(frame->file);
	g_autofree char *function = label_text(frame->function);
	g_autofree char *file = label_text(in_library ? in_library : frame->file);
	return (struct frame){
		.file = label_text(frame->file),
		.function = frame->line ? g_strdup_printf("%s (%s:%u)", function, file, frame->line)
					: g_strdup_printf("%s (%s)", function, file),
		.line = frame->line,
	};
}

/* Returns false if a new frame would take the excerpt past `limit`. */
static bool add_frame(struct maker *maker, uint32_t index, size_t limit)
{
	if (maker->frames[index])
		return true;
	struct frame frame = named_frame(maker, index);
	size_t bytes = FRAME_BYTES + strlen(frame.function) +
		       (g_hash_table_contains(maker->files, frame.file) ? 0 : strlen(frame.file));
	if (maker->bytes + bytes > limit) {
		g_free(frame.file);
		g_free(frame.function);
		return false;
	}
	maker->bytes += bytes;
	g_hash_table_add(maker->files, frame.file);
	g_array_append_val(maker->excerpt->frames, frame);
	maker->frames[index] = maker->excerpt->frames->len;
	return true;
}

/* `frames` stand for the entry's own. Returns false if there is no room for them. */
static bool add_stack(struct maker *maker, const GArray *frames, const struct entry *entry,
		      size_t limit)
{
	GArray *stacks = maker->excerpt->stacks;
	g_autoptr(GBytes) key = stack_key(frames, entry->operation);
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(maker->stacks, key));
	if (!place) {
		size_t bytes = STACK_BYTES + INDEX_BYTES * frames->len;
		if (maker->bytes + bytes > limit)
			return false;
		for (guint i = 0; i < frames->len; i++)
			if (!add_frame(maker, g_array_index(frames, uint32_t, i), limit - bytes))
				return false;
		struct stack stack = { .operation = entry->operation,
				       .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
		for (guint i = 0; i < frames->len; i++) {
			uint32_t index = maker->frames[g_array_index(frames, uint32_t, i)] - 1;
			g_array_append_val(stack.frames, index);
		}
		maker->bytes += bytes;
		g_array_append_val(stacks, stack);
		place = stacks->len;
		g_hash_table_insert(maker->stacks, g_steal_pointer(&key), GUINT_TO_POINTER(place));
	}
	g_array_index(stacks, struct stack, place - 1).figures.of[weight_metric(maker->weight)] +=
		entry->amount;
	return true;
}

static void start_with(const struct maker *maker, GArray *frames, enum own_frame own)
{
	g_array_set_size(frames, 1);
	g_array_index(frames, uint32_t, 0) = maker->profile->frames->len + own;
}

static bool add_whole(struct maker *maker, const struct entry *entry, GArray *scratch)
{
	guint depth = entry->frames->len;
	if (depth && depth <= MAX_EXCERPT_DEPTH)
		return add_stack(maker, entry->frames, entry, WHOLE_STACKS_BYTES);
	start_with(maker, scratch, depth ? FRAME_OUTER : FRAME_NONE);
	if (depth)
		g_array_append_vals(
			scratch,
			&g_array_index(entry->frames, uint32_t, depth - (MAX_EXCERPT_DEPTH - 1)),
			MAX_EXCERPT_DEPTH - 1);
	return add_stack(maker, scratch, entry, WHOLE_STACKS_BYTES);
}

static void add_folded(struct maker *maker, const struct entry *entry, GArray *scratch)
{
	const uint32_t *frames = (const uint32_t *)entry->frames->data;
	guint depth = entry->frames->len;
	while (depth && profile_frame(maker->profile, frames[depth - 1])->native)
		depth--;
	start_with(maker, scratch, FRAME_OTHER);
	if (depth) {
		g_array_append_val(scratch, frames[depth - 1]);
		if (add_stack(maker, scratch, entry, MAX_EXCERPT_BYTES))
			return;
	}
	g_array_set_size(scratch, 1);
	add_stack(maker, scratch, entry, SIZE_MAX);
}

struct profile *excerpt_create(const struct profile *profile, struct weight weight)
{
	g_autofree uint32_t *frames = g_new0(uint32_t, profile->frames->len + OWN_FRAMES);
	g_autofree uint32_t *operations = g_new0(uint32_t, profile->operations->len + 1);
	g_autoptr(GHashTable) stacks = new_stack_table();
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	struct profile *excerpt = profile_create();
	excerpt->start_epoch_sec = profile->start_epoch_sec;
	excerpt->elapsed_sec = profile->elapsed_sec;
	excerpt->environment.sampling_period_sec = profile->environment.sampling_period_sec;
	struct maker maker = { profile,    weight, excerpt, frames,
			       operations, stacks, files,   RESERVED_BYTES };
	choose_operations(&maker);

	g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct entry rest = { .amount = weight_of(weight, &profile->unattributed) };
	start_with(&maker, scratch, FRAME_UNATTRIBUTED);
	if (rest.amount > 0)
		add_stack(&maker, scratch, &rest, SIZE_MAX);

	g_autoptr(GArray) entries = sum_over_threads(&maker);
	guint next = 0;
	while (next < entries->len &&
	       add_whole(&maker, &g_array_index(entries, struct entry, next), scratch))
		next++;
	for (; next < entries->len; next++)
		add_folded(&maker, &g_array_index(entries, struct entry, next), scratch);
	if (!excerpt->stacks->len)
		g_clear_pointer(&excerpt, profile_destroy);
	return excerpt;
}
