/* How a programmer would write the steps from an object to those that it refers to. */
#ifndef SCALENE_CPYTHON_REFERENCE_NAMES_H
#define SCALENE_CPYTHON_REFERENCE_NAMES_H

#include "cpython/references.h"

/* What the step to an object says of the steps from it. */
enum role {
	ROLE_PLAIN,
	ROLE_NAMESPACE, /* a dictionary whose keys are names, and not the program's data */
	ROLE_CLOSURE,   /* a function's tuple of cells */
};

enum step_kind {
	STEP_NAMED,    /* ".orders" */
	STEP_POSITION, /* "[3]", or "[#3]" for what has keys */
	STEP_INTERNAL, /* through what Python code does not see; it may have no text */
};

struct step {
	uint64_t target;
	char *text;
	enum step_kind kind;
	enum role role;
};

/*
 * `steps` is a table from addresses to struct step. This fills in those that it can, where their
 * text is still NULL. For ROLE_CLOSURE, `owner` is the function.
 */
void reference_names_find(const struct object_reader *reader, const struct object *object,
			  enum role role, uint64_t owner, GHashTable *steps);

/* The qualified name of a frame's function, or "?". The caller frees it. */
char *reference_names_function(const struct object_reader *reader, uint64_t frame);

#endif
