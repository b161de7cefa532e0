/* The interpreter and C library in one process, and what a sampled address there means. */
#ifndef SCALENE_CPYTHON_RUNTIME_H
#define SCALENE_CPYTHON_RUNTIME_H

#include "cpython/interpreter.h"
#include "target/libc.h"
#include "target/native.h"

#define MAX_SUPPORT_LIBRARIES 12

/* A plain value: a forked child gets a copy. See runtime_retain() for how long it lasts. */
struct runtime {
	struct interpreter *interpreter;
	struct module module; /* the one that holds the interpreter */
	struct py_layout layout;
	struct libc libc;
	struct span
		support[MAX_SUPPORT_LIBRARIES]; /* libm and the like, which bytecode calls too */
	struct span vdso;
	struct probe_set collector_probes, import_probes; /* empty without USDT */
	struct {
		uint64_t coroutine, generator, generator_step, string, integer;
	} types; /* the addresses of type objects */
	bool has_own_malloc;
	uint64_t own_malloc_address; /* in the file that has it */
	bool jit_is_on;
};

struct runtime_finder;
struct runtime_finder *runtime_finder_create(void);
void runtime_finder_destroy(struct runtime_finder *finder);

enum runtime_search {
	RUNTIME_FOUND,
	RUNTIME_ABSENT,
	RUNTIME_LOADING, /* all but runtime->libc is filled in; the dynamic loader is not done */
	RUNTIME_REFUSED, /* *error names the interpreter */
};

/* Unless `thorough`, it passes over libraries in which an earlier search found no interpreter. */
enum runtime_search runtime_find(struct runtime_finder *finder, pid_t pid, bool thorough,
				 struct runtime *runtime, GError **error);

/* A runtime lasts until the next trim, unless it is retained. A zeroed one may be released. */
void runtime_retain(const struct runtime *runtime);
void runtime_release(const struct runtime *runtime);
/* Closes files that no process has needed lately. */
void runtime_finder_trim(struct runtime_finder *finder);

/* The finder must outlast the result, and owns the functions that it gives. */
struct native_process *runtime_native_process(struct runtime_finder *finder,
					      const struct runtime *runtime, pid_t pid,
					      struct filesystem *filesystem);

/* Reads the start of a section from a mapped extension module, or else from the interpreter. */
bool runtime_read_section(struct runtime_finder *finder, pid_t pid, const char *extension,
			  const char *section, void *to, size_t size);

/* Whether the address is outside the interpreter and the libraries that support it. */
bool runtime_is_foreign(const struct runtime *runtime, uint64_t address);
bool runtime_is_copying(const struct runtime *runtime, uint64_t address);
/* Whether a sample in user mode, at an address that is not foreign, is inside a C function. */
bool runtime_is_in_c_call(const struct runtime *runtime, const struct event *tick);

#endif
