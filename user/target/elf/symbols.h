/* The names of the functions in one file. Addresses are the file's own. */
#ifndef SCALENE_TARGET_ELF_SYMBOLS_H
#define SCALENE_TARGET_ELF_SYMBOLS_H

#include "target/elf/elf_file.h"
#include "target/filesystem.h"

/* Longer names are cut, and end with an ellipsis. */
#define MAX_NATIVE_NAME_BYTES 512

struct symbols;

/* A stripped file's debug file is looked for by its build id and beside `path`, in `filesystem`. */
struct symbols *symbols_create(struct elf_file *file, const char *path,
			       const struct filesystem *filesystem);
void symbols_destroy(struct symbols *symbols);

/*
 * Sets *start to that of the function around the address, and returns its demangled name for the
 * caller to free, or NULL if no symbol covers the address.
 */
char *symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *start);

#endif
