#include "recording/summary/frames.h"

static uint32_t place_of(GHashTable *places, const struct location *location,
			 struct profile *profile)
{
	void *place = NULL;
	if (g_hash_table_lookup_extended(places, location, NULL, &place))
		return GPOINTER_TO_UINT(place);
	const struct native_function *native = location->function->native;
	struct frame frame = { .native = native != NULL,
			       .compiled = native && native->is_compiled,
			       .offset = native ? native->offset : 0,
			       .file = g_strdup(location->function->file->display_path),
			       .function = g_strdup(location->function->name),
			       .line = location->line };
	g_array_append_val(profile->frames, frame);
	g_hash_table_insert(places, (void *)location, GUINT_TO_POINTER(profile->frames->len - 1));
	return profile->frames->len - 1;
}

GArray *frames_of_stack(GHashTable *places, const struct recorded_stack *stack,
			struct profile *profile)
{
	GArray *frames = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), stack->depth);
	for (guint i = stack->depth; i-- > 0;) {
		uint32_t index = place_of(places, stack->locations[i], profile);
		g_array_append_val(frames, index);
	}
	return frames;
}
