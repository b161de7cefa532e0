/* Recognises a CPython build from its file, and works out where it keeps things. */
#ifndef SCALENE_CPYTHON_INTERPRETER_H
#define SCALENE_CPYTHON_INTERPRETER_H

#include "cpython/versions.h"
#include "target/elf/elf_file.h"

/* One build, shared by every process that runs it. Addresses are the file's own. */
struct interpreter {
	char *name; /* such as "CPython 3.14.7 free-threaded" */
	const struct cpython_version *version;
	struct py_layout layout;
	GArray *bytecode_spans; /* struct span, sorted; NULL until first needed */
	struct elf_file *file;
};

/* Whether the file holds a Python interpreter, supported or not. */
bool interpreter_is_in(const struct elf_file *file);

/* Fails, naming the interpreter, unless it is one whose layout is known for certain. */
struct interpreter *interpreter_create(struct elf_file *file, GError **error);
void interpreter_destroy(struct interpreter *interpreter);

/* Whether it was built with the JIT, which may be off. */
bool interpreter_has_jit(const struct interpreter *interpreter);

/* The code that only dispatches bytecode or sets up Python calls. The interpreter owns it. */
GArray *interpreter_bytecode_spans(struct interpreter *interpreter);
bool interpreter_runs_bytecode_at(struct interpreter *interpreter, uint64_t address);

#endif
