/* The native code of a process: which function is at an address, and who called it. */
#ifndef SCALENE_TARGET_ELF_NATIVE_H
#define SCALENE_TARGET_ELF_NATIVE_H

#include "shared.h"
#include "target/elf/elf_cache.h"

#define MAX_NATIVE_FRAMES 64
/* Past this many in one capture, new functions are all "[other native code]". */
#define MAX_NATIVE_FUNCTIONS 100000

/* There is one for each library, name and offset. It lasts as long as the catalog. */
struct native_function {
	/* A path, "[vdso]", "[anonymous]" or "[unknown]". Both texts are valid UTF-8. */
	const char *library;
	const char *name; /* with no symbol, such as "libz.so.1+0x4f20" */
	uint64_t offset;  /* of its start, as the file's own symbols count */
	bool in_eval_loop;
	bool is_compiled; /* from Python, by mypyc or Cython. It then has its name there */
	void *annotation; /* the caller's; at first NULL */
};

/* What all the processes of a capture share. It must outlast them, and `files` must outlast it. */
struct native_catalog;
struct native_catalog *native_catalog_create(struct elf_cache *files);
void native_catalog_destroy(struct native_catalog *catalog);

/* The interpreter's file, and the sorted spans in it that run bytecode. */
struct eval_loop {
	struct elf_file *file;
	GArray *spans;
};

/* One process up to its next exec. It still answers, from what it has read, after that. */
struct native_process;
struct native_process *native_process_create(struct native_catalog *catalog, pid_t pid,
					     struct filesystem *filesystem,
					     struct eval_loop eval_loop);
/* Reads nothing of the child. */
struct native_process *native_process_fork(struct native_process *parent, pid_t pid);
void native_process_destroy(struct native_process *process);

/* Whether the path of any library has this text in it. A new one shows within about a second. */
bool native_process_has_library(struct native_process *process, const char *text);

/* Never NULL. */
struct native_function *native_function_at(struct native_process *process, uint64_t address);

struct native_stack {
	/* Innermost first, up to but without the eval loop: none if the thread was in that. */
	struct native_function *frames[MAX_NATIVE_FRAMES];
	unsigned depth;
	/* It reached the eval loop or the thread's first frame. Otherwise callers are missing. */
	bool complete;
};

/* `copy` holds `size` bytes from the stack pointer up. */
void native_unwind(struct native_process *process, struct native_registers registers,
		   const void *copy, size_t size, struct native_stack *stack);

#endif
