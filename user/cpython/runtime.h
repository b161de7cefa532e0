/* The interpreter and C library in one process, and what a sampled address there means. */
#ifndef SCALENE_CPYTHON_RUNTIME_H
#define SCALENE_CPYTHON_RUNTIME_H

#include "cpython/interpreter.h"
#include "target/elf/libc.h"
#include "target/elf/native.h"

#define MAX_SUPPORT_LIBRARIES 12

/* A plain value: a forked child gets a copy. See runtime_retain() for how long it lasts. */
struct runtime {
	struct interpreter *interpreter;
	struct module module; /* the interpreter's; its code spans all of its executable segments */
	struct py_layout layout;
	struct libc libc;
	struct span
		support[MAX_SUPPORT_LIBRARIES]; /* libm and the like, which bytecode calls too */
	struct span vdso;
	struct span preload; /* the code of our own library, if it has that */
	struct probe_set collector_probes, import_probes; /* empty without USDT */
	struct module sampler; /* the allocator with otel_memory probes, if it has one */
	struct probe_set sample_probes;
	struct probe_set large_request_probes; /* in libc */
	struct {
		uint64_t coroutine, generator, generator_step, string, integer;
		uint64_t floating, tuple, list, dict;
	} types; /* the addresses of type objects */
	bool has_own_malloc;
	uint64_t own_malloc_address; /* in the file that has it */
	struct span own_malloc_code; /* of a library that is only an allocator, or empty */
	bool jit_is_on; /* by its environment; only samples can show a JIT that is on by default */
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
/* Words the error for a PID that the user gave, in which no search found Python. Returns false. */
bool runtime_explain_no_python(pid_t pid, bool with_children, GError **error);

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

/* What BPF needs to know a tick in bytecode. */
struct bytecode_map runtime_bytecode_map(const struct runtime *runtime);

/* Whether the address is in the interpreter's own code. */
bool runtime_is_interpreter(const struct runtime *runtime, uint64_t address);
/* Whether the address is outside the interpreter and the libraries that support it. */
bool runtime_is_foreign(const struct runtime *runtime, uint64_t address);
bool runtime_is_allocating(const struct runtime *runtime, uint64_t address);
bool runtime_is_copying(const struct runtime *runtime, uint64_t address);
/* Whether a sample in user mode, at an address that is not foreign, is inside a C function. */
bool runtime_is_in_c_call(const struct runtime *runtime, const struct event *tick);

#endif
