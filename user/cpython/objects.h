/* Reads ordinary Python objects from a running target. Any read may find garbage, and fails softly.
 */
#ifndef SCALENE_CPYTHON_OBJECTS_H
#define SCALENE_CPYTHON_OBJECTS_H

#include "cpython/versions.h"
#include "util/util.h"

/* Larger dictionaries and sets are not read. */
#define MAX_CONTAINER_SLOTS (1 << 22)
#define MAX_ATTRIBUTES 4096
#define MAX_THREADS_AND_INTERPRETERS 16384

/* Words after the object header. */
enum {
	DICT_KEYS = 2,
	DICT_VALUES = 3,
	MODULE_DICT = 0,
	SET_MASK = 2,
	SET_TABLE = 3
};

struct object_reader {
	int memory_fd;
	int minor;
	const struct py_layout *py;
	const struct object_layout *objects;
	/* If set, it reads in place of the descriptor. */
	bool (*read)(void *source, uint64_t address, void *to, size_t size);
	void *source;
};

struct object_reader object_reader_for(int memory_fd, const struct cpython_version *version,
				       const struct py_layout *py);
bool object_read(const struct object_reader *reader, uint64_t address, void *to, size_t size);

/* Each of these returns 0 or NULL on failure. */
uint64_t object_word(const struct object_reader *reader, uint64_t address);
uint64_t object_type(const struct object_reader *reader, uint64_t object);
/* The address of an object's `index`th word after its header. */
uint64_t object_field(const struct object_reader *reader, uint64_t object, unsigned index);
/* At most 256 characters of a str, as valid UTF-8. */
char *object_string(const struct object_reader *reader, uint64_t string);
/* The same, with at most 4096. */
char *object_long_string(const struct object_reader *reader, uint64_t string);
/* Copies out at most `limit` code points of a str. Returns its whole length, or -1. */
int64_t object_characters(const struct object_reader *reader, uint64_t string, gunichar *to,
			  size_t limit);
bool object_string_is(const struct object_reader *reader, uint64_t string, const char *text);
/* The start of a C string, as valid UTF-8. */
char *object_c_string(const struct object_reader *reader, uint64_t address);
/* As C has it: a class's own name, or one such as "_thread.lock". */
char *object_type_name(const struct object_reader *reader, uint64_t object);
bool object_is(const struct object_reader *reader, uint64_t object, const char *type_name);
/* The object that a built-in method of this name is bound to. */
uint64_t object_bound_to(const struct object_reader *reader, uint64_t method, const char *name);
/* Returns false if the int is too large. */
bool object_int(const struct object_reader *reader, uint64_t object, uint64_t *magnitude,
		bool *negative);

/* The length of a tuple, a list or bytes. */
uint64_t object_length(const struct object_reader *reader, uint64_t object);
/* These return an array of uint64_t with the first `limit` items. It is empty on failure. */
GArray *object_words(const struct object_reader *reader, uint64_t address, uint64_t count);
GArray *object_tuple_items(const struct object_reader *reader, uint64_t tuple, unsigned limit);
GArray *object_list_items(const struct object_reader *reader, uint64_t list, unsigned limit);

struct dict_entries {
	uint64_t address, count;
	unsigned words;    /* in each entry; the key and the value are its last two */
	uint64_t capacity; /* how many there is room for */
};
/* Where a dictionary's table of keys has its entries. */
struct dict_entries object_dict_entries(const struct object_reader *reader, uint64_t keys);
/* From 3.11 an instance has only values, and no dictionary, until one is asked for. */
uint64_t object_bare_values(const struct object_reader *reader, uint64_t instance, uint64_t type,
			    uint64_t dict);

struct object_item {
	uint64_t key, value;
};
/* These return an array of struct object_item. Attributes in __slots__ are not seen. */
GArray *object_dict_items(const struct object_reader *reader, uint64_t dict, unsigned limit);
GArray *object_attributes(const struct object_reader *reader, uint64_t instance);
uint64_t object_find_item(const struct object_reader *reader, const GArray *items, const char *key);
uint64_t object_attribute(const struct object_reader *reader, uint64_t instance, const char *name);

uint64_t object_dict_get(const struct object_reader *reader, uint64_t dict, const char *key);
uint64_t object_first_interpreter(const struct object_reader *reader);
/* An entry of the main interpreter's sys.modules. */
uint64_t object_imported_module(const struct object_reader *reader, const char *name);

#define WATCHED_INTERPRETERS 16

/* How far each interpreter's sys.modules has been read. Starts zeroed. */
struct import_watch {
	struct {
		uint64_t keys, count;
	} read[WATCHED_INTERPRETERS];
};
/* Returns a bit for each of the NULL-ended `names` that is among the modules not yet read. */
unsigned object_new_imports(const struct object_reader *reader, struct import_watch *watch,
			    const char *const *names);

uint64_t object_module_get(const struct object_reader *reader, uint64_t module, const char *name);

/* Appends the addresses of a set's members to an array of uint64_t. */
void object_set_members(const struct object_reader *reader, uint64_t set, GArray *members);

#endif
