#include "dump/lock_names.h"

#include "cpython/frame_values.h"
#include "cpython/locks.h"

/* Attributes that are looked into for a Condition, or a method, in one frame. */
#define MAX_EXAMINED 4096

static char *attribute_path(const struct object_reader *reader, struct object_item variable,
			    struct object_item attribute)
{
	g_autofree char *owner = object_string_is(reader, variable.key, "self")
					 ? object_type_name(reader, variable.value)
					 : object_string(reader, variable.key);
	g_autofree char *name = object_string(reader, attribute.key);
	return owner && name ? g_strconcat(owner, ".", name, NULL) : NULL;
}

char *lock_name_in(const struct object_reader *reader, uint64_t frame, uint64_t lock)
{
	g_autoptr(GArray) variables = frame_variables(reader, frame);
	guint locals = variables->len;
	g_autoptr(GArray) globals = frame_globals(reader, frame);
	g_array_append_vals(variables, globals->data, globals->len);
	/* A global says more than the parameter that it was passed as. */
	for (guint i = 0; i < variables->len; i++) {
		struct object_item variable =
			g_array_index(variables, struct object_item, (locals + i) % variables->len);
		if (lock_behind(reader, variable.value) == lock)
			return object_string(reader, variable.key);
	}
	int budget = MAX_EXAMINED;
	for (guint i = 0; i < variables->len; i++) {
		struct object_item variable = g_array_index(variables, struct object_item, i);
		g_autoptr(GArray) attributes = object_attributes(reader, variable.value);
		for (guint k = 0; k < attributes->len; k++) {
			struct object_item attribute =
				g_array_index(attributes, struct object_item, k);
			if (attribute.value == lock ||
			    (i < locals && budget-- > 0 &&
			     lock_behind(reader, attribute.value) == lock))
				return attribute_path(reader, variable, attribute);
		}
	}
	return NULL;
}

static void add_if_release(const struct object_reader *reader, uint64_t object, GHashTable *locks,
			   GArray *found)
{
	uint64_t self = object_word(reader, object + reader->objects->builtin_self);
	if (g_hash_table_contains(locks, GSIZE_TO_POINTER(self)) &&
	    object_bound_to(reader, object, "release"))
		g_array_append_val(found, self);
}

GArray *lock_releases_in(const struct object_reader *reader, uint64_t frame, GHashTable *locks,
			 GHashTable *seen)
{
	GArray *found = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GArray) variables = frame_variables(reader, frame);
	int budget = MAX_EXAMINED;
	for (guint i = 0; i < variables->len; i++) {
		uint64_t value = g_array_index(variables, struct object_item, i).value;
		if (!g_hash_table_add(seen, GSIZE_TO_POINTER(value)))
			continue;
		add_if_release(reader, value, locks, found);
		/* A Condition keeps that method for its own use. */
		if (object_is(reader, value, "Condition"))
			continue;
		g_autoptr(GArray) attributes = object_attributes(reader, value);
		for (guint k = 0; k < attributes->len && budget-- > 0; k++)
			add_if_release(reader,
				       g_array_index(attributes, struct object_item, k).value,
				       locks, found);
	}
	return found;
}
