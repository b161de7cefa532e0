/* The code objects of one process, put together from the pieces that the walker sends. */
#ifndef SCALENE_CPYTHON_CODE_TABLE_H
#define SCALENE_CPYTHON_CODE_TABLE_H

#include "cpython/line_table.h"
#include "shared.h"
#include "util/util.h"

/* Longer names and paths are cut. */
#define MAX_NAME_CHARACTERS 4096
/* Of names and line tables. Any number of code objects may share one huge table in the target. */
#define MAX_CODE_TABLE_BYTES (64U << 20)

struct code {
	uint64_t id;
	char *name;     /* UTF-8 */
	char *filename; /* the file system's bytes, which need not be UTF-8 */
	uint32_t first_line;
	uint32_t uid, gid;        /* as in struct code_part */
	struct line_table *lines; /* NULL until the last piece has come */
	void *annotation;         /* for the table's user; not freed */
};

/* From 3.13, calling a class pushes a frame for code with this file name. */
static inline bool code_is_shim(const struct code *code)
{
	return strcmp(code->filename, "__init__") == 0;
}

/* The strings that name an operation. They come as code objects do, and have ids like theirs. */
struct operation_pieces {
	enum dispatch_kind kind;
	char **texts;     /* UTF-8, and then NULL */
	void *annotation; /* as above */
};

struct code_table;

struct code_table *code_table_create(int minor_version);
void code_table_destroy(struct code_table *table);

/* Pieces that come twice or out of order are ignored. */
void code_table_add(struct code_table *table, const struct code_part *part);
/* Returns NULL unless all of that code object has come. */
struct code *code_table_find(const struct code_table *table, uint64_t id);
struct operation_pieces *code_table_find_operation(const struct code_table *table, uint64_t id);
/* Whether either of those finds it. */
bool code_table_has(const struct code_table *table, uint64_t id);
size_t code_table_size(const struct code_table *table);
/* A full table takes no more. */
bool code_table_is_full(const struct code_table *table);
void code_table_forget_annotations(struct code_table *table);

/* Converts the characters of a str. Lone surrogates from os.fsdecode() become bytes again. */
char *decode_python_string(const uint8_t *data, size_t size, unsigned char_bytes);

#endif
