#include "cpython/objects.h"

#include "cpython/code_table.h"
#include "target/proc.h"

#define MAX_STRING_CHARACTERS 256

/* Words after the object header. */
enum {
	DICT_KEYS = 2,
	DICT_VALUES = 3,
	MODULE_DICT = 0,
	SET_MASK = 2,
	SET_TABLE = 3
};

uint64_t object_word(const struct object_reader *reader, uint64_t address)
{
	uint64_t word = 0;
	return memory_read(reader->memory_fd, address, &word, sizeof(word)) ? word : 0;
}

uint64_t object_type(const struct object_reader *reader, uint64_t object)
{
	return object_word(reader, object + reader->py->object_type);
}

uint64_t object_field(const struct object_reader *reader, uint64_t object, unsigned index)
{
	return object + reader->py->object_type + 8 + 8ULL * index;
}

static uint64_t field_value(const struct object_reader *reader, uint64_t object, unsigned index)
{
	return object_word(reader, object_field(reader, object, index));
}

static char *read_string(const struct object_reader *reader, uint64_t string, size_t limit)
{
	const struct py_layout *py = reader->py;
	uint32_t state =
		(uint32_t)object_word(reader, string + py->str_state) >> py->str_kind_shift;
	uint64_t length = object_word(reader, string + py->str_length);
	unsigned char_bytes = state & STR_KIND_BITS;
	uint8_t data[MAX_NAME_CHARACTERS * STR_KIND_BITS];
	size_t size = MIN(length, limit) * char_bytes;
	if (!(state & STR_IS_COMPACT) ||
	    !memory_read(reader->memory_fd,
			 string +
				 (state & STR_IS_ASCII ? py->str_ascii_data : py->str_compact_data),
			 data, size))
		return NULL;
	g_autofree char *text = decode_python_string(data, size, char_bytes);
	return g_utf8_make_valid(text, -1);
}

char *object_string(const struct object_reader *reader, uint64_t string)
{
	return read_string(reader, string, MAX_STRING_CHARACTERS);
}

char *object_long_string(const struct object_reader *reader, uint64_t string)
{
	return read_string(reader, string, MAX_NAME_CHARACTERS);
}

struct dict_entries {
	uint64_t address, count;
	unsigned words; /* in each entry; the key and the value are its last two */
};

/* The entries follow a table of indices, whose size is stated differently from 3.11. */
static struct dict_entries find_entries(const struct object_reader *reader, uint64_t keys)
{
	uint64_t sizes = object_word(reader, keys + 8);
	if (reader->minor >= 11) {
		uint64_t index_bytes = 1ULL << (sizes >> 8 & 31);
		bool has_hashes = (sizes >> 16 & 0xff) == 0;
		return (struct dict_entries){ keys + 32 + index_bytes,
					      object_word(reader, keys + 24), has_hashes ? 3 : 2 };
	}
	uint64_t index_width = 1 + (sizes > 0xff) + 2 * (sizes > 0xffff);
	return (struct dict_entries){ keys + 40 + sizes * index_width,
				      object_word(reader, keys + 32), 3 };
}

uint64_t object_dict_get(const struct object_reader *reader, uint64_t dict, const char *key)
{
	struct dict_entries entries = find_entries(reader, field_value(reader, dict, DICT_KEYS));
	if (!entries.count || entries.count > MAX_CONTAINER_SLOTS)
		return 0;
	g_autofree uint64_t *words = g_new(uint64_t, entries.count * entries.words);
	if (!memory_read(reader->memory_fd, entries.address, words,
			 entries.count * entries.words * 8))
		return 0;
	for (uint64_t i = 0; i < entries.count; i++) {
		const uint64_t *pair = words + (i + 1) * entries.words - 2;
		if (!pair[0] ||
		    object_word(reader, pair[0] + reader->py->str_length) != strlen(key))
			continue;
		g_autofree char *name = object_string(reader, pair[0]);
		if (g_strcmp0(name, key) != 0)
			continue;
		/* An instance's dictionary shares its keys with the class, and keeps values apart.
		 */
		uint64_t values = field_value(reader, dict, DICT_VALUES);
		return values ? object_word(reader, values + 8 * (i + (reader->minor >= 13)))
			      : pair[1];
	}
	return 0;
}

uint64_t object_first_interpreter(const struct object_reader *reader)
{
	return object_word(reader, reader->py->runtime + reader->py->runtime_interpreters);
}

uint64_t object_imported_module(const struct object_reader *reader, const char *name)
{
	/* The main interpreter is the oldest, and so the last. */
	uint64_t main = object_first_interpreter(reader);
	uint64_t next = 0;
	for (int i = 0; i < MAX_THREADS_AND_INTERPRETERS &&
			(next = object_word(reader, main + reader->py->interp_next));
	     i++)
		main = next;
	return object_dict_get(reader, object_word(reader, main + reader->py->interp_modules),
			       name);
}

uint64_t object_module_get(const struct object_reader *reader, uint64_t module, const char *name)
{
	return object_dict_get(reader, field_value(reader, module, MODULE_DICT), name);
}

uint64_t object_first_attribute(const struct object_reader *reader, uint64_t instance,
				const char *name)
{
	if (reader->minor <= 10)
		return object_dict_get(reader, field_value(reader, instance, 0), name);
	if (reader->minor >= 13) /* inline, after a word of sizes */
		return field_value(reader, instance, 1);

	/* Before the object: in 3.11 a pointer to values and one to a dict, in 3.12 one tagged
	 * word. */
	uint64_t dict = object_word(reader, instance - 24);
	uint64_t values = reader->minor == 11 ? object_word(reader, instance - 32) : 0;
	if (dict & 1)
		values = dict + 1;
	return values ? object_word(reader, values) : object_dict_get(reader, dict, name);
}

void object_set_members(const struct object_reader *reader, uint64_t set, GArray *members)
{
	struct slot {
		uint64_t key;
		int64_t hash; /* -1 where a member was removed */
	};
	uint64_t mask = field_value(reader, set, SET_MASK);
	if (mask >= MAX_CONTAINER_SLOTS)
		return;
	g_autofree struct slot *slots = g_new(struct slot, mask + 1);
	if (!memory_read(reader->memory_fd, field_value(reader, set, SET_TABLE), slots,
			 (mask + 1) * sizeof(*slots)))
		return;
	for (uint64_t i = 0; i <= mask; i++)
		if (slots[i].key && slots[i].hash != -1)
			g_array_append_val(members, slots[i].key);
}
