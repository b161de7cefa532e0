#include "profile/json/read_stacks.h"

#include "profile/json/incidents.h"

void take_process(struct reader *reader, json_t *object)
{
	struct task task = { .id = field_index(reader, object, "pid"),
			     .name = field_string(reader, object, "command"),
			     .role = field_optional_string(object, "role"),
			     .termination = field_termination(reader, object) };
	field_figures(reader, object, &task.figures);
	g_array_append_val(reader->profile->processes, task);
}

static struct time_slice read_slice(struct reader *reader, const json_t *values)
{
	struct time_slice slice = { .stack = -1 };
	for (int activity = 0; activity < ACTIVITIES; activity++)
		slice.seconds[activity] =
			(float)checked_number(reader, json_array_get(values, activity), "slices");
	const json_t *stack = json_array_get(values, ACTIVITIES);
	if (!json_is_null(stack)) {
		uint32_t index = checked_index(reader, stack, "slices");
		slice.stack = (int32_t)MIN(index, INT32_MAX);
	}
	return slice;
}

void take_thread(struct reader *reader, json_t *object)
{
	struct task task = { .id = field_index(reader, object, "tid"),
			     .process = field_index(reader, object, "process"),
			     .name = field_string(reader, object, "name") };
	field_figures(reader, object, &task.figures);
	const json_t *slices = json_object_get(object, "slices");
	if (slices) {
		task.first_slice = field_index(reader, object, "first_slice");
		reader_require(reader, task.first_slice < INT32_MAX, "first_slice");
		task.slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	}
	for (size_t i = 0; i < json_array_size(slices); i++) {
		struct time_slice slice = read_slice(reader, json_array_get(slices, i));
		g_array_append_val(task.slices, slice);
	}
	g_array_append_val(reader->profile->threads, task);
}

void take_frame(struct reader *reader, json_t *object)
{
	struct frame frame = { .file = field_string(reader, object, "file"),
			       .function = field_string(reader, object, "function"),
			       .line = field_index(reader, object, "line"),
			       .native = field_flag(object, "native") };
	frame.compiled = frame.native && field_flag(object, "compiled");
	if (frame.native)
		frame.offset = (uint64_t)field_number(reader, object, "offset");
	g_array_append_val(reader->profile->frames, frame);
}

void take_operation(struct reader *reader, json_t *object)
{
	g_autofree char *kind = field_string(reader, object, "kind");
	struct operation operation = { .kind = operation_kind_named(kind),
				       .name = field_string(reader, object, "name") };
	reader_require(reader, operation.kind < OPERATION_KINDS, "kind");
	field_figures(reader, object, &operation.figures);
	g_array_append_val(reader->profile->operations, operation);
}

void take_stack(struct reader *reader, json_t *object)
{
	struct stack stack = { .thread = field_index(reader, object, "thread"),
			       .frames = field_frames(reader, object) };
	if (json_object_get(object, "operation")) {
		stack.operation = field_index(reader, object, "operation") + 1;
		reader_require(reader, stack.operation, "operation");
	}
	field_figures(reader, object, &stack.figures);
	g_array_append_val(reader->profile->stacks, stack);
}

static void check_frames(struct reader *reader, const GArray *frames)
{
	uint32_t highest = 0;
	for (guint i = 0; i < frames->len; i++)
		highest = MAX(highest, g_array_index(frames, uint32_t, i));
	reader_require(reader, !frames->len || highest < reader->profile->frames->len, "frames");
}

void check_indexes(struct reader *reader)
{
	const struct profile *profile = reader->profile;
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct task *thread = &g_array_index(profile->threads, struct task, i);
		reader_require(reader, thread->process < profile->processes->len, "process");
		for (guint at = 0; thread->slices && at < thread->slices->len; at++) {
			int64_t stack = g_array_index(thread->slices, struct time_slice, at).stack;
			reader_require(reader, stack < profile->stacks->len, "slices");
		}
	}
	for (guint i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = &g_array_index(profile->stacks, struct stack, i);
		reader_require(reader, stack->thread < profile->threads->len, "thread");
		reader_require(reader, stack->operation <= profile->operations->len, "operation");
		check_frames(reader, stack->frames);
	}
	for (guint i = 0; i < profile->leaks->len; i++)
		check_frames(reader, g_array_index(profile->leaks, struct leak, i).frames);
	for (guint i = 0; i < profile->stalls->len; i++)
		check_frames(reader, g_array_index(profile->stalls, struct stall, i).frames);
}
