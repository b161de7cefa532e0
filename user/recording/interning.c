#include "recording/interning.h"

void *intern(GHashTable *set, const void *key, size_t size)
{
	void *member = g_hash_table_lookup(set, key);
	if (!member) {
		member = g_memdup2(key, size);
		g_hash_table_add(set, member);
	}
	return member;
}
