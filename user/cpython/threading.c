#include "cpython/threading.h"

GHashTable *threading_threads(const struct object_reader *reader, uint64_t module)
{
	GHashTable *threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) active =
		object_dict_items(reader, object_module_get(reader, module, "_active"),
				  4 * MAX_THREADS_AND_INTERPRETERS);
	for (guint i = 0; i < active->len; i++) {
		const struct object_item *item = &g_array_index(active, struct object_item, i);
		uint64_t pthread = 0;
		bool negative = false;
		if (object_int(reader, item->key, &pthread, &negative) && pthread)
			g_hash_table_insert(threads, GSIZE_TO_POINTER(pthread),
					    GSIZE_TO_POINTER(item->value));
	}
	return threads;
}

uint64_t threading_own_process(const struct object_reader *reader, uint64_t module)
{
	return object_module_get(reader, module, "_current_process");
}

char *threading_name(const struct object_reader *reader, uint64_t object)
{
	return object_string(reader, object_attribute(reader, object, "_name"));
}
