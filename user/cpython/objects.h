/* Reads ordinary Python objects from a running target. Any read may find garbage, and fails softly.
 */
#ifndef SCALENE_CPYTHON_OBJECTS_H
#define SCALENE_CPYTHON_OBJECTS_H

#include "cpython/versions.h"
#include "util/util.h"

/* Larger dictionaries and sets are not read. */
#define MAX_CONTAINER_SLOTS (1 << 22)
#define MAX_THREADS_AND_INTERPRETERS 16384

struct object_reader {
	int memory_fd;
	int minor;
	const struct py_layout *py;
};

/* Each of these returns 0 or NULL on failure. */
uint64_t object_word(const struct object_reader *reader, uint64_t address);
uint64_t object_type(const struct object_reader *reader, uint64_t object);
/* The address of an object's `index`th word after its header. */
uint64_t object_field(const struct object_reader *reader, uint64_t object, unsigned index);
/* At most 256 characters of a str, as valid UTF-8. */
char *object_string(const struct object_reader *reader, uint64_t string);
/* The same, with at most 4096. */
char *object_long_string(const struct object_reader *reader, uint64_t string);
uint64_t object_dict_get(const struct object_reader *reader, uint64_t dict, const char *key);
uint64_t object_first_interpreter(const struct object_reader *reader);
/* An entry of the main interpreter's sys.modules. */
uint64_t object_imported_module(const struct object_reader *reader, const char *name);
uint64_t object_module_get(const struct object_reader *reader, uint64_t module, const char *name);
/* An attribute of an instance of a plain class, given that it is the first that __init__ sets. */
uint64_t object_first_attribute(const struct object_reader *reader, uint64_t instance,
				const char *name);

/* Appends the addresses of a set's members to an array of uint64_t. */
void object_set_members(const struct object_reader *reader, uint64_t set, GArray *members);

#endif
