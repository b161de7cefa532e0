#include "cpython/type_cache.h"

#include "target/proc.h"

#define SLOTS 4096
/* No header or table gives its place in the interpreter's state, but it starts within this. */
#define MAX_OFFSET (512 << 10)
#define WORDS_PER_READ 1024
#define ENTRIES_THAT_PROVE 32

struct entry {
	uint32_t version;
	uint64_t name, value;
};

/* Each entry says by its hash which slot it is in, and so where the cache starts. */
uint64_t type_cache_find(const struct object_reader *reader)
{
	g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
	uint64_t state = object_first_interpreter(reader);
	uint64_t words[WORDS_PER_READ];
	for (uint64_t from = state; state && from - state < MAX_OFFSET &&
				    memory_read(reader->memory_fd, from, words, sizeof(words));
	     from += sizeof(words)) {
		for (size_t i = 0; i + 1 < WORDS_PER_READ; i++) {
			uint64_t slot = (words[i] ^ words[i + 1] >> 3) % SLOTS;
			uint64_t start = from + i * sizeof(*words) - slot * sizeof(struct entry);
			if (!(uint32_t)words[i] || !words[i + 1] || start < state)
				continue;
			void *key = GSIZE_TO_POINTER(start);
			gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(votes, key)) + 1;
			if (count == ENTRIES_THAT_PROVE)
				return start;
			g_hash_table_insert(votes, key, GSIZE_TO_POINTER(count));
		}
	}
	return 0;
}

GArray *type_cache_names(int memory_fd, uint64_t cache, const uint64_t *objects, unsigned count)
{
	g_autoptr(GHashTable) sought = g_hash_table_new(NULL, NULL);
	struct span bounds = { UINT64_MAX, 0 }; /* most names lie elsewhere, in arenas */
	for (unsigned i = 0; i < count; i++) {
		g_hash_table_add(sought, GSIZE_TO_POINTER(objects[i]));
		bounds = (struct span){ MIN(bounds.start, objects[i]),
					MAX(bounds.end, objects[i] + 1) };
	}
	GArray *names = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autofree struct entry *entries = g_new(struct entry, SLOTS);
	if (cache && memory_read(memory_fd, cache, entries, SLOTS * sizeof(*entries)))
		for (size_t i = 0; i < SLOTS; i++)
			if (span_has(bounds, entries[i].name) &&
			    g_hash_table_remove(sought, GSIZE_TO_POINTER(entries[i].name)))
				g_array_append_val(names, entries[i].name);
	return names;
}
