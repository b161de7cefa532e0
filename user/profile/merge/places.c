#include "profile/merge/places.h"

struct places {
	GHashTable *indexes, *paths;
};

struct places *places_create(void)
{
	struct places *places = g_new(struct places, 1);
	places->indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	places->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return places;
}

void places_destroy(struct places *places)
{
	g_hash_table_unref(places->indexes);
	g_hash_table_unref(places->paths);
	g_free(places);
}

void places_set(struct places *places, char *key, guint index)
{
	g_hash_table_insert(places->indexes, key, GUINT_TO_POINTER(index));
}

bool places_find(const struct places *places, const char *key, guint *index)
{
	void *value = NULL;
	bool is_known = g_hash_table_lookup_extended(places->indexes, key, NULL, &value);
	if (is_known && index)
		*index = GPOINTER_TO_UINT(value);
	return is_known;
}

void *places_element(struct places *places, GArray *array, char *key, guint *index)
{
	guint place = array->len;
	if (places_find(places, key, &place)) {
		g_free(key);
	} else {
		places_set(places, key, place);
		g_array_set_size(array, place + 1);
	}
	if (index)
		*index = place;
	return array->data + (size_t)place * g_array_get_element_size(array);
}

void places_move_path(struct places *places, const char *path, const char *path_in_sum)
{
	g_hash_table_insert(places->paths, g_strdup(path), (void *)path_in_sum);
}

const char *places_path(const struct places *places, const char *path)
{
	const char *moved = g_hash_table_lookup(places->paths, path);
	return moved ? moved : path;
}

void places_forget_paths(struct places *places)
{
	g_hash_table_remove_all(places->paths);
}
