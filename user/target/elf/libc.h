/* The C library of one process: where its allocator and memcpy are, and who called into it. */
#ifndef SCALENE_TARGET_ELF_LIBC_H
#define SCALENE_TARGET_ELF_LIBC_H

#include "shared.h"
#include "target/elf/elf_file.h"
#include "target/elf/machine_code.h"

#define MAX_PROBES 16

/* Probes that are attached and detached together. */
struct probe_set {
	unsigned count;
	struct probe_site sites[MAX_PROBES];
	uint64_t file_offsets[MAX_PROBES];
	uint64_t semaphore_offsets[MAX_PROBES]; /* for USDT; otherwise 0 */
	uint64_t cookies[MAX_PROBES];
};

/* Returns false if the site is not in the module's code, or the set is full. */
bool probe_set_add(struct probe_set *set, const struct module *module, struct probe_site site,
		   uint64_t cookie);

/* The low bits of the word before a glibc block; the rest is its size. */
#define CHUNK_FLAGS 7ULL
#define CHUNK_FOLLOWS_ONE_IN_USE 1ULL
#define CHUNK_IS_MAPPED 2ULL

struct libc {
	struct module module; /* its file is NULL if the process has no C library that we know */
	bool is_glibc;
	struct probe_set allocators; /* each cookie is an enum allocator_call_kind; free is last */
	struct probe_set copiers;
	struct probe_set
		wrappers; /* of the calls that map memory; each cookie is a call's number */
	struct span copy_code[2];
	struct span allocator_code; /* empty unless it is glibc */
	uint64_t min_copy_bytes;
};

/* Whether this file holds the C library. */
bool libc_is_in(const struct elf_file *file);

/* Returns false while the dynamic loader has yet to choose this process's memcpy. */
bool libc_inspect(struct libc *libc, const struct module *module, int memory_fd);

/* Reads a module's code from its file, where no breakpoint hides it, and data from the process. */
struct module_access {
	const struct module *module;
	int memory_fd;
};
struct code_reader module_reader(struct module_access *access);

struct libc_caller {
	uint64_t address; /* the first return address outside libc; 0 if the unwinding failed */
	unsigned frames;  /* 1 if the system call's wrapper was called directly */
};

/* Unwinds a copy of the NATIVE_STACK_WORDS at the stack pointer until it leaves libc. */
struct libc_caller libc_find_caller(const struct libc *libc, struct native_registers registers,
				    const __u64 *stack);

#endif
