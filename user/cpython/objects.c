#include "cpython/objects.h"

#include "cpython/code_table.h"
#include "target/proc.h"

#define MAX_STRING_CHARACTERS 256
#define MAX_C_STRING_BYTES 128
#define PAGE_BYTES 4096

#define INT_DIGIT_BITS 30
/* From 3.12 an int's count of digits follows these. */
#define INT_TAG_BITS 3
#define INT_SIGN_BITS 3
#define INT_IS_NEGATIVE 2

struct object_reader object_reader_for(int memory_fd, const struct cpython_version *version,
				       const struct py_layout *py)
{
	return (struct object_reader){ .memory_fd = memory_fd,
				       .minor = version->minor,
				       .py = py,
				       .objects = &version->objects };
}

bool object_read(const struct object_reader *reader, uint64_t address, void *to, size_t size)
{
	return reader->read ? reader->read(reader->source, address, to, size)
			    : memory_read(reader->memory_fd, address, to, size);
}

uint64_t object_word(const struct object_reader *reader, uint64_t address)
{
	uint64_t word = 0;
	return object_read(reader, address, &word, sizeof(word)) ? word : 0;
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

int64_t object_characters(const struct object_reader *reader, uint64_t string, gunichar *to,
			  size_t limit)
{
	const struct py_layout *py = reader->py;
	uint32_t state =
		(uint32_t)object_word(reader, string + py->str_state) >> py->str_kind_shift;
	uint64_t length = object_word(reader, string + py->str_length);
	unsigned char_bytes = state & STR_KIND_BITS;
	size_t count = MIN(length, limit);
	uint64_t data = string + (state & STR_IS_ASCII ? py->str_ascii_data : py->str_compact_data);
	if (!(state & STR_IS_COMPACT) || length > INT64_MAX ||
	    (char_bytes != 1 && char_bytes != 2 && char_bytes != 4) ||
	    !object_read(reader, data, to, count * char_bytes))
		return -1;
	/* Widened in place, and so from the end. */
	while (count-- > 0) {
		gunichar character = 0;
		memcpy(&character, (uint8_t *)to + count * char_bytes, char_bytes);
		to[count] = character;
	}
	return (int64_t)length;
}

static char *read_string(const struct object_reader *reader, uint64_t string, size_t limit)
{
	gunichar characters[MAX_NAME_CHARACTERS];
	int64_t length = object_characters(reader, string, characters, limit);
	if (length < 0)
		return NULL;
	g_autofree char *text = decode_python_string((const uint8_t *)characters,
						     MIN((size_t)length, limit) * sizeof(gunichar),
						     sizeof(gunichar));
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

char *object_c_string(const struct object_reader *reader, uint64_t address)
{
	char text[MAX_C_STRING_BYTES + 1] = "";
	/* It may lie at the end of its mapping. */
	size_t in_page = MIN(PAGE_BYTES - address % PAGE_BYTES, MAX_C_STRING_BYTES);
	if (!object_read(reader, address, text, in_page))
		return NULL;
	if (strlen(text) == in_page)
		object_read(reader, address + in_page, text + in_page,
			    MAX_C_STRING_BYTES - in_page);
	return g_utf8_make_valid(text, -1);
}

char *object_type_name(const struct object_reader *reader, uint64_t object)
{
	uint64_t type = object ? object_type(reader, object) : 0;
	return type ? object_c_string(reader,
				      object_word(reader, type + reader->objects->type_name))
		    : NULL;
}

bool object_is(const struct object_reader *reader, uint64_t object, const char *type_name)
{
	g_autofree char *name = object_type_name(reader, object);
	return g_strcmp0(name, type_name) == 0;
}

uint64_t object_bound_to(const struct object_reader *reader, uint64_t method, const char *name)
{
	/* A PyMethodDef starts with the name. */
	uint64_t definition = object_word(reader, method + reader->objects->builtin_definition);
	g_autofree char *found = object_c_string(reader, object_word(reader, definition));
	return g_strcmp0(found, name) == 0
		       ? object_word(reader, method + reader->objects->builtin_self)
		       : 0;
}

uint64_t object_length(const struct object_reader *reader, uint64_t object)
{
	return object_word(reader, object + reader->py->bytes_size);
}

bool object_int(const struct object_reader *reader, uint64_t object, uint64_t *magnitude,
		bool *negative)
{
	uint64_t count = 0;
	if (reader->objects->int_tag) {
		uint64_t tag = object_word(reader, object + reader->objects->int_tag);
		*negative = (tag & INT_SIGN_BITS) == INT_IS_NEGATIVE;
		count = tag >> INT_TAG_BITS;
	} else {
		count = object_length(reader, object);
		*negative = count > INT64_MAX;
		count = *negative ? -count : count;
	}
	uint32_t digits[3] = { 0 };
	if (count > G_N_ELEMENTS(digits) ||
	    !object_read(reader, object + reader->objects->int_digits, digits,
			 count * sizeof(*digits)))
		return false;
	*magnitude = digits[0] | (uint64_t)digits[1] << INT_DIGIT_BITS |
		     (uint64_t)digits[2] << 2 * INT_DIGIT_BITS;
	return digits[2] >> (64 - 2 * INT_DIGIT_BITS) == 0;
}

GArray *object_words(const struct object_reader *reader, uint64_t address, uint64_t count)
{
	GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_array_set_size(words, (guint)count);
	if (count && !object_read(reader, address, words->data, count * 8))
		g_array_set_size(words, 0);
	return words;
}

GArray *object_tuple_items(const struct object_reader *reader, uint64_t tuple, unsigned limit)
{
	uint64_t length = object_length(reader, tuple);
	return object_words(reader, tuple + reader->objects->tuple_items, MIN(length, limit));
}

GArray *object_list_items(const struct object_reader *reader, uint64_t list, unsigned limit)
{
	uint64_t length = object_length(reader, list);
	return object_words(reader, object_word(reader, list + reader->objects->list_items),
			    MIN(length, limit));
}

/* The entries follow a table of indices, whose size is stated differently from 3.11. */
struct dict_entries object_dict_entries(const struct object_reader *reader, uint64_t keys)
{
	/* Its last two words count the entries that are left, and those that are used. */
	uint64_t header[5] = { 0 };
	size_t words = reader->minor >= 11 ? 4 : 5;
	if (!object_read(reader, keys, header, 8 * words))
		return (struct dict_entries){ .words = 3 };
	uint64_t sizes = header[1];
	uint64_t index_bytes = reader->minor >= 11
				       ? 1ULL << (sizes >> 8 & 63)
				       : sizes * (1 + (sizes > 0xff) + 2 * (sizes > 0xffff));
	bool has_hashes = reader->minor < 11 || (sizes >> 16 & 0xff) == 0;
	return (struct dict_entries){ keys + 8 * words + index_bytes, header[words - 1],
				      has_hashes ? 3 : 2, header[words - 2] + header[words - 1] };
}

/* Returns the words of the entries from `first` on, or NULL if there are none to be read. */
static uint64_t *read_entries(const struct object_reader *reader, struct dict_entries entries,
			      uint64_t first)
{
	if (entries.count <= first || entries.count > MAX_CONTAINER_SLOTS)
		return NULL;
	uint64_t count = (entries.count - first) * entries.words;
	g_autofree uint64_t *words = g_new(uint64_t, count);
	return object_read(reader, entries.address + first * entries.words * 8, words, count * 8)
		       ? g_steal_pointer(&words)
		       : NULL;
}

/* Returns which of the NULL-ended `names` the key of an entry is, or -1. */
static int find_name(const struct object_reader *reader, uint64_t key, const char *const *names)
{
	uint64_t length = key ? object_word(reader, key + reader->py->str_length) : 0;
	g_autofree char *text = NULL;
	for (int i = 0; key && names[i]; i++) {
		if (length != strlen(names[i]))
			continue;
		text = text ? text : object_string(reader, key);
		if (g_strcmp0(text, names[i]) == 0)
			return i;
	}
	return -1;
}

uint64_t object_dict_get(const struct object_reader *reader, uint64_t dict, const char *key)
{
	struct dict_entries entries =
		object_dict_entries(reader, field_value(reader, dict, DICT_KEYS));
	g_autofree uint64_t *words = read_entries(reader, entries, 0);
	const char *const names[] = { key, NULL };
	for (uint64_t i = 0; words && i < entries.count; i++) {
		const uint64_t *pair = words + (i + 1) * entries.words - 2;
		if (find_name(reader, pair[0], names) < 0)
			continue;
		/* An instance's dictionary shares its keys with the class, and keeps values apart.
		 */
		uint64_t values = field_value(reader, dict, DICT_VALUES);
		return values ? object_word(reader, values + reader->objects->values_items + 8 * i)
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

unsigned object_new_imports(const struct object_reader *reader, struct import_watch *watch,
			    const char *const *names)
{
	unsigned found = 0;
	uint64_t interp = object_first_interpreter(reader);
	for (int at = 0; interp && at < WATCHED_INTERPRETERS; at++) {
		uint64_t modules = object_word(reader, interp + reader->py->interp_modules);
		uint64_t keys = field_value(reader, modules, DICT_KEYS);
		struct dict_entries entries = object_dict_entries(reader, keys);
		/* Entries are appended until the table is replaced. */
		uint64_t first =
			keys == watch->read[at].keys && entries.count >= watch->read[at].count
				? watch->read[at].count
				: 0;
		g_autofree uint64_t *words = read_entries(reader, entries, first);
		for (uint64_t i = 0; words && i < entries.count - first; i++) {
			int name = find_name(reader, words[(i + 1) * entries.words - 2], names);
			found |= name < 0 ? 0 : 1U << name;
		}
		if (words) {
			watch->read[at].keys = keys;
			watch->read[at].count = entries.count;
		}
		interp = object_word(reader, interp + reader->py->interp_next);
	}
	return found;
}

uint64_t object_module_get(const struct object_reader *reader, uint64_t module, const char *name)
{
	return object_dict_get(reader, field_value(reader, module, MODULE_DICT), name);
}

/* `values` is 0 unless they are kept apart from the keys. */
static GArray *read_items(const struct object_reader *reader, uint64_t keys, uint64_t values,
			  unsigned limit)
{
	GArray *items = g_array_new(FALSE, FALSE, sizeof(struct object_item));
	struct dict_entries entries = object_dict_entries(reader, keys);
	entries.count = MIN(entries.count, limit);
	g_autofree uint64_t *words = read_entries(reader, entries, 0);
	g_autoptr(GArray) apart = object_words(reader, values + reader->objects->values_items,
					       values ? entries.count : 0);
	for (uint64_t i = 0; words && i < (values ? apart->len : entries.count); i++) {
		const uint64_t *pair = words + (i + 1) * entries.words - 2;
		struct object_item item = { pair[0],
					    values ? g_array_index(apart, uint64_t, i) : pair[1] };
		if (item.key && item.value)
			g_array_append_val(items, item);
	}
	return items;
}

GArray *object_dict_items(const struct object_reader *reader, uint64_t dict, unsigned limit)
{
	return read_items(reader, field_value(reader, dict, DICT_KEYS),
			  field_value(reader, dict, DICT_VALUES), limit);
}

uint64_t object_bare_values(const struct object_reader *reader, uint64_t instance, uint64_t type,
			    uint64_t dict)
{
	const struct object_layout *objects = reader->objects;
	if (reader->minor == 11)
		return object_word(reader, instance + (uint64_t)objects->managed_dict - 8);
	if (reader->minor == 12)
		return dict & 1 ? dict + 1 : 0;
	if (dict ||
	    !(object_word(reader, type + objects->type_flags) & objects->inline_values_flag))
		return 0;
	uint64_t values = instance + object_word(reader, type + objects->type_size);
	return (uint8_t)object_word(reader, values + objects->values_valid) ? values : 0;
}

GArray *object_attributes(const struct object_reader *reader, uint64_t instance)
{
	const struct object_layout *objects = reader->objects;
	uint64_t type = object_type(reader, instance);
	if (!(object_word(reader, type + objects->type_flags) & objects->managed_dict_flag)) {
		int64_t offset = (int64_t)object_word(reader, type + objects->type_dict_offset);
		return object_dict_items(
			reader, offset > 0 ? object_word(reader, instance + (uint64_t)offset) : 0,
			MAX_ATTRIBUTES);
	}
	uint64_t dict = object_word(reader, instance + (uint64_t)objects->managed_dict);
	uint64_t values = object_bare_values(reader, instance, type, dict);
	return values ? read_items(reader, object_word(reader, type + objects->type_shared_keys),
				   values, MAX_ATTRIBUTES)
		      : object_dict_items(reader, dict, MAX_ATTRIBUTES);
}

bool object_string_is(const struct object_reader *reader, uint64_t string, const char *text)
{
	return find_name(reader, string, (const char *const[]){ text, NULL }) == 0;
}

uint64_t object_find_item(const struct object_reader *reader, const GArray *items, const char *key)
{
	for (guint i = 0; i < items->len; i++)
		if (object_string_is(reader, g_array_index(items, struct object_item, i).key, key))
			return g_array_index(items, struct object_item, i).value;
	return 0;
}

uint64_t object_attribute(const struct object_reader *reader, uint64_t instance, const char *name)
{
	g_autoptr(GArray) items = object_attributes(reader, instance);
	return object_find_item(reader, items, name);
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
	if (!object_read(reader, field_value(reader, set, SET_TABLE), slots,
			 (mask + 1) * sizeof(*slots)))
		return;
	for (uint64_t i = 0; i <= mask; i++)
		if (slots[i].key && slots[i].hash != -1)
			g_array_append_val(members, slots[i].key);
}
