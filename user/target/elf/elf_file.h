/* An executable or library that a target has mapped. Addresses here are the file's own. */
#ifndef SCALENE_TARGET_ELF_ELF_FILE_H
#define SCALENE_TARGET_ELF_ELF_FILE_H

#include <elfutils/libdw.h>

#include "target/proc.h"

struct elf_file;

struct elf_symbol {
	const char *name;
	struct span span;
	bool is_function;
	bool is_local;
	bool is_resolver; /* an IFUNC: the span is code that picks the real function */
};

/* A file at its place in one process. */
struct module {
	struct elf_file *file;
	uint64_t bias; /* add to an address in the file to get one in the process */
	struct span code;
};

/* Takes over the descriptor, which may be -1. Returns NULL unless it is a regular ELF file. */
struct elf_file *elf_file_create(int fd);
/* Both accept NULL. */
struct elf_file *elf_file_ref(struct elf_file *file);
void elf_file_unref(struct elf_file *file);
/* Whether there is more than one reference. */
bool elf_file_is_shared(const struct elf_file *file);

/* What other modules work out from a file. It is kept with the file, and goes with it. */
enum elf_part {
	PART_INTERPRETER,
	PART_FUNCTIONS,
	PART_UNWIND_RULES,
	ELF_PARTS,
};
void *elf_file_part(const struct elf_file *file, enum elf_part part);
void elf_file_set_part(struct elf_file *file, enum elf_part part, void *data,
		       GDestroyNotify destroy);

/* Sets *module, unless the mapping holds none of the file's code. Takes no reference. */
bool elf_file_place(struct elf_file *file, const struct mapping *mapping, struct module *module);

/* For one made from a copy: takes over an O_PATH descriptor of the file that probes must go in. */
void elf_file_set_original(struct elf_file *file, int handle);
/* The original's, if it has one. */
int elf_file_fd(const struct elf_file *file);
/* Whether it is 64-bit code for the machine that we were built for. */
bool elf_file_is_native(const struct elf_file *file);
bool elf_file_needs_loader(const struct elf_file *file);
bool elf_file_is_stripped(const struct elf_file *file);

/* Finds a symbol that the file exports, or NULL. Of several versions it gives the default. */
const struct elf_symbol *elf_file_export(const struct elf_file *file, const char *name);
/* Visits each function that has a symbol, local ones included unless the file is stripped. */
void elf_file_each_function(struct elf_file *file,
			    void (*visit)(const struct elf_symbol *symbol, void *context),
			    void *context);
/* The function around an address, by the unwind index, which stripping keeps. Empty if none. */
struct span elf_file_function_at(struct elf_file *file, uint64_t address);
/* Where the loader stores the function that a resolver picks; 0 if the file never asks. */
uint64_t elf_file_resolver_slot(struct elf_file *file, uint64_t resolver);

/* Returns false unless the address is backed by the file. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Returns how many bytes it could read, at most `size`. */
size_t elf_file_read(const struct elf_file *file, uint64_t address, void *to, size_t size);
/* The contents of a section, owned by the file; NULL if it has none by that name. */
const void *elf_file_section(struct elf_file *file, const char *name, size_t *size);
/* Its unwind tables, owned by the file; may be NULL. */
Dwarf_CFI *elf_file_cfi(struct elf_file *file);

#endif
